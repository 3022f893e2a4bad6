//! Custom resources: their definitions, schemas, views and versions.

mod checks;
mod conversion;
mod shaping;
mod values;
mod views;

use serde_json::{Value, json};

use crate::support::*;

const DEFINITION: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
const WIDGET: &str = "/apis/example.com/v1/namespaces/default/widgets/a";

fn string() -> Value {
    json!({"type": "string"})
}

fn record(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn anything() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn embedded() -> Value {
    anything().with(json!({"x-kubernetes-embedded-resource": true}))
}

/// A version, which is stored if it is `v1`.
fn served(name: &str, schema: Value) -> Value {
    json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": schema}})
}

fn with_versions<const N: usize>(versions: [Value; N]) -> Value {
    widget_definition().with(json!({"spec": {"versions": versions.as_slice()}}))
}

fn with_spec(schema: Value) -> Value {
    with_versions([served("v1", record(json!({"spec": schema})))])
}

/// A widget with this spec, nulls and all.
fn holding(name: &str, spec: Value) -> Value {
    let mut widget = widget(name);
    widget["spec"] = spec;
    widget
}

async fn defining(definition: Value) -> Api {
    let api = Api::start().await;
    api.create(DEFINITIONS, definition).await;
    api
}

async fn redefine(api: &Api, definition: Value) {
    api.patch(DEFINITION, json!({"spec": definition["spec"]})).await.ok();
}
