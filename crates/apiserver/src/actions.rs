//! Creates that store no object of their own: reviews, tokens, bindings and evictions.

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::{
    auth,
    error::Result,
    kinds::workloads,
    verbs::{Collection, Request},
};

/// Gets the body, normalized, defaulted and admitted, and returns the body of the 201.
pub(crate) type Action = for<'a> fn(ActionCall<'a>, Value) -> BoxFuture<'a, Result<Value>>;

#[derive(Clone, Copy)]
pub(crate) struct ActionCall<'a> {
    /// The resource in the path, such as Pods for an eviction.
    pub(crate) collection: Collection<'a>,
    /// The name in the path, or `""`.
    pub(crate) name: &'a str,
    pub(crate) request: &'a Request<'a>,
}

pub(crate) fn find(group: &str, plural: &str, subresource: &str) -> Option<Action> {
    workloads::action(group, plural, subresource).or_else(|| auth::action(group, plural, subresource))
}
