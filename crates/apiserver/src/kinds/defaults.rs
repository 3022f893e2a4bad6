//! Defaults belong to types, not to kinds: a `Container` gets the same ones wherever it is nested.

use coracle_schema::{Message, Quantity, Shape};
use serde_json::Value;

use super::{
    admission_kinds, devices, flow_control, limit_range, namespace, network, node, secret, storage_kinds, workloads,
};
use crate::{auth, definitions, object::Json};

/// Fills in a normalized value, outer types first.
pub(crate) fn apply(message: &'static Message, value: &mut Value) {
    // Metadata has no defaults, and a schema's `default` is content.
    if !value.is_object() || message.name().ends_with("ObjectMeta") || message.name().ends_with("JSONSchemaProps") {
        return;
    }
    for (field, default) in message.defaults() {
        if value.at(field).is_null() {
            value.set(field, default.clone());
        }
    }
    own_defaults(message.name(), value);
    for (name, value) in
        value.as_object_mut().into_iter().flatten().filter(|(_, value)| value.is_object() || value.is_array())
    {
        if let Some(field) = message.field(name) {
            descend(field.shape(), value);
        }
    }
}

fn descend(shape: &Shape, value: &mut Value) {
    match (shape.message(), shape.item(), value) {
        (Some(message), _, value) => apply(message, value),
        (_, Some(Shape::Quantity), Value::Object(amounts)) => amounts.values_mut().for_each(round_to_thousandths),
        (_, Some(item), Value::Array(items)) => items.iter_mut().for_each(|value| descend(item, value)),
        (_, Some(item), Value::Object(entries)) => entries.values_mut().for_each(|value| descend(item, value)),
        _ => {}
    }
}

fn round_to_thousandths(amount: &mut Value) {
    // No other spelling of a canonical quantity is that fine.
    if amount.text().contains(['n', 'u', '.', '-'])
        && let Ok(exact) = amount.text().parse::<Quantity>()
        && exact.rounded_up(-3) != exact
    {
        *amount = exact.rounded_up(-3).to_string().into();
    }
}

fn own_defaults(type_name: &str, value: &mut Value) {
    // Most types are of the core group, and the search for a dot costs more than their defaults.
    let core = type_name.strip_prefix("io.k8s.api.core.v1.").map(|name| ("core.v1", name));
    let (package, name) = core.or_else(|| type_name.rsplit_once('.')).unwrap_or_default();
    match (package.strip_prefix("io.k8s.api.").unwrap_or(package), name) {
        ("core.v1", "LimitRange") => limit_range::default_name(value),
        ("core.v1", "LimitRangeItem") => limit_range::default_item(value),
        ("core.v1", "Namespace") => namespace::defaults(value),
        ("core.v1", "Node") => node::defaults(value),
        ("core.v1", "Secret") => secret::defaults(value),
        (package @ "core.v1", "EndpointPort" | "Service") | (package @ ("discovery.v1" | "networking.v1"), _) => {
            network::defaults(package, name, value);
        }
        ("core.v1", "PersistentVolume" | "PersistentVolumeClaim" | "PersistentVolumeClaimSpec") | ("storage.v1", _) => {
            storage_kinds::defaults(name, value);
        }
        (_, "CustomResourceDefinitionSpec") => definitions::default_spec(value),
        (_, "ServiceReference") => value.set_default("port", 443),
        ("admissionregistration.v1", _) => admission_kinds::defaults(name, value),
        ("flowcontrol.v1", _) => flow_control::defaults(name, value),
        ("rbac.v1", _) => auth::defaults(name, value),
        ("resource.v1", _) => devices::defaults(name, value),
        ("scheduling.v1", "PriorityClass") => value.set_default("preemptionPolicy", "PreemptLowerPriority"),
        (package, _) => workloads::defaults(package, name, value),
    }
}
