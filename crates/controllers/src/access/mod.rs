//! The controllers behind roles, certificates and tokens.

mod aggregation;
mod signing;
mod tokens;

pub(crate) use aggregation::register as register_aggregation;
use serde_json::Value;
pub(crate) use signing::register as register_signing;
pub(crate) use tokens::register as register_tokens;

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// An object that has changed or gone since it was cached will be seen again, if there is anything left to do.
fn unless_stale<T>(outcome: coracle_client::Result<T>) -> coracle_client::Result<()> {
    match outcome {
        Err(error) if error.is_conflict() || error.is_not_found() => Ok(()),
        outcome => outcome.map(drop),
    }
}
