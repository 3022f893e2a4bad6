use std::collections::HashSet;

use coracle_schema::names;
use serde_json::Value;

use super::{Rules, Write, cells, node_labels};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
    validation::{Field, Problems, resources},
};

pub(super) struct RuntimeClass;

impl Rules for RuntimeClass {
    fn validate(&self, class: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(class, |class| {
            class.get("handler").format(names::dns_label);
            validate_overhead(class.get("overhead"));
            class.get("scheduling.nodeSelector").labels();
            let (tolerations, mut seen) = (class.get("scheduling.tolerations"), HashSet::new());
            //TOL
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
            class.at("scheduling.nodeSelector").entries().filter_map(|(label, _)| node_labels::deprecation(label));
        warnings.extend(advice.map(|advice| format!("scheduling.nodeSelector: {advice}")));
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("Handler", |class, _| cells::text(class, "handler")), AGE] }
    }
}

/// It is checked as a container's limits, and blamed as such.
fn validate_overhead(overhead: Field<'_>) {
    let limits = overhead.get("limits").holding(&overhead["podFixed"]);
    for (name, amount) in limits.each_entry() {
        amount.format_of(name, resources::container_name);
        amount.amount_of(name);
    }
    let has_huge_pages = limits.entries().any(|(name, _)| name.starts_with("hugepages-"));
    if has_huge_pages && limits["cpu"].is_null() && limits["memory"].is_null() {
        overhead.forbidden("HugePages require cpu or memory");
    }
}
