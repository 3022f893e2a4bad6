//! Pods, and the kinds that make, scale and protect them.

pub(super) mod autoscaler;
mod deployment;
mod job;
mod pod;
mod pod_defaults;
mod pod_spec;
mod replica_set;
mod workload;
mod workload_defaults;

use serde_json::Value;

use super::{Conversion, Part, Rules, Selectable, Write};
use crate::{actions::Action, object::Json};

pub(super) fn rules(group: &str, plural: &str) -> Option<Box<dyn Rules>> {
    Some(match (group, plural) {
        ("", "pods") => Box::new(pod::Pod),
        ("apps", "deployments") => Box::new(deployment::Deployment),
        ("apps", "replicasets") => Box::new(replica_set::ReplicaSet),
        ("batch", "jobs") => Box::new(job::Job),
        _ => return None,
    })
}

pub(crate) fn action(_group: &str, _plural: &str, _subresource: &str) -> Option<Action> {
    None
}

/// The defaults of one type, such as `Container` in `core.v1`.
pub(super) fn defaults(package: &str, name: &str, value: &mut Value) {
    match (package, name) {
        ("core.v1", "ReplicationControllerSpec") => workload_defaults::replication_controller(value),
        ("core.v1", name) => pod_defaults::defaults(name, value),
        ("apps.v1" | "batch.v1", name) => workload_defaults::defaults(name, value),
        ("autoscaling.v1", "HorizontalPodAutoscalerSpec") => value.set_default("minReplicas", 1),
        ("autoscaling.v2", "HorizontalPodAutoscalerSpec") => {
            value.set_default("minReplicas", 1);
            value.set_default("metrics", autoscaler::default_metrics());
        }
        _ => {}
    }
}
