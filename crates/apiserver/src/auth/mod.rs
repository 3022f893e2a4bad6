//! Who is asking, and whether they may.

mod access_reviews;
mod authentication;
mod authorization;
mod bootstrap;
mod bootstrap_tokens;
pub(crate) mod fence;
mod identity_reviews;
mod impersonation;
mod kinds;
pub(crate) mod node;
mod rbac;
pub(crate) mod service_accounts;
mod token_file;
mod token_request;
mod user;

use std::sync::Arc;

pub(crate) use authentication::authenticate;
pub use authentication::{Authentication, Caller};
pub use authorization::Authorization;
pub(crate) use authorization::{Access, access_to, allows, authorize, decide, identify, would_permit};
use futures_util::{FutureExt, future::ready};
pub(crate) use kinds::{defaults, rules, signing_request::parse as parse_signing_request};
use serde_json::Value;
pub use token_file::InvalidTokenFile;
pub(crate) use user::User;

use crate::{
    Server,
    actions::{Action, ActionCall},
    admission::Attempt,
    derived::Derived,
    error::{ApiError, Result},
    object::{Json, Object},
};

#[derive(Default)]
pub(crate) struct State {
    policy: Derived<rbac::Policy>,
    nodes: node::State,
    issuer: service_accounts::Issuer,
}

impl State {
    /// The tokens that were issued before a fork are good in it.
    pub(crate) fn fork(&self) -> Self {
        Self { issuer: self.issuer.fork(), ..Self::default() }
    }
}

pub(crate) async fn start(server: &Arc<Server>) -> Result<()> {
    service_accounts::load_key(server)?;
    server.persist(|| bootstrap::reconcile(server)).await
}

/// Refuses a write that the user may make, but not with this content, such as a role that grants more than they have.
pub(crate) fn check_write(server: &Server, attempt: &Attempt<'_>, object: &Value) -> Result<()> {
    match &*attempt.resource.collection {
        rbac::ROLES | rbac::CLUSTER_ROLES => rbac::escalation::check_role(server, attempt, object),
        rbac::BINDINGS | rbac::CLUSTER_BINDINGS => rbac::escalation::check_binding(server, attempt, object),
        kinds::signer::REQUESTS => kinds::signer::check(server, attempt, object),
        _ => Ok(()),
    }
}

pub(crate) fn action(group: &str, plural: &str, subresource: &str) -> Option<Action> {
    // None of them waits for anything.
    macro_rules! at_once {
        ($answer:path) => {
            Some(|call, body| ready($answer(call, body)).boxed())
        };
    }
    match (group, plural, subresource) {
        ("", "serviceaccounts", "token") => at_once!(token_request::issue),
        (identity_reviews::GROUP, "tokenreviews", "") => at_once!(identity_reviews::token),
        (identity_reviews::GROUP, "selfsubjectreviews", "") => at_once!(identity_reviews::own),
        (access_reviews::GROUP, "subjectaccessreviews", "") => at_once!(access_reviews::subject),
        (access_reviews::GROUP, "localsubjectaccessreviews", "") => at_once!(access_reviews::local),
        (access_reviews::GROUP, "selfsubjectaccessreviews", "") => at_once!(access_reviews::own),
        (access_reviews::GROUP, "selfsubjectrulesreviews", "") => at_once!(access_reviews::own_rules),
        _ => None,
    }
}

/// Puts the body of an action in the namespace of its path.
fn place(call: &ActionCall<'_>, body: &mut Value) -> Result<()> {
    let (given, namespace) = (body.meta()["namespace"].text(), call.collection.namespace);
    if !namespace.is_empty() && !given.is_empty() && given != namespace {
        let mismatch = "the namespace of the provided object does not match the namespace sent on the request";
        return Err(ApiError::bad_request(mismatch));
    }
    body.meta_mut().set("namespace", Some(namespace).filter(|namespace| !namespace.is_empty()));
    Ok(())
}
