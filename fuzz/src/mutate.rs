//! Mutations that keep an input well formed. libFuzzer's own mostly break its syntax, and so stop at the first check.

use coracle_schema::{Shape, json};
use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

use crate::message_of;

/// Makes a target's mutator from a function that, given its input and a generator, may give another input.
#[macro_export]
macro_rules! mutator {
    ($mutate:expr) => {
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::mutate::in_place(data, size, max_size, seed, $mutate)
        });
    };
}

/// Runs `mutate` on the first `size` bytes of `data`, or now and then libFuzzer's own mutator. Returns the new size.
pub fn in_place(
    data: &mut [u8],
    size: usize,
    max_size: usize,
    seed: u32,
    mutate: fn(&[u8], &mut Rng) -> Option<Vec<u8>>,
) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    match (rng.u8(..8) > 0).then(|| mutate(&data[..size], &mut rng)).flatten() {
        Some(mutant) if mutant.len() <= max_size => {
            data[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        _ => fuzzer_mutate(data, size, max_size),
    }
}

/// One of libFuzzer's mutations, which draw on the dictionary and on the comparisons that it has seen.
pub fn bytes(input: &[u8]) -> Vec<u8> {
    let mut buffer = [input, &[0; 64]].concat();
    let room = buffer.len();
    let size = fuzzer_mutate(&mut buffer, input.len(), room);
    buffer.truncate(size);
    buffer
}

/// Changes one place in a JSON document. New keys and strings come from `words`, and from the document.
pub fn json(input: &[u8], words: &str, rng: &mut Rng) -> Option<Vec<u8>> {
    let mut document = json::parse(input).ok()?.value;
    let other = anywhere(&mut document, rng).clone();
    let word = match other.as_object().and_then(|fields| rng.choice(fields.keys())) {
        Some(key) if rng.bool() => key.clone(),
        _ => rng.choice(words.split_whitespace().collect::<Vec<_>>())?.into(),
    };
    let new = match rng.u8(..8) {
        0 => word.as_str().into(),
        1 => rng.choice([Value::Null, json!({}), json!([]), json!(true), json!(""), json!(0), json!(-1)])?,
        2 if rng.bool() => (rng.i64(..) >> rng.u8(..64)).into(),
        2 => f64::from_bits(rng.u64(..)).into(),
        // Limits on depth are met only by many levels at once.
        3 if rng.u8(..8) == 0 => (0..rng.u8(..120)).fold(other, |inner, _| json!({&word: inner})),
        _ => other,
    };
    let place = anywhere(&mut document, rng);
    if let Some(message) = message_of(place).filter(|_| rng.bool()) {
        grow(place, &Shape::Message(message), rng);
    } else {
        change(place, word, new, rng);
    }
    Some(document.to_string().into())
}

fn change(place: &mut Value, word: String, new: Value, rng: &mut Rng) {
    let mutated = |text: &str| String::from_utf8_lossy(&bytes(text.as_bytes())).into_owned();
    match (rng.u8(..5), place) {
        (0 | 1, Value::Object(fields)) => drop(fields.insert(word, new)),
        (choice @ (2 | 3), Value::Object(fields)) => {
            let taken = rng.choice(fields.keys()).cloned().and_then(|key| fields.remove_entry(&key));
            if let Some((key, value)) = taken.filter(|_| choice == 2) {
                fields.insert(if rng.bool() { word } else { mutated(&key) }, value);
            }
        }
        (0, Value::Array(items)) => items.insert(rng.usize(..=items.len()), new),
        (1, Value::Array(items)) => items.extend(rng.choice(&*items).cloned()),
        (2, Value::Array(items)) if !items.is_empty() => drop(items.remove(rng.usize(..items.len()))),
        (3, Value::Array(items)) => rng.shuffle(items),
        (0 | 1, Value::String(text)) => *text = mutated(text),
        (2, Value::String(text)) => text.push_str(&word),
        (_, place) => *place = new,
    }
}

/// The end of a random walk from the root.
fn anywhere<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let parts = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len())).unwrap_or(0);
    if parts == 0 || rng.u8(..5) == 0 {
        return value;
    }
    let index = rng.usize(..parts);
    match value {
        Value::Array(items) => anywhere(&mut items[index], rng),
        Value::Object(fields) => anywhere(fields.values_mut().nth(index).unwrap(), rng),
        scalar => scalar,
    }
}

/// Sets one field, at any depth, to a value of its type.
fn grow(value: &mut Value, shape: &Shape, rng: &mut Rng) {
    let name = rng.choice(["a", "b", "c"]).unwrap();
    if let Some(field) = shape.message().and_then(|message| rng.choice(message.fields())) {
        return grow(entry(value, field.name()), field.shape(), rng);
    }
    match (shape, shape.item()) {
        (Shape::Map(_), Some(item)) => grow(entry(value, name), item, rng),
        (_, Some(item)) => {
            let mut items = value.as_array_mut().map(std::mem::take).unwrap_or_default();
            let index = rng.usize(..=items.len());
            items.resize(items.len().max(index + 1), Value::Null);
            grow(&mut items[index], item, rng);
            *value = items.into();
        }
        (Shape::Bool, _) => *value = rng.bool().into(),
        (Shape::Int32 | Shape::Int64 | Shape::IntOrString, _) => *value = rng.i32(-1..3).into(),
        (Shape::Float64, _) => *value = rng.f64().into(),
        (Shape::Bytes, _) => *value = "aGk=".into(),
        (Shape::Time | Shape::MicroTime, _) => *value = "1969-12-31T23:59:59.500000+01:00".into(),
        (Shape::Quantity, _) => *value = "1.5Gi".into(),
        _ => *value = name.into(),
    }
}

fn entry<'a>(object: &'a mut Value, name: &str) -> &'a mut Value {
    if !object.is_object() {
        *object = json!({});
    }
    &mut object[name]
}
