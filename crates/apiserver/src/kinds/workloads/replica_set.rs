use serde_json::Value;

use super::{
    Part, Rules, Selectable, Write,
    workload::{self, CONTAINERS, IMAGES, SELECTOR},
};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
    validation::Problems,
};

pub(super) struct ReplicaSet;

impl Rules for ReplicaSet {
    fn validate(&self, set: &Value, write: &Write<'_>, problems: &mut Problems) {
        if write.part == Part::Status {
            let subsets = ["fullyLabeledReplicas", "readyReplicas", "availableReplicas"];
            return workload::validate_status(&set["status"], &subsets, problems);
        }
        workload::validate(set, write, problems);
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Desired", |set, _| set.at("spec.replicas").int().into()).typed("integer"),
                Column::text("Current", |set, _| set.at("status.replicas").int().into()).typed("integer"),
                Column::text("Ready", |set, _| set.at("status.readyReplicas").int().into()).typed("integer"),
                AGE,
                CONTAINERS,
                IMAGES,
                SELECTOR,
            ]
        }
    }

    fn selectable(&self) -> &'static [Selectable] {
        const { &[Selectable::new("status.replicas").or("0")] }
    }
}
