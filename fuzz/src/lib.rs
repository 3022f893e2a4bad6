//! What the fuzz targets share.

pub mod mutate;
pub mod ownership;

use coracle_schema::{MAX_DEPTH, Message, json};
use serde_json::Value;

/// Reads an input that is a JSON list of `COUNT` values.
pub fn values<const COUNT: usize>(input: &[u8]) -> Option<[Value; COUNT]> {
    let Value::Array(values) = json::parse(input).ok()?.value else { return None };
    values.try_into().ok()
}

/// The built-in type that `object` says it is of.
pub fn message_of(object: &Value) -> Option<&'static Message> {
    Message::of_kind(object["apiVersion"].as_str()?, object["kind"].as_str()?)
}

/// Whatever the server would store, it must be able to read again, and find the same.
#[track_caller]
pub fn assert_storable(object: &Value) {
    assert!(json::depth(object) <= MAX_DEPTH, "too deep: {object}");
    assert_eq!(json::parse(object.to_string().as_bytes()).unwrap().value, *object, "changed by being stored");
}
