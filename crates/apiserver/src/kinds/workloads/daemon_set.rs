use serde_json::Value;

use super::{
    Part, Rules, Write, pod_spec, same,
    workload::{self, CONTAINERS, IMAGES, SELECTOR, TEMPLATE},
};
use crate::{
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

pub(super) struct DaemonSet;

/// Counts the changes to the template. The controller labels Pods with it.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

pub(super) fn defaults(set: &mut Value) {
    set.meta_mut().child("annotations").set_default(TEMPLATE_GENERATION, "0");
    let spec = set.child("spec");
    spec.set_default("revisionHistoryLimit", 10);
    workload::default_rolling_update(spec.child("updateStrategy"), 1.into(), 0.into());
}

/// `None` if it is no number.
fn template_generation(set: &Value) -> Option<i64> {
    set.meta()["annotations"][TEMPLATE_GENERATION].as_str().map_or(Some(0), |text| text.parse().ok())
}

impl Rules for DaemonSet {
    fn prepare(&self, set: &mut Value, write: &Write<'_>) {
        workload::prepare_template(set, TEMPLATE);
        let Some(given) = template_generation(set) else { return };
        let generation = write.old.map_or(given.max(1), |old| {
            let is_changed = !same(set.at(TEMPLATE), old.at(TEMPLATE));
            template_generation(old).unwrap_or_default().saturating_add(is_changed.into())
        });
        set.meta_mut().child("annotations").set(TEMPLATE_GENERATION, generation.to_string());
    }

    fn validate(&self, set: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(set, |set| {
            if template_generation(&set).is_none() {
                set.get("metadata.annotations").key(TEMPLATE_GENERATION).invalid("must be an integer");
            }
            if write.part == Part::Status {
                return workload::validate_status(set.get("status"), &[], write.old);
            }
            let (selector, template) = (set.get("spec.selector"), set.get(TEMPLATE));
            if let Some(old) = write.old {
                selector.immutable(old.at("spec.selector"));
            }
            if workload::validate_selector(selector, "daemonset") {
                workload::validate_selected(template, &selector);
            }
            pod_spec::validate_template(template);
            workload::validate_lasting(template, "DaemonSet");
            set.get("spec.minReadySeconds").non_negative();
            validate_strategy(set.get("spec.updateStrategy"));
            set.get("spec.revisionHistoryLimit").non_negative();
        });
    }

    fn warn(&self, set: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        if write.old.is_none_or(|old| template_generation(old) != template_generation(set)) {
            workload::warn_of_template(set, TEMPLATE, write, warnings);
        }
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Desired", |set, _| set.at("status.desiredNumberScheduled").int().into()).typed("integer"),
                Column::text("Current", |set, _| set.at("status.currentNumberScheduled").int().into()).typed("integer"),
                Column::text("Ready", |set, _| set.at("status.numberReady").int().into()).typed("integer"),
                Column::text("Up-to-date", |set, _| set.at("status.updatedNumberScheduled").int().into())
                    .typed("integer"),
                Column::text("Available", |set, _| set.at("status.numberAvailable").int().into()).typed("integer"),
                Column::text("Node Selector", |set, _| {
                    workload::selector_cell(set.at("spec.template.spec.nodeSelector"))
                }),
                AGE,
                CONTAINERS,
                IMAGES,
                SELECTOR,
            ]
        }
    }
}

fn validate_strategy(strategy: Field<'_>) {
    let (unavailable, surge) = (strategy.get("rollingUpdate.maxUnavailable"), strategy.get("rollingUpdate.maxSurge"));
    match strategy["type"].text() {
        "OnDelete" => {}
        "RollingUpdate" => {
            workload::validate_share(unavailable);
            workload::validate_share(surge);
            match (workload::is_zero(&unavailable), workload::is_zero(&surge)) {
                (false, false) => surge.invalid("may not be set when maxUnavailable is non-zero"),
                (true, true) => unavailable.missing("cannot be 0 when maxSurge is 0"),
                _ => {}
            }
        }
        _ => strategy.unsupported(&["RollingUpdate", "OnDelete"]),
    }
}
