use serde_json::{Value, json};

use super::{
    Part, Rules, Selectable, Write, pod_spec, replica_set,
    workload::{self, TEMPLATE},
};
use crate::{
    object::{Json, Object},
    table::Column,
    validation::Problems,
};

pub(super) struct ReplicationController;

pub(super) fn defaults(controller: &mut Value) {
    let labels = controller.at("spec.template.metadata.labels").clone();
    controller.meta_mut().set_default("labels", labels.clone());
    controller.child("spec").set_default("selector", labels);
}

impl Rules for ReplicationController {
    fn prepare(&self, controller: &mut Value, _write: &Write<'_>) {
        workload::prepare_template(controller, TEMPLATE);
    }

    fn validate(&self, controller: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(controller, |controller| {
            if write.part == Part::Status {
                return workload::validate_status(controller.get("status"), &replica_set::STATUS_SUBSETS, write.old);
            }
            let spec = controller.get("spec");
            spec.get("minReadySeconds").non_negative();
            spec.requires(&["selector"]);
            spec.get("replicas").non_negative();
            if let Some(template) = spec.get("template").required() {
                workload::validate_selected(template, &json!({"matchLabels": spec["selector"]}));
                pod_spec::validate_template(template);
                workload::validate_lasting(template, "ReplicationController");
            }
        });
    }

    fn warn(&self, controller: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        workload::warn_of_name(controller, write, warnings);
        workload::warn_of_template(controller, TEMPLATE, write, warnings);
    }

    fn columns(&self) -> &'static [Column] {
        replica_set::COLUMNS
    }

    fn selectable(&self) -> &'static [Selectable] {
        replica_set::SELECTABLE
    }
}
