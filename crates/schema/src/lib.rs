//! The shape of every built-in Kubernetes kind, and the codecs that follow from it.
//!
//! There is no Rust struct per kind. An object is a [`serde_json::Value`], and a [`Message`] from the generated
//! table says how Go would read and write it. This crate does no I/O.
//!
//! This crate is plumbing for Coracle's server and client, and for tools that read Kubernetes's formats without a type
//! per kind. What is hidden from these pages, such as the CEL evaluator, is for the server alone and may change.
//!
//! ```
//! use coracle_schema::{Message, protobuf};
//! use serde_json::json;
//!
//! let shape = Message::of_kind("v1", "ConfigMap").unwrap();
//! let mut object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {}, "dta": 1});
//! assert_eq!(shape.normalize(&mut object)?, ["dta"]);
//! assert_eq!(object, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}));
//! assert_eq!(protobuf::decode(&protobuf::encode(shape, &object), shape)?, object);
//! # Ok::<(), coracle_schema::DecodeError>(())
//! ```

#![warn(unreachable_pub)]

#[cfg(feature = "cel")]
#[doc(hidden)]
pub mod cel;
pub mod json;
pub mod names;
mod normalize;
mod path;
pub mod protobuf;
mod quantity;
mod resources;
pub mod selector;
mod table;
pub mod text;
pub mod time;
pub mod yaml;

pub use path::Path;
pub use quantity::Quantity;
pub use resources::{ResourceFacts, SubresourceFacts};
pub use table::{Field, Message, Shape};

/// How deeply objects and lists may nest. It leaves room to wrap an object in a list, a table or a watch event
/// and stay within the 128 levels that common JSON parsers accept.
pub const MAX_DEPTH: usize = 120;

/// The key under which an entry of `managedFields` may hold the JSON text of its `fieldsV1`, in place of the tree. The
/// protobuf encoder takes either. To [normalizing](Message::normalize) it is an unknown field, so no client can send it.
#[doc(hidden)]
pub const FOLDED_FIELDS: &str = "fieldsV1 as text";

/// Input that is malformed, or that does not fit the shape it was read as.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);

impl DecodeError {
    fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    fn too_deep() -> Self {
        Self(format!("exceeded max depth of {MAX_DEPTH}"))
    }
}
