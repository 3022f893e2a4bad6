//! Small valid objects, and where they go.

use serde_json::{Value, json};

pub const NAMESPACES: &str = "/api/v1/namespaces";
pub const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
pub const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
pub const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";

/// A finalizer that nothing clears.
pub const HOLD: &str = "example.com/hold";

/// The path of a ConfigMap.
pub fn config_map(name: &str) -> String {
    format!("{CONFIG_MAPS}/{name}")
}

/// Enough for a ConfigMap, a Namespace and many others.
pub fn named(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

pub fn pod(name: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}})
}

pub fn deployment(name: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod(name)["spec"]});
    json!({"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}})
}

/// The definition of [`WIDGETS`], which takes any content and has a status.
pub fn widget_definition() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    })
}

pub fn widget(name: &str) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}})
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

pub fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

pub trait Variant {
    /// A copy with this merge patch applied.
    fn with(&self, patch: Value) -> Value;

    fn with_metadata(&self, patch: Value) -> Value {
        self.with(json!({"metadata": patch}))
    }

    /// A copy with the finalizer [`HOLD`].
    fn held(&self) -> Value {
        self.with_metadata(json!({"finalizers": [HOLD]}))
    }
}

impl Variant for Value {
    fn with(&self, patch: Value) -> Value {
        coracle_patch::merge(self.clone(), &patch).unwrap()
    }
}
