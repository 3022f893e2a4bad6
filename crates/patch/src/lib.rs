//! JSON, merge and strategic merge patches and server-side apply, as the Kubernetes API server does them.
//!
//! This crate does no I/O and knows no particular kind: a strategic patch follows the [`Message`] that it is given.
//!
//! This crate is plumbing for Coracle's server, and for tools that must predict a patch. To send one, use
//! `coracle-client`.

#![warn(unreachable_pub)]

pub mod managed;
mod operations;
mod strategic;

use coracle_schema::{Message, Shape};
use serde_json::Value;

/// Why a patch was not applied.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is not a patch of its type.
    #[error("{0}")]
    Malformed(String),
    /// It is well formed but does not fit this object, such as a failed `test`.
    #[error("{0}")]
    Inapplicable(String),
    /// It asks for more work than is allowed.
    #[error("{0}")]
    TooLarge(String),
}

/// Applies a JSON patch (RFC 6902) of at most 10,000 operations.
pub fn json(object: Value, patch: &Value) -> Result<Value, Error> {
    operations::apply(object, patch)
}

/// Applies a merge patch (RFC 7386).
pub fn merge(mut object: Value, patch: &Value) -> Result<Value, Error> {
    require_object(patch)?;
    json_patch::merge(&mut object, patch);
    Ok(object)
}

/// Applies a strategic merge patch to an object of type `message`.
pub fn strategic(mut object: Value, patch: &Value, message: &'static Message) -> Result<Value, Error> {
    let patch = require_object(patch)?;
    if let Some(fields) = object.as_object_mut() {
        strategic::merge_object(fields, patch, Some(&Shape::Message(message)))?;
    }
    Ok(object)
}

fn require_object(patch: &Value) -> Result<&serde_json::Map<String, Value>, Error> {
    patch.as_object().ok_or_else(|| Error::Malformed("the patch must be a JSON object".into()))
}
