//! The `ephemeralcontainers` subresource, which only adds.

use std::collections::HashMap;

use serde_json::Value;

use super::{revert, validate_pod};
use crate::{
    kinds::workloads::pod_spec::{is_mirror, refuse_whole},
    object::Json,
    validation::Field,
};

const LIST: &str = "spec.ephemeralContainers";

pub(super) fn prepare(pod: &mut Value, old: &Value) {
    let mut asked = revert(pod, old);
    pod.set_at(LIST, asked.unset("ephemeralContainers"));
}

pub(super) fn validate(pod: Field<'_>, old: &Value) {
    if is_mirror(old) {
        return refuse_whole(pod, "static pods do not support ephemeral containers");
    }
    validate_pod(pod);
    let containers = pod.get(LIST);
    let by_name: HashMap<_, _> = containers.items().iter().map(|container| (&container["name"], container)).collect();
    for existing in old.at(LIST).items() {
        let fate = match by_name.get(&existing["name"]) {
            None => "removed",
            Some(container) if *container != existing => "changed",
            Some(_) => continue,
        };
        containers.forbidden(format_args!("existing ephemeral containers {} may not be {fate}", existing["name"]));
    }
}
