//! Admission: the checks and changes on a write that depend on other objects.
//!
//! Objects are in the resource's working version, except a scale or the body of an action, which are as they were sent.

pub(crate) mod matching;
mod plugins;
pub(crate) mod policies;
mod review;
mod webhooks;

use coracle_store::Transaction;
pub(crate) use plugins::quota::start as keep_quotas;
pub use plugins::{AdmissionPlugins, UnknownPlugin};
use review::Review;
use serde_json::Value;

use crate::{
    Server,
    auth::fence,
    catalog::Resource,
    definitions,
    derived::Derived,
    error::{ApiError, Result},
    verbs::Request,
};

#[derive(Default)]
pub(crate) struct State {
    default_priority_class: Derived<Value>,
    policies: policies::State,
    webhooks: webhooks::State,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Create,
    Update,
    Delete,
}

impl Operation {
    fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub(crate) operation: Operation,
    pub(crate) resource: &'a Resource,
    pub(crate) subresource: &'a str,
    pub(crate) namespace: &'a str,
    /// Empty while it has yet to be generated.
    pub(crate) name: &'a str,
    pub(crate) old: Option<&'a Value>,
    pub(crate) request: &'a Request<'a>,
}

impl Attempt<'_> {
    pub(crate) fn forbidden(&self, cause: impl std::fmt::Display) -> ApiError {
        ApiError::forbidden(&self.resource.group, &self.resource.plural, self.name, cause)
    }
}

/// Returns the start of the write's transaction: the conditions under which the verdict still holds.
///
/// A create so commits only while its namespace and its definition are as they were seen. Nothing can slip into either
/// once its deletion has begun, which is why cleaning them up needs no delay.
pub(crate) fn open(server: &Server, attempt: &Attempt<'_>) -> Result<Transaction> {
    let mut transaction = fence::open(server, attempt.request.user)?;
    if server.options.admission.runs("NamespaceLifecycle") {
        transaction = plugins::lifecycle::admit(server, attempt, transaction)?;
    }
    definitions::admit(server, attempt, transaction)
}

pub(crate) async fn mutate(
    server: &Server,
    attempt: &Attempt<'_>,
    object: &mut Value,
    warnings: &mut Vec<String>,
) -> Result<()> {
    if attempt.request.is_admitted {
        return Ok(());
    }
    let builtin = |object: &mut Value| plugins::mutate(server, attempt, object);
    builtin(object)?;
    webhooks::mutate(server, attempt, Some(object), builtin, warnings).await
}

/// `object` is `None` for a deletion, which has nothing to change, and so meets the mutating webhooks here too.
pub(crate) async fn validate(
    server: &Server,
    attempt: &Attempt<'_>,
    object: Option<&Value>,
    transaction: Transaction,
    warnings: &mut Vec<String>,
) -> Result<Transaction> {
    if attempt.request.is_admitted {
        return Ok(transaction);
    }
    if object.is_none() {
        webhooks::mutate(server, attempt, None, |_| Ok(()), warnings).await?;
    }
    plugins::validate(server, attempt, object, warnings)?;
    if server.options.admission.runs("ValidatingAdmissionPolicy") {
        policies::validate(server, attempt, object, warnings).await?;
    }
    webhooks::validate(server, attempt, object, warnings).await?;
    plugins::charge(server, attempt, object, transaction)
}
