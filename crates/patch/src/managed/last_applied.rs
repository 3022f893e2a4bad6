//! Moving between client-side and server-side apply. The first records its configuration in an annotation.

use coracle_schema::json;
use serde_json::{Map, Value};

use super::{
    Scope, Topology,
    check::check,
    compare::{Changes, fields_of},
    go,
    set::FieldSet,
};

/// The manager for which the annotation counts.
pub(super) const MANAGER: &str = "kubectl";
const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

fn recorded(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][ANNOTATION].as_str().filter(|text| !text.is_empty())
}

fn annotations(object: &mut Value) -> Option<&mut Map<String, Value>> {
    object.pointer_mut("/metadata/annotations")?.as_object_mut()
}

/// The fields that still have the values that client-side apply gave them. They can be taken without force.
pub(super) fn untouched(topology: Topology<'_>, live: &Value) -> Option<FieldSet> {
    let config = json::parse(recorded(live)?.as_bytes()).ok()?.value;
    if config["apiVersion"] != live["apiVersion"] || check(topology, &config).is_err() {
        return None;
    }
    let (mut fields, changes) = (fields_of(topology, &config), Changes::between(topology, &config, live, Scope::ALL));
    fields.subtract(&changes.written);
    fields.subtract(&changes.removed);
    Some(fields)
}

/// Keeps the annotation true, if the object has it, so that client-side apply can take over again.
pub(super) fn record(object: &mut Value, config: &Value) {
    if recorded(object).is_none() {
        return;
    }
    let mut config = config.clone();
    match annotations(&mut config) {
        Some(annotations) => drop(annotations.remove(ANNOTATION)),
        None => drop(config.get_mut("metadata").and_then(Value::as_object_mut).map(|meta| meta.remove("annotations"))),
    }
    let Some(annotations) = annotations(object) else { return };
    annotations.insert(ANNOTATION.into(), (go::json(&config) + "\n").into());
    let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
    if bytes > MAX_ANNOTATION_BYTES {
        annotations.remove(ANNOTATION);
    }
}
