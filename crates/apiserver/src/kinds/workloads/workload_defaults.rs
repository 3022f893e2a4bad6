use serde_json::Value;

use crate::object::{Json, Object};

pub(super) fn defaults(type_name: &str, value: &mut Value) {
    match type_name {
        "DeploymentSpec" => {
            value.set_default("replicas", 1);
            value.set_default("revisionHistoryLimit", 10);
            value.set_default("progressDeadlineSeconds", 600);
        }
        "DeploymentStrategy" => rolling_update(value, "25%".into(), "25%".into()),
        "ReplicaSetSpec" => value.set_default("replicas", 1),
        "DaemonSetSpec" => value.set_default("revisionHistoryLimit", 10),
        "DaemonSetUpdateStrategy" => rolling_update(value, 1.into(), 0.into()),
        "StatefulSetSpec" => stateful_set(value),
        "Job" => job(value),
        "PodFailurePolicyOnPodConditionsPattern" if value["status"] == "" => value.set("status", "True"),
        "CronJobSpec" => {
            value.set_default("concurrencyPolicy", "Allow");
            value.set_default("suspend", false);
            value.set_default("successfulJobsHistoryLimit", 3);
            value.set_default("failedJobsHistoryLimit", 1);
        }
        _ => {}
    }
}

pub(super) fn replication_controller(spec: &mut Value) {
    spec.set_default("selector", spec.at("template.metadata.labels").clone());
}

fn rolling_update(strategy: &mut Value, unavailable: Value, surge: Value) {
    strategy.set_default("type", "RollingUpdate");
    if strategy["type"] == "RollingUpdate" {
        strategy.child("rollingUpdate").set_default("maxUnavailable", unavailable);
        strategy.child("rollingUpdate").set_default("maxSurge", surge);
    }
}

fn stateful_set(spec: &mut Value) {
    spec.set_default("replicas", 1);
    spec.set_default("revisionHistoryLimit", 10);
    spec.set_default("podManagementPolicy", "OrderedReady");
    for occasion in ["whenDeleted", "whenScaled"] {
        spec.child("persistentVolumeClaimRetentionPolicy").set_default(occasion, "Retain");
    }
    let strategy = spec.child("updateStrategy");
    if strategy["type"].is_null() || strategy["type"] == "RollingUpdate" && strategy["rollingUpdate"].is_object() {
        strategy.set("type", "RollingUpdate");
        strategy.child("rollingUpdate").set_default("partition", 0);
    }
}

/// These go to a Job, and not to a CronJob's template of one.
fn job(job: &mut Value) {
    let labels = job.at("spec.template.metadata.labels").clone();
    job.meta_mut().set_default("labels", labels);
    let spec = job.child("spec");
    if spec["parallelism"].is_null() {
        spec.set("parallelism", 1);
        spec.set_default("completions", 1);
    }
    spec.set_default("backoffLimit", if spec["backoffLimitPerIndex"].is_null() { 6 } else { i32::MAX });
    spec.set_default("completionMode", "NonIndexed");
    spec.set_default("suspend", false);
    spec.set_default("manualSelector", false);
    spec.set_default(
        "podReplacementPolicy",
        if spec["podFailurePolicy"].is_null() { "TerminatingOrFailed" } else { "Failed" },
    );
}
