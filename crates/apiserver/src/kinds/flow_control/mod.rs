//! The kinds of API priority and fairness. They are checked and stored, and limit no request.

mod flow_schema;
mod priority_level;

use std::collections::HashSet;

use serde_json::Value;

use super::Rules;
use crate::{object::Json, validation::Field};

pub(super) fn rules(plural: &str) -> Option<Box<dyn Rules>> {
    Some(match plural {
        "flowschemas" => Box::new(flow_schema::FlowSchema),
        "prioritylevelconfigurations" => Box::new(priority_level::PriorityLevel),
        _ => return None,
    })
}

pub(super) fn defaults(name: &str, value: &mut Value) {
    let (if_unset, if_zero): (&[_], &[_]) = match name {
        "ExemptPriorityLevelConfiguration" => (&[("nominalConcurrencyShares", 0), ("lendablePercent", 0)], &[]),
        "LimitedPriorityLevelConfiguration" => (&[("nominalConcurrencyShares", 30), ("lendablePercent", 0)], &[]),
        "FlowSchemaSpec" => (&[], &[("matchingPrecedence", 1000)]),
        "QueuingConfiguration" => (&[], &[("handSize", 8), ("queues", 64), ("queueLengthLimit", 50)]),
        _ => return,
    };
    if_unset.iter().for_each(|(field, default)| value.set_default(field, *default));
    for (field, default) in if_zero {
        if value[field].int() == 0 {
            value.set(field, *default);
        }
    }
}

fn validate_conditions(object: Field<'_>) {
    let mut types = HashSet::new();
    for condition in object.get("status.conditions").each() {
        condition.get("type").unique(&mut types);
        condition.get("type").required();
    }
}
