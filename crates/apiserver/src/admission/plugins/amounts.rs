//! Sums of quantities, and what a Pod asks for in all.

use std::{collections::BTreeMap, fmt};

use coracle_schema::Quantity;
use serde_json::Value;

use crate::object::Json;

/// A quantity to the thousandth, which is all that a resource list keeps. Sums saturate.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Amount {
    pub(super) milli: i128,
    is_binary: bool,
}

/// By the name of the resource.
pub(super) type Amounts = BTreeMap<String, Amount>;

impl Amount {
    pub(super) fn count(count: usize) -> Self {
        Self { milli: count as i128 * 1000, is_binary: false }
    }

    pub(super) fn of(quantity: &Value) -> Option<Self> {
        let text = quantity.as_str()?.parse::<Quantity>().ok()?.rounded_up(-3).to_string();
        let (digits, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let digits = digits.parse().unwrap_or(if digits.starts_with('-') { i128::MIN } else { i128::MAX });
        let step =
            |letters: &str| suffix.chars().next().and_then(|letter| letters.find(letter)).map_or(0, |at| at as u32 + 1);
        let unit = match (suffix, suffix.strip_prefix('e')) {
            ("m", _) => 1,
            (_, Some(exponent)) => {
                10_i128.saturating_pow(exponent.parse::<i64>().ok()?.saturating_add(3).clamp(0, 64) as u32)
            }
            _ if suffix.ends_with('i') => 1000 << (10 * step("KMGTPE")),
            _ => 1000_i128.pow(1 + step("kMGTPE")),
        };
        Some(Self { milli: unit.saturating_mul(digits), is_binary: suffix.ends_with('i') })
    }

    /// As in Kubernetes, a sum is written like the first part of it that is not zero.
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            milli: self.milli.saturating_add(other.milli),
            is_binary: if self.milli == 0 { other.is_binary } else { self.is_binary },
        }
    }

    pub(super) fn minus(self, other: Self) -> Self {
        self.plus(Self { milli: other.milli.saturating_neg(), ..other })
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self.milli {
            milli if self.is_binary && milli % 1_024_000 == 0 => format!("{}Ki", milli / 1_024_000),
            milli => format!("{milli}m"),
        };
        text.parse::<Quantity>().map_or(text.clone(), |quantity| quantity.to_string()).fmt(f)
    }
}

pub(super) fn read(list: &Value) -> Amounts {
    list.entries().filter_map(|(name, quantity)| Some((name.clone(), Amount::of(quantity)?))).collect()
}

pub(super) fn add(sum: &mut Amounts, more: &Amounts) {
    for (name, amount) in more {
        let total = sum.entry(name.clone()).or_default();
        *total = total.plus(*amount);
    }
}

/// The most that the Pod needs at once. `side` is `requests` or `limits`.
pub(super) fn pod_total(spec: &Value, side: &str) -> Amounts {
    let of = |holder: &Value| read(&holder["resources"][side]);
    let (mut total, mut peak) = (Amounts::new(), Amounts::new());
    // An init container runs beside the sidecars that started before it, and sidecars run to the end.
    for container in spec["initContainers"].items() {
        if container["restartPolicy"] == "Always" {
            add(&mut total, &of(container));
            continue;
        }
        let own = of(container)
            .into_iter()
            .map(|(name, amount)| (amount.plus(total.get(&name).copied().unwrap_or_default()), name));
        own.for_each(|(amount, name)| raise(&mut peak, name, amount));
    }
    spec["containers"].items().iter().for_each(|container| add(&mut total, &of(container)));
    peak.into_iter().for_each(|(name, amount)| raise(&mut total, name, amount));
    total.extend(of(spec));
    total
}

fn raise(amounts: &mut Amounts, name: String, least: Amount) {
    let amount = amounts.entry(name).or_insert(least);
    if amount.milli < least.milli {
        *amount = least;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_written_as_kubernetes_writes_them() {
        let cases = [
            ("100m", "0.9", "1"),
            ("1Gi", "512Mi", "1536Mi"),
            ("0", "2Ki", "2Ki"),
            ("1Ki", "1", "1025"),
            ("1k", "1e3", "2k"),
            ("1E", "1E", "2E"),
        ];
        for (one, other, sum) in cases {
            let [one, other] = [one, other].map(|text| Amount::of(&text.into()).unwrap());
            assert_eq!(one.plus(other).to_string(), sum);
        }
        assert_eq!(Amount::of(&"9e999".into()).unwrap().plus(Amount::count(1)).milli, i128::MAX);
    }
}
