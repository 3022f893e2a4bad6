//! What happens only to a new Pod.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{rewrite::set_condition, validate_pod};
use crate::{
    kinds::workloads::{
        passes,
        pod_spec::{
            self,
            resources::qos_class,
            scheduling::{POD_AFFINITIES, PREFERRED, REQUIRED},
        },
    },
    object::{Json, Object},
    validation::Field,
};

/// A longer one is refused anyway, and would be copied for each use of its key.
const MAX_LABEL_VALUE: usize = 63;

pub(super) fn prepare(pod: &mut Value, now: jiff::Timestamp) {
    // Of the status that a client sends, Kubernetes keeps only this.
    let class = pod.at("status.qosClass").as_str().unwrap_or_else(|| qos_class(pod));
    let status = json!({"phase": "Pending", "qosClass": class});
    pod.set("status", status);
    pod_spec::drop_gated_fields(pod);
    if !pod.at("spec.schedulingGates").is_null() {
        let gated = json!({
            "type": "PodScheduled", "status": "False", "reason": "SchedulingGated",
            "message": "Scheduling is blocked due to non-empty scheduling gates", "lastProbeTime": null,
        });
        set_condition(pod, gated, now);
    }
    let mut spec = pod.unset("spec");
    merge_label_keys(&mut spec, &pod.meta()["labels"]);
    adopt_app_armor_annotations(&mut spec, &pod.meta()["annotations"]);
    pod.set("spec", spec);
}

/// Turns each of `matchLabelKeys` and `mismatchLabelKeys` into a requirement on the value that the Pod has now.
fn merge_label_keys(spec: &mut Value, labels: &Value) {
    let merge = |term: &mut Value| {
        let mut requirements = term.at("labelSelector.matchExpressions").items().to_vec();
        for (keys, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
            let known = term[keys].items().iter().filter_map(|key| Some((key, labels.get(key.text())?)));
            let known = known.filter(|(_, value)| value.text().len() <= MAX_LABEL_VALUE);
            requirements.extend(known.map(|(key, value)| json!({"key": key, "operator": operator, "values": [value]})));
        }
        if let Some(selector) = term.get_mut("labelSelector").filter(|_| !requirements.is_empty()) {
            selector.set("matchExpressions", requirements);
        }
    };
    spec.items_mut("topologySpreadConstraints").iter_mut().for_each(merge);
    for name in POD_AFFINITIES {
        if let Some(affinity) = spec.get_mut("affinity").and_then(|affinity| affinity.get_mut(name)) {
            affinity.items_mut(REQUIRED).iter_mut().for_each(merge);
            affinity.items_mut(PREFERRED).iter_mut().filter_map(|term| term.get_mut("podAffinityTerm")).for_each(merge);
        }
    }
}

fn adopt_app_armor_annotations(spec: &mut Value, annotations: &Value) {
    const PROFILE: &str = "securityContext.appArmorProfile";
    if !pod_spec::has_profiles(annotations) || spec.at("os.name") == "windows" {
        return;
    }
    let (shared, mut seen) = (spec.at(PROFILE).clone(), HashSet::new());
    for list in pod_spec::ALL_LISTS {
        for container in spec.items_mut(list).iter_mut().filter(|container| container.at(PROFILE).is_null()) {
            let key = format!("{}{}", pod_spec::APP_ARMOR, container["name"].text());
            let annotation = &annotations[&key];
            if !seen.insert(key) {
                continue;
            }
            let is_useful =
                |profile: &Value| *profile != shared && passes(profile, pod_spec::security::validate_app_armor);
            container.set_at(PROFILE, pod_spec::app_armor_profile(annotation.text()).filter(is_useful));
        }
    }
}

pub(super) fn validate(pod: Field<'_>) {
    validate_pod(pod);
    let spec = pod.get("spec");
    spec.get("ephemeralContainers").must_be_unset("cannot be set on create");
    if spec.get("schedulingGates").is_set() {
        spec.get("nodeName").must_be_unset("cannot be set until all schedulingGates have been cleared");
    }
    pod_spec::validate_profiles_agree(&pod.meta()["annotations"], spec);
}
