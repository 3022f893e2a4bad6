mod binding;
mod columns;
mod creation;
mod ephemeral;
mod eviction;
mod resize;
mod rewrite;
mod status;
mod update;

pub(super) use binding::bind;
pub(super) use eviction::evict;
use serde_json::Value;

use super::{Part, Rules, Selectable, Write, pod_spec, workload};
use crate::{
    object::{Json, Object},
    table::Column,
    validation::{Field, Problems},
};

pub(super) struct Pod;

impl Rules for Pod {
    fn prepare(&self, pod: &mut Value, write: &Write<'_>) {
        match (write.old, write.part) {
            (None, _) => return creation::prepare(pod, write.now),
            (Some(old), Part::Status) => return status::prepare(pod, old),
            (Some(old), Part::Resize) => resize::prepare(pod, old),
            (Some(old), Part::EphemeralContainers) => ephemeral::prepare(pod, old),
            (Some(_), _) => {}
        }
        pod_spec::drop_gated_fields(pod);
    }

    fn validate(&self, pod: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(pod, |pod| match (write.old, write.part) {
            (None, _) => creation::validate(pod),
            (Some(old), Part::Status) => status::validate(pod, old),
            (Some(old), Part::Resize) => resize::validate(pod, old),
            (Some(old), Part::EphemeralContainers) => ephemeral::validate(pod, old),
            (Some(old), _) => update::validate(pod, old),
        });
    }

    fn warn(&self, pod: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        workload::warn_of_name(pod, write, warnings);
        match (write.old, write.part) {
            (None, _) => Field::read(pod, |pod| pod_spec::warnings::warn(pod, warnings)),
            (_, Part::Status) => Field::read(pod, |pod| status::warn(pod.get("status"), warnings)),
            _ => {}
        }
    }

    fn columns(&self) -> &'static [Column] {
        columns::COLUMNS
    }

    fn selectable(&self) -> &'static [Selectable] {
        const {
            &[
                Selectable::new("spec.nodeName"),
                Selectable::new("spec.restartPolicy"),
                Selectable::new("spec.schedulerName"),
                Selectable::new("spec.serviceAccountName"),
                Selectable::new("spec.hostNetwork").or("false"),
                Selectable::new("spec.host").at("spec.nodeName"),
                Selectable::new("status.phase"),
                Selectable::new("status.podIP"),
                // Kubernetes accepts it, and finds it empty in every Pod.
                Selectable::new("status.podIPs").at(""),
                Selectable::new("status.nominatedNodeName"),
            ]
        }
    }

    /// Only a Pod that may be running has anything to wait for.
    fn grace_period(&self, pod: &Value, asked: Option<i64>) -> Option<i64> {
        if pod.at("spec.nodeName").is_null() || has_finished(pod) {
            return Some(0);
        }
        let seconds = asked.unwrap_or_else(|| pod.at("spec.terminationGracePeriodSeconds").int());
        Some(if seconds < 0 { 1 } else { seconds })
    }
}

fn has_finished(pod: &Value) -> bool {
    matches!(pod.at("status.phase").text(), "Succeeded" | "Failed")
}

/// What holds for a Pod however it is written.
fn validate_pod(pod: Field<'_>) {
    let spec = pod.get("spec");
    pod_spec::validate_annotations(pod.get("metadata.annotations"), &spec);
    pod_spec::validate(spec, Some(&pod));
    for volume in spec.get("volumes").each().filter(|_| spec["serviceAccountName"].is_null()) {
        for source in volume.get("projected.sources").each() {
            source.get("serviceAccountToken").must_be_unset("must not be specified when serviceAccountName is not set");
        }
    }
    pod_spec::each_container(spec, |container| {
        let image = container.get("image");
        if image.text().trim() != image.text() {
            image.invalid("must not have leading or trailing whitespace");
        }
    });
}

/// Undoes all that a write through a subresource did, and returns the spec that it asked for.
fn revert(pod: &mut Value, old: &Value) -> Value {
    let mut submitted = std::mem::replace(pod, old.clone());
    pod.meta_mut().set("managedFields", submitted.meta_mut().unset("managedFields"));
    submitted.unset("spec")
}
