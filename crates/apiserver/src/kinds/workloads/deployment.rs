use serde_json::Value;

use super::{
    Part, Rules, Write,
    workload::{self, CONTAINERS, IMAGES, READY, SELECTOR, TEMPLATE},
};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

pub(super) struct Deployment;

pub(super) fn defaults(spec: &mut Value) {
    spec.set_default("replicas", 1);
    spec.set_default("revisionHistoryLimit", 10);
    spec.set_default("progressDeadlineSeconds", 600);
    workload::default_rolling_update(spec.child("strategy"), "25%".into(), "25%".into());
}

impl Rules for Deployment {
    fn prepare(&self, deployment: &mut Value, _write: &Write<'_>) {
        workload::prepare_template(deployment, TEMPLATE);
        deployment.set_at("status.terminatingReplicas", Value::Null);
    }

    fn validate(&self, deployment: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(deployment, |deployment| {
            if write.part == Part::Status {
                let subsets = ["updatedReplicas", "readyReplicas", "availableReplicas"];
                return workload::validate_status(deployment.get("status"), &subsets, write.old);
            }
            let spec = deployment.get("spec");
            workload::validate_replicas(spec, write.old);
            validate_strategy(spec.get("strategy"));
            spec.get("revisionHistoryLimit").non_negative();
            let deadline = spec.get("progressDeadlineSeconds");
            deadline.non_negative();
            if deadline.int() <= spec["minReadySeconds"].int() {
                deadline.invalid("must be greater than minReadySeconds");
            }
        });
    }

    fn warn(&self, deployment: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        workload::warn_of_name(deployment, write, warnings);
        workload::warn_of_template(deployment, TEMPLATE, write, warnings);
    }

    fn columns(&self) -> &'static [Column] {
        const UPDATED: Column =
            Column::text("Up-to-date", |deployment, _| deployment.at("status.updatedReplicas").int().into());
        const AVAILABLE: Column =
            Column::text("Available", |deployment, _| deployment.at("status.availableReplicas").int().into());
        &[NAME, READY, UPDATED, AVAILABLE, AGE, CONTAINERS, IMAGES, SELECTOR]
    }
}

fn validate_strategy(strategy: Field<'_>) {
    let rolling = strategy.get("rollingUpdate");
    match strategy["type"].text() {
        "Recreate" => rolling.must_be_unset("may not be specified when strategy `type` is 'Recreate'"),
        "RollingUpdate" => {
            let (unavailable, surge) = (rolling.get("maxUnavailable"), rolling.get("maxSurge"));
            workload::validate_share(unavailable);
            workload::validate_count(surge);
            if workload::is_zero(&unavailable) && workload::is_zero(&surge) {
                unavailable.invalid("may not be 0 when `maxSurge` is 0");
            }
        }
        _ => strategy.unsupported(&["Recreate", "RollingUpdate"]),
    }
}
