//! What is particular to each kind: [`Traits`] for plain facts, [`Rules`] for behaviour, and [`defaults`].

mod config_map;
pub(crate) mod defaults;
mod event;
mod lease;
pub(crate) mod namespace;
pub(crate) mod network;
mod node;
mod rules;
mod secret;
mod selectable;
mod service_account;
mod traits;
mod volume;
pub(crate) mod workloads;

use std::sync::Arc;

pub(crate) use rules::{Part, Rules, Write};
pub(crate) use selectable::Selectable;
use serde_json::Value;
pub(crate) use traits::{Dependents, Generation, PlainFinalizers, Traits};

use crate::{Server, auth, definitions, error::Result};

/// Creates the objects that every cluster has, and starts what the kinds do in the background.
pub(crate) async fn start(server: &Arc<Server>) -> Result<()> {
    namespace::create_system_namespaces(server).await
}

pub(crate) const NAMESPACE_FINALIZER: &str = "kubernetes";

struct Plain;

impl Rules for Plain {}

pub(crate) fn rules(group: &str, plural: &str) -> Box<dyn Rules> {
    match (group, plural) {
        ("", "configmaps") => Box::new(config_map::ConfigMap),
        ("", "events") => Box::new(event::Event::Core),
        ("", "namespaces") => Box::new(namespace::Namespace),
        ("", "nodes") => Box::new(node::Node),
        ("", "persistentvolumeclaims" | "persistentvolumes") => Box::new(volume::Volume),
        ("", "secrets") => Box::new(secret::Secret),
        ("", "serviceaccounts") => Box::new(service_account::ServiceAccount),
        ("apiextensions.k8s.io", _) => Box::new(definitions::Definition),
        ("coordination.k8s.io", "leases") => Box::new(lease::Lease),
        ("events.k8s.io", "events") => Box::new(event::Event::Structured),
        _ => workloads::rules(group, plural).or_else(|| auth::rules(group, plural)).unwrap_or_else(|| Box::new(Plain)),
    }
}

/// How an object gets from one version of its resource to another, apart from its `apiVersion`.
#[derive(Clone, Copy)]
pub(crate) enum Conversion {
    None,
    Webhook,
    Builtin { to_storage: fn(&mut Value), from_storage: fn(&mut Value) },
}

/// The version in which a built-in resource is stored.
pub(crate) fn storage(api_version: &'static str, plural: &str) -> (&'static str, Conversion) {
    match (api_version, plural) {
        ("events.k8s.io/v1", "events") => ("v1", event::CONVERSION),
        ("autoscaling/v1", "horizontalpodautoscalers") => ("autoscaling/v2", workloads::autoscaler::CONVERSION),
        _ => (api_version, Conversion::None),
    }
}

pub(crate) fn deprecation(api_version: &str, kind: &str) -> Option<&'static str> {
    match (api_version, kind) {
        ("v1", "ComponentStatus") => Some("v1 ComponentStatus is deprecated in v1.19+"),
        ("v1", "Endpoints") => Some("v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"),
        _ => None,
    }
}
