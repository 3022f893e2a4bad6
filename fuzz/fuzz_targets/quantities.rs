//! Two quantities, parted by `;`.

#![no_main]

use coracle_schema::{Message, Quantity};
use libfuzzer_sys::fuzz_target;
use serde_json::json;

fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let (first, second) = input.split_once(';').unwrap_or((&input, "1"));
    if let Some(stored) = canonical(first) {
        assert_eq!(canonical(&stored).as_ref(), Some(&stored), "what is stored is not canonical");
        assert_eq!(stored.parse::<Quantity>(), first.trim().parse(), "storing it changes its value");
    }
    if let (Ok(first), Ok(second)) = (first.parse(), second.parse()) {
        check_one(&first);
        check_pair(first, second);
    }
});

fn canonical(text: &str) -> Option<String> {
    let mut node = json!({"status": {"capacity": {"cpu": text}}});
    Message::of_kind("v1", "Node").unwrap().normalize(&mut node).ok()?;
    Some(node["status"]["capacity"]["cpu"].as_str().unwrap().into())
}

fn check_one(amount: &Quantity) {
    assert_eq!(amount.to_string().parse().as_ref(), Ok(amount), "it prints as {amount}");
    for exponent in [-3, 0, 3] {
        let rounded = amount.rounded_up(exponent);
        assert!(if amount.is_negative() { rounded <= *amount } else { rounded >= *amount });
        assert_eq!(rounded.rounded_up(exponent), rounded);
    }
    if amount.as_millis().abs() < i128::MAX {
        assert_eq!(format!("{}m", amount.as_millis()).parse(), Ok(amount.rounded_up(-3)));
    }
}

fn check_pair(first: Quantity, second: Quantity) {
    assert_eq!(first.cmp(&second), second.cmp(&first).reverse());
    let (low, high) = (first.clone().min(second.clone()), first.max(second));
    assert!(low.as_millis() <= high.as_millis(), "{low} is ordered before {high}");
    let sum = low.clone() + high.clone();
    assert_eq!(sum, high.clone() + low.clone());
    check_one(&sum);
    // Within this, sums are exact. Each rounding is by less than a thousandth.
    if [&low, &high].iter().all(|amount| amount.as_millis().abs() < 10i128.pow(31)) {
        assert!((low.as_millis() + high.as_millis() - sum.as_millis()).abs() <= 1, "{low} + {high} is {sum}");
    }
}
