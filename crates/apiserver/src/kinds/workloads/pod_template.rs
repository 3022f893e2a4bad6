use serde_json::Value;

use super::{Rules, Write, pod_spec, workload};
use crate::{
    object::Json,
    table::{Column, NAME},
    validation::Problems,
};

pub(super) struct PodTemplate;

impl Rules for PodTemplate {
    fn prepare(&self, holder: &mut Value, _write: &Write<'_>) {
        workload::prepare_template(holder, "template");
    }

    fn validate(&self, holder: &Value, _write: &Write<'_>, problems: &mut Problems) {
        problems.of(holder, |holder| pod_spec::validate_template(holder.get("template")));
    }

    fn warn(&self, holder: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        workload::warn_of_template(holder, "template", write, warnings);
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Containers", |holder, _| workload::joined(&holder["template"], "name")),
                Column::text("Images", |holder, _| workload::joined(&holder["template"], "image")),
                Column::text("Pod Labels", |holder, _| workload::selector_cell(holder.at("template.metadata.labels"))),
            ]
        }
    }
}
