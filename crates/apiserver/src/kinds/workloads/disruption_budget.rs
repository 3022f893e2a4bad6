use serde_json::Value;

use super::{Part, Rules, Write, workload};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
    validation::Problems,
};

pub(super) struct DisruptionBudget;

impl Rules for DisruptionBudget {
    fn validate(&self, budget: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(budget, |budget| {
            let (spec, status) = (budget.get("spec"), budget.get("status"));
            if write.part == Part::Status {
                status.get("conditions").conditions();
                for count in ["disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"] {
                    status.get(count).non_negative();
                }
                return;
            }
            let bounds = ["minAvailable", "maxUnavailable"].map(|bound| spec.get(bound));
            if bounds.iter().all(|bound| bound.is_set()) {
                spec.invalid("minAvailable and maxUnavailable cannot be both set");
            }
            bounds.into_iter().for_each(workload::validate_share);
            spec.get("selector").label_selector();
            spec.get("unhealthyPodEvictionPolicy").one_of(&["AlwaysAllow", "IfHealthyBudget"]);
        });
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Min Available", |budget, _| bound_cell(budget.at("spec.minAvailable"))),
                Column::text("Max Unavailable", |budget, _| bound_cell(budget.at("spec.maxUnavailable"))),
                Column::text("Allowed Disruptions", |budget, _| budget.at("status.disruptionsAllowed").int().into())
                    .typed("integer"),
                AGE,
            ]
        }
    }
}

fn bound_cell(bound: &Value) -> Value {
    match bound {
        Value::Null => "N/A".into(),
        Value::Number(count) => count.to_string().into(),
        percentage => percentage.clone(),
    }
}
