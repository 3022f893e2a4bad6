//! What is particular to each kind: [`Traits`] for plain facts, [`Rules`] for behaviour, and [`defaults`].

pub(crate) mod admission_kinds;
mod api_service;
mod cells;
mod config_map;
pub(crate) mod defaults;
mod devices;
mod event;
mod flow_control;
mod lease;
mod limit_range;
pub(crate) mod namespace;
pub(crate) mod network;
mod node;
mod priority_class;
mod resource_quota;
mod rules;
mod runtime_class;
mod secret;
mod seed;
mod selectable;
mod service_account;
pub(crate) mod storage_kinds;
mod traits;
pub(crate) mod workloads;

use std::sync::Arc;

pub(crate) use event::expiry::lifetime;
pub(crate) use rules::{Part, Rules, Write};
pub(crate) use selectable::Selectable;
use serde_json::Value;
pub(crate) use traits::{Dependents, Generation, PlainFinalizers, Traits};

use crate::{Server, auth, definitions, error::Result};

/// Creates the objects that every cluster has, and starts what the kinds do in the background.
pub(crate) async fn start(server: &Arc<Server>) -> Result<()> {
    event::expiry::start(server);
    // Together, so that they share one sync of the data file.
    tokio::try_join!(
        server.persist(|| namespace::create_system_namespaces(server)),
        network::kubernetes_service::start(server),
        server.persist(|| priority_class::create_system_classes(server)),
    )
    .map(drop)
}

pub(crate) const NAMESPACE_FINALIZER: &str = "kubernetes";

struct Plain;

impl Rules for Plain {}

pub(crate) fn rules(group: &str, plural: &str) -> Box<dyn Rules> {
    match (group, plural) {
        ("", "configmaps") => Box::new(config_map::ConfigMap),
        ("", "events") => Box::new(event::Event::Core),
        ("", "limitranges") => Box::new(limit_range::LimitRange),
        ("", "namespaces") => Box::new(namespace::Namespace),
        ("", "nodes") => Box::new(node::Node),
        ("", "resourcequotas") => Box::new(resource_quota::ResourceQuota),
        ("", "secrets") => Box::new(secret::Secret),
        ("", "serviceaccounts") => Box::new(service_account::ServiceAccount),
        ("apiextensions.k8s.io", _) => Box::new(definitions::Definition),
        ("apiregistration.k8s.io", "apiservices") => Box::new(api_service::ApiService),
        ("coordination.k8s.io", "leases") => Box::new(lease::Lease),
        ("events.k8s.io", "events") => Box::new(event::Event::Structured),
        ("node.k8s.io", "runtimeclasses") => Box::new(runtime_class::RuntimeClass),
        ("scheduling.k8s.io", "priorityclasses") => Box::new(priority_class::PriorityClass),
        _ => family_rules(group, plural).unwrap_or_else(|| Box::new(Plain)),
    }
}

fn family_rules(group: &str, plural: &str) -> Option<Box<dyn Rules>> {
    match group {
        "admissionregistration.k8s.io" => admission_kinds::rules(plural),
        "flowcontrol.apiserver.k8s.io" => flow_control::rules(plural),
        "resource.k8s.io" => devices::rules(plural),
        _ => [workloads::rules, network::rules, storage_kinds::rules, auth::rules]
            .iter()
            .find_map(|rules| rules(group, plural)),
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
