//! What is particular to each kind: [`Traits`] for plain facts, [`Rules`] for behaviour, and [`defaults`].

mod autoscaler;
mod config_map;
pub(crate) mod defaults;
mod deployment;
mod event;
mod job;
mod lease;
pub(crate) mod namespace;
mod node;
mod pod;
mod pod_spec;
mod replica_set;
mod secret;
mod service_account;
mod traits;
mod volume;
mod workload;

use jiff::Timestamp;
use serde_json::Value;
pub(crate) use traits::{Dependents, Generation, PlainFinalizers, Traits};

use crate::{
    definitions,
    deletion::Wishes,
    object::Json,
    scale::ScalePaths,
    table::{CREATED_AT, Column, NAME},
    validation::Problems,
};

pub(crate) const NAMESPACE_FINALIZER: &str = "kubernetes";

/// The path through which an object is written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Main,
    Status,
    Scale,
    Finalize,
}

impl Part {
    pub(crate) fn named(subresource: &str) -> Option<Self> {
        match subresource {
            "status" => Some(Self::Status),
            "scale" => Some(Self::Scale),
            "finalize" => Some(Self::Finalize),
            _ => None,
        }
    }
}

pub(crate) struct Write<'a> {
    /// `None` for a create.
    pub(crate) old: Option<&'a Value>,
    pub(crate) part: Part,
}

/// The behaviour of a kind. Objects are in the storage version. Methods may run many times for one request.
pub(crate) trait Rules: Send + Sync {
    /// Sets the fields that the server owns, before validation.
    fn prepare(&self, _object: &mut Value, _write: &Write<'_>) {}

    fn validate(&self, _object: &Value, _write: &Write<'_>, _problems: &mut Problems) {}

    fn warn(&self, _object: &Value, _write: &Write<'_>, _warnings: &mut Vec<String>) {}

    fn columns(&self) -> &'static [Column] {
        &[NAME, CREATED_AT]
    }

    /// The fields that a selector may name, besides the name and the namespace.
    fn selectable(&self) -> &'static [Selectable] {
        &[]
    }

    fn scale(&self) -> ScalePaths {
        ScalePaths::default()
    }

    /// The seconds that a deletion waits, or `None` for a kind that knows no grace.
    fn grace_period(&self, _stored: &Value, _asked: Option<i64>) -> Option<i64> {
        None
    }

    /// Whether something besides `metadata.finalizers` keeps a marked object.
    fn holds_itself(&self, _object: &Value) -> bool {
        false
    }

    /// For a kind that has contents: prepares the first deletion, which then only marks it. Returns whether it did.
    fn start_teardown(&self, _object: &mut Value, _wishes: &mut Wishes, _now: Timestamp) -> bool {
        false
    }

    fn deletion_warning(&self, _wishes: &Wishes) -> Option<&'static str> {
        None
    }
}

struct Plain;

impl Rules for Plain {}

pub(crate) fn rules(group: &str, plural: &str) -> Box<dyn Rules> {
    match (group, plural) {
        ("", "configmaps") => Box::new(config_map::ConfigMap),
        ("", "events") => Box::new(event::Event::Core),
        ("", "namespaces") => Box::new(namespace::Namespace),
        ("", "nodes") => Box::new(node::Node),
        ("", "persistentvolumeclaims" | "persistentvolumes") => Box::new(volume::Volume),
        ("", "pods") => Box::new(pod::Pod),
        ("", "secrets") => Box::new(secret::Secret),
        ("", "serviceaccounts") => Box::new(service_account::ServiceAccount),
        ("apiextensions.k8s.io", _) => Box::new(definitions::Definition),
        ("apps", "deployments") => Box::new(deployment::Deployment),
        ("apps", "replicasets") => Box::new(replica_set::ReplicaSet),
        ("batch", "jobs") => Box::new(job::Job),
        ("coordination.k8s.io", "leases") => Box::new(lease::Lease),
        ("events.k8s.io", "events") => Box::new(event::Event::Structured),
        _ => Box::new(Plain),
    }
}

/// A field that selectors can compare.
pub(crate) struct Selectable {
    pub(crate) name: &'static str,
    path: &'static str,
    unset: &'static str,
}

impl Selectable {
    const fn new(name: &'static str) -> Self {
        Self { name, path: name, unset: "" }
    }

    /// For a field that is stored under another name.
    const fn at(self, path: &'static str) -> Self {
        Self { path, ..self }
    }

    /// For a field whose zero value is not empty text.
    const fn or(self, unset: &'static str) -> Self {
        Self { unset, ..self }
    }

    pub(crate) fn read(&self, object: &Value) -> Box<str> {
        match object.at(self.path) {
            Value::Null => self.unset.into(),
            Value::String(text) => text.as_str().into(),
            other => other.to_string().into(),
        }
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
        ("autoscaling/v1", "horizontalpodautoscalers") => ("autoscaling/v2", autoscaler::CONVERSION),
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
