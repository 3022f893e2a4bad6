//! Kubernetes drops the fields of features that are off by default.

use std::collections::HashSet;

use serde_json::Value;

use super::{ALL_LISTS, is_sidecar};
use crate::object::Json;

/// `holder` is a Pod or a template.
pub(crate) fn drop_gated_fields(holder: &mut Value) {
    let Some(spec) = holder.get_mut("spec") else { return };
    spec.unset("hostnameOverride");
    let images = spec["volumes"].items().iter().filter(|volume| !volume["image"].is_null());
    let images: HashSet<_> = images.map(|volume| volume["name"].text().to_owned()).collect();
    retain(spec, "volumes", |volume| volume["image"].is_null());
    for projected in spec.items_mut("volumes").iter_mut().filter_map(|volume| volume.get_mut("projected")) {
        for source in projected.items_mut("sources") {
            source.unset("clusterTrustBundle");
            source.unset("podCertificate");
        }
    }
    for list in ALL_LISTS {
        for container in spec.items_mut(list) {
            retain(container, "volumeMounts", |mount| !images.contains(mount["name"].text()));
            container.unset("restartPolicyRules");
            if list != "initContainers" || !is_sidecar(container) {
                container.unset("restartPolicy");
            }
            for variable in container.items_mut("env") {
                variable.set_at("valueFrom.fileKeyRef", Value::Null);
            }
            if let Some(lifecycle) = container.get_mut("lifecycle")
                && !lifecycle.unset("stopSignal").is_null()
                && lifecycle.entries().next().is_none()
            {
                container.unset("lifecycle");
            }
        }
    }
}

fn retain(parent: &mut Value, key: &str, keep: impl FnMut(&Value) -> bool) {
    if let Some(items) = parent.get_mut(key).and_then(Value::as_array_mut) {
        items.retain(keep);
        if items.is_empty() {
            parent.unset(key);
        }
    }
}
