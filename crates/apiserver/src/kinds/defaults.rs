//! Defaults belong to types, not to kinds: a `Container` gets the same ones wherever it is nested.

use coracle_schema::{Message, Shape};
use serde_json::Value;

use super::workloads;
use crate::{definitions, object::Json};

/// Fills in a normalized value, outer types first.
pub(crate) fn apply(message: &'static Message, value: &mut Value) {
    // Metadata has no defaults, and a schema's `default` is content.
    if !value.is_object() || message.name().ends_with("ObjectMeta") || message.name().ends_with("JSONSchemaProps") {
        return;
    }
    for (field, default) in message.defaults() {
        value.set_default(field, default.clone());
    }
    own_defaults(message.name(), value);
    for (name, value) in value.as_object_mut().into_iter().flatten().filter(|(_, value)| !value.is_string()) {
        if let Some(field) = message.field(name) {
            descend(field.shape(), value);
        }
    }
}

fn descend(shape: &Shape, value: &mut Value) {
    match (shape.message(), shape.item(), value) {
        (Some(message), _, value) => apply(message, value),
        (_, Some(item), Value::Array(items)) => items.iter_mut().for_each(|value| descend(item, value)),
        (_, Some(item), Value::Object(entries)) => entries.values_mut().for_each(|value| descend(item, value)),
        _ => {}
    }
}

fn own_defaults(type_name: &str, value: &mut Value) {
    let (package, name) = type_name.rsplit_once('.').unwrap_or_default();
    match (package.trim_start_matches("io.k8s.api."), name) {
        ("core.v1", "Secret") => value.set_default("type", "Opaque"),
        (_, "CustomResourceDefinitionSpec") => definitions::default_spec(value),
        (package, name) => workloads::defaults(package, name, value),
    }
}
