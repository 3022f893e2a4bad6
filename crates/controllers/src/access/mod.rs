//! The controllers behind roles, certificates and tokens.

mod aggregation;
mod approval;
mod bootstrap_tokens;
mod request_cleanup;
mod signing;
mod tokens;

use std::time::Duration;

pub(crate) use aggregation::register as register_aggregation;
pub(crate) use approval::register as register_approval;
pub(crate) use bootstrap_tokens::{
    Tokens as BootstrapTokens, register_cleaner as register_token_cleanup,
    register_signer as register_bootstrap_signing,
};
use coracle_client::ResourceType;
use coracle_runtime::{Informer, Manager, Next};
use jiff::Timestamp;
pub(crate) use request_cleanup::register as register_request_cleanup;
use serde_json::Value;
pub(crate) use signing::register as register_signing;
pub(crate) use tokens::register as register_tokens;

fn secrets() -> ResourceType {
    ResourceType::namespaced("v1", "Secret", "secrets")
}

fn requests() -> ResourceType {
    ResourceType::cluster_scoped("certificates.k8s.io/v1", "CertificateSigningRequest", "certificatesigningrequests")
}

/// Every caller gets the same one.
fn request_informer(manager: &Manager) -> Informer<Value> {
    let informers = manager.informers();
    informers.watch(&informers.client().dynamic(&requests()).reading()).compact().start()
}

fn condition<'a>(request: &'a Value, name: &str) -> Option<&'a Value> {
    request["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == name)
}

/// A timer stands still while the machine sleeps, so a long wait is taken in parts.
fn come_back_at(time: Timestamp) -> Next {
    let wait = Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
    Next::After(wait.min(Duration::from_secs(600)))
}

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
