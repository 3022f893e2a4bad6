//! Pods, and the kinds that make, scale and protect them.

pub(super) mod autoscaler;
mod controller_revision;
mod cron_job;
mod daemon_set;
mod deployment;
mod disruption_budget;
mod job;
mod pod;
mod pod_spec;
mod pod_template;
mod replica_set;
mod replication_controller;
mod schedule;
mod stateful_set;
mod workload;

pub(crate) use pod_spec::{
    resources::validate_overhead,
    scheduling::{validate_node_selector, validate_tolerations},
    volume_sources::validate_volume_source,
    warnings::node_label_deprecation,
};
use serde_json::Value;

use super::{Part, Rules, Selectable, Write};
use crate::{
    actions::Action,
    object::Json,
    validation::{Field, Problems},
};

pub(super) fn rules(group: &str, plural: &str) -> Option<Box<dyn Rules>> {
    Some(match (group, plural) {
        ("", "pods") => Box::new(pod::Pod),
        ("", "podtemplates") => Box::new(pod_template::PodTemplate),
        ("", "replicationcontrollers") => Box::new(replication_controller::ReplicationController),
        ("apps", "controllerrevisions") => Box::new(controller_revision::ControllerRevision),
        ("apps", "daemonsets") => Box::new(daemon_set::DaemonSet),
        ("apps", "deployments") => Box::new(deployment::Deployment),
        ("apps", "replicasets") => Box::new(replica_set::ReplicaSet),
        ("apps", "statefulsets") => Box::new(stateful_set::StatefulSet),
        ("autoscaling", "horizontalpodautoscalers") => Box::new(autoscaler::Autoscaler),
        ("batch", "cronjobs") => Box::new(cron_job::CronJob),
        ("batch", "jobs") => Box::new(job::Job),
        ("policy", "poddisruptionbudgets") => Box::new(disruption_budget::DisruptionBudget),
        _ => return None,
    })
}

pub(crate) fn action(group: &str, plural: &str, subresource: &str) -> Option<Action> {
    match (group, plural, subresource) {
        ("", "pods", "binding") | ("", "bindings", "") => Some(|call, body| Box::pin(pod::bind(call, body))),
        ("", "pods", "eviction") => Some(|call, body| Box::pin(pod::evict(call, body))),
        _ => None,
    }
}

/// The defaults of one type, such as `Container` in `core.v1`.
pub(super) fn defaults(package: &str, name: &str, value: &mut Value) {
    match (package, name) {
        ("core.v1", "ReplicationController") => replication_controller::defaults(value),
        ("core.v1", name) => pod_spec::defaults::defaults(name, value),
        ("apps.v1", "DaemonSet") => daemon_set::defaults(value),
        ("apps.v1", "DeploymentSpec") => deployment::defaults(value),
        ("apps.v1", "ReplicaSetSpec") => value.set_default("replicas", 1),
        ("apps.v1", "StatefulSetSpec") => stateful_set::defaults(value),
        ("autoscaling.v1", "HorizontalPodAutoscaler") => autoscaler::v1_defaults(value),
        ("autoscaling.v2", "HorizontalPodAutoscalerSpec") => autoscaler::defaults(value),
        ("batch.v1", "CronJobSpec") => cron_job::defaults(value),
        ("batch.v1", "Job") => job::defaults(value.child("spec")),
        ("batch.v1", "PodFailurePolicyOnPodConditionsPattern") if value["status"].text().is_empty() => {
            value.set("status", "True");
        }
        _ => {}
    }
}

/// Whether `rules` find nothing wrong. Nothing is reported.
fn passes(value: &Value, rules: impl FnOnce(Field<'_>)) -> bool {
    let mut problems = Problems::default();
    problems.of(value, rules);
    problems.is_empty()
}

/// Whether two parts of a workload mean the same: `1Gi` of memory is `1073741824`.
fn same(one: &Value, other: &Value) -> bool {
    fn within(one: &Value, other: &Value, are_amounts: bool) -> bool {
        match (one, other) {
            (Value::Object(one), Value::Object(other)) => {
                let holds_amounts =
                    |key: &str| matches!(key, "limits" | "requests" | "overhead" | "sizeLimit" | "divisor");
                one.len() == other.len()
                    && one.iter().all(|(key, one)| {
                        other.get(key).is_some_and(|other| within(one, other, are_amounts || holds_amounts(key)))
                    })
            }
            (Value::Array(one), Value::Array(other)) => {
                one.len() == other.len() && one.iter().zip(other).all(|(one, other)| within(one, other, false))
            }
            _ if one == other => true,
            _ => {
                are_amounts
                    && pod_spec::resources::amount(one)
                        .is_some_and(|one| Some(one) == pod_spec::resources::amount(other))
            }
        }
    }
    within(one, other, false)
}
