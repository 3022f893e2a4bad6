use serde_json::Value;

use super::{
    Part, Rules, Selectable, Write,
    workload::{self, CONTAINERS, IMAGES, SELECTOR, TEMPLATE},
};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
    validation::Problems,
};

pub(super) struct ReplicaSet;

pub(super) const STATUS_SUBSETS: [&str; 3] = ["fullyLabeledReplicas", "readyReplicas", "availableReplicas"];
pub(super) const SELECTABLE: &[Selectable] = &[Selectable::new("status.replicas").or("0")];
pub(super) const COLUMNS: &[Column] = &[
    NAME,
    Column::text("Desired", |set, _| set.at("spec.replicas").int().into()).typed("integer"),
    Column::text("Current", |set, _| set.at("status.replicas").int().into()).typed("integer"),
    Column::text("Ready", |set, _| set.at("status.readyReplicas").int().into()).typed("integer"),
    AGE,
    CONTAINERS,
    IMAGES,
    SELECTOR,
];

impl Rules for ReplicaSet {
    fn prepare(&self, set: &mut Value, _write: &Write<'_>) {
        workload::prepare_template(set, TEMPLATE);
        set.set_at("status.terminatingReplicas", Value::Null);
    }

    fn validate(&self, set: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(set, |set| match write.part {
            Part::Status => workload::validate_status(set.get("status"), &STATUS_SUBSETS, write.old),
            _ => workload::validate_replicas(set.get("spec"), write.old),
        });
    }

    fn warn(&self, set: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        workload::warn_of_name(set, write, warnings);
        workload::warn_of_template(set, TEMPLATE, write, warnings);
    }

    fn columns(&self) -> &'static [Column] {
        COLUMNS
    }

    fn selectable(&self) -> &'static [Selectable] {
        SELECTABLE
    }
}
