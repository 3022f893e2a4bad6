use serde_json::Value;

use super::{
    Part, Rules, Write,
    workload::{self, CONTAINERS, IMAGES, SELECTOR},
};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
    validation::Problems,
};

pub(super) struct Deployment;

impl Rules for Deployment {
    fn validate(&self, deployment: &Value, write: &Write<'_>, problems: &mut Problems) {
        if write.part == Part::Status {
            let subsets = ["updatedReplicas", "readyReplicas", "availableReplicas"];
            return workload::validate_status(&deployment["status"], &subsets, problems);
        }
        workload::validate(deployment, write, problems);
        let (spec, strategy) = (&deployment["spec"], deployment.at("spec.strategy"));
        problems.one_of("spec.strategy", strategy["type"].text(), &["Recreate", "RollingUpdate"]);
        if strategy["type"] == "Recreate" && !strategy["rollingUpdate"].is_null() {
            problems
                .forbidden("spec.strategy.rollingUpdate", "may not be specified when strategy `type` is 'Recreate'");
        }
        let deadline = &spec["progressDeadlineSeconds"];
        if deadline.int() <= spec["minReadySeconds"].int() {
            problems.invalid("spec.progressDeadlineSeconds", deadline, "must be greater than minReadySeconds");
        }
    }

    fn columns(&self) -> &'static [Column] {
        const READY: Column = Column::text("Ready", |deployment, _| {
            format!("{}/{}", deployment.at("status.readyReplicas").int(), deployment.at("spec.replicas").int()).into()
        });
        const UPDATED: Column =
            Column::text("Up-to-date", |deployment, _| deployment.at("status.updatedReplicas").int().into());
        const AVAILABLE: Column =
            Column::text("Available", |deployment, _| deployment.at("status.availableReplicas").int().into());
        &[NAME, READY, UPDATED, AVAILABLE, AGE, CONTAINERS, IMAGES, SELECTOR]
    }
}
