use std::collections::HashSet;

use coracle_schema::names;
use serde_json::Value;

use super::{
    Rules, Write, cells,
    workloads::{node_label_deprecation, validate_overhead, validate_tolerations},
};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
    validation::Problems,
};

pub(super) struct RuntimeClass;

impl Rules for RuntimeClass {
    fn validate(&self, class: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(class, |class| {
            class.get("handler").format(names::dns_label);
            validate_overhead(class.get("overhead").holding(class.at("overhead.podFixed")));
            class.get("scheduling.nodeSelector").labels();
            let (tolerations, mut seen) = (class.get("scheduling.tolerations"), HashSet::new());
            validate_tolerations(tolerations.get("tolerations").holding(&tolerations));
            for toleration in tolerations.each() {
                if !seen.insert(["key", "operator", "value", "effect"].map(|field| &toleration.value[field])) {
                    toleration.duplicate();
                }
            }
        });
        if let Some(old) = write.old {
            problems.immutable("handler", class, old);
        }
    }

    fn warn(&self, class: &Value, _: &Write<'_>, warnings: &mut Vec<String>) {
        let advice =
            class.at("scheduling.nodeSelector").entries().filter_map(|(label, _)| node_label_deprecation(label));
        warnings.extend(advice.map(|advice| format!("scheduling.nodeSelector: {advice}")));
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("Handler", |class, _| cells::text(class, "handler")), AGE] }
    }
}
