//! Small changes that are likely to make a value invalid.

use coracle_schema::Shape;
use fastrand::Rng;
use serde_json::{Value, json};

use super::places::{Place, remove};

const TEXTS: &[&str] = &[
    "",
    "",
    "Not Valid!",
    "Not Valid!",
    "Not Valid!",
    "Upper",
    "-dash",
    "dot.ted",
    "under_score",
    "a/b",
    "a/b/c",
    "../up",
    "/root",
    "/a/../b",
    "..",
    "*",
    "7",
    " padded ",
    "a:b",
    "a=b",
    "50%",
    "é",
    "two\nlines",
    "kubernetes.io/x",
];
/// Just past the common limits.
const LENGTHS: &[usize] = &[16, 53, 64, 64, 129, 254, 254, 1025];
const NUMBERS: &[i64] = &[-1, -1, -1, 0, 0, 0, 1, 31, 101, 512, 3601, 65536, 86401, 100_001, i32::MAX as i64];
const QUANTITIES: &[&str] = &["-1", "-1", "0", "1m", "1500m", "0.0001", "1e3", "9Ei", "lots"];
const NUMBERS_AS_TEXT: &[&str] = &["", "0%", "100%", "101%", "-1%", "5", "name", "Not Valid!", "a--b"];

pub fn spoil(object: &mut Value, place: &Place, rng: &mut Rng) {
    let Some(value) = object.pointer_mut(&place.pointer) else { return };
    match rng.u8(..100) {
        0 => *value = if value.is_string() { json!(1) } else { json!("text") },
        1..20 => drop(remove(object, &place.pointer)),
        _ => *value = odd(place.shape, value.take(), rng),
    }
}

fn odd(shape: &Shape, value: Value, rng: &mut Rng) -> Value {
    match (shape, value) {
        (Shape::Quantity, _) => json!(rng.choice(QUANTITIES)),
        (Shape::IntOrString, _) if rng.bool() => json!(rng.choice(NUMBERS_AS_TEXT)),
        (Shape::Int64, _) if rng.u8(..8) == 0 => json!(1_u64 << 33),
        (Shape::IntOrString, _) | (_, Value::Number(_)) => json!(rng.choice(NUMBERS)),
        (Shape::Bytes, _) => json!(rng.choice(["", "eA==", "not base64"])),
        (Shape::Time | Shape::MicroTime, _) => json!(rng.choice([None, Some("yesterday")])),
        (_, Value::Bool(flag)) => json!(!flag),
        (_, Value::String(text)) => odd_text(&text, rng).into(),
        (_, Value::Array(items)) if rng.u8(..3) > 0 => items.iter().chain(items.first()).cloned().collect(),
        (_, Value::Array(_)) => json!([]),
        (Shape::Map(_), Value::Object(mut members)) if !members.is_empty() => {
            if let Some((key, member)) = rng.choice(members.clone()) {
                members.insert(odd_text(&key, rng), member);
            }
            members.into()
        }
        _ => json!({}),
    }
}

fn odd_text(text: &str, rng: &mut Rng) -> String {
    match rng.u8(..12) {
        0 | 1 => "x".repeat(rng.choice(LENGTHS).copied().unwrap_or_default()),
        2 => text.to_uppercase(),
        3 => format!("{text}{}", rng.choice(['.', '/', '-', '0', ' ']).unwrap_or_default()),
        _ => rng.choice(TEXTS).copied().unwrap_or_default().into(),
    }
}
