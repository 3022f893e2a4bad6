use std::collections::HashSet;

use serde_json::Value;

use super::{Part, Rules, Write};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
    validation::{Field, Problems, resources},
};

/// The scopes that an object is either in or not, with no value to compare.
const PLAIN_SCOPES: [&str; 5] =
    ["BestEffort", "CrossNamespacePodAffinity", "NotBestEffort", "NotTerminating", "Terminating"];
const OF_PODS: [&str; 7] = ["cpu", "limits.cpu", "limits.memory", "memory", "pods", "requests.cpu", "requests.memory"];

pub(super) struct ResourceQuota;

impl Rules for ResourceQuota {
    fn validate(&self, quota: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(quota, |quota| {
            if write.part == Part::Status {
                return ["status.hard", "status.used"].iter().for_each(|list| validate_amounts(quota.get(list)));
            }
            let (hard, scopes) = (quota.get("spec.hard"), quota.get("spec.scopes"));
            validate_amounts(hard);
            let names = distinct(scopes.items().iter());
            if names.iter().any(|scope| resources_of(scope).is_none()) {
                scopes.invalid("unsupported scope");
            }
            validate_combination(scopes, &names, &hard);
            validate_selector(quota.get("spec.scopeSelector.matchExpressions"), &hard);
            if write.old.is_some_and(|old| distinct(old.at("spec.scopes").items().iter()) != names) {
                scopes.invalid("field is immutable");
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const REQUEST: Column = Column::text("Request", |quota, _| usage(&quota["status"], false));
        const LIMIT: Column = Column::text("Limit", |quota, _| usage(&quota["status"], true));
        &[NAME, REQUEST, LIMIT, AGE]
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a Value>) -> HashSet<&'a str> {
    texts.map(Value::text).collect()
}

fn validate_amounts(list: Field<'_>) {
    for (name, amount) in list.each_entry() {
        amount.format_of(name, resources::quota_name);
        amount.amount_of(name);
    }
}

/// The standard resources that a scope can limit, if it is a scope.
fn resources_of(scope: &str) -> Option<&'static [&'static str]> {
    match scope {
        "BestEffort" => Some(&["pods"]),
        "VolumeAttributesClass" => Some(&["persistentvolumeclaims", "requests.storage"]),
        _ => (scope == "PriorityClass" || PLAIN_SCOPES.contains(&scope)).then_some(&OF_PODS),
    }
}

fn validate_combination(blamed: Field<'_>, scopes: &HashSet<&str>, hard: &Value) {
    let limited =
        || hard.entries().map(|(name, _)| name.as_str()).filter(|name| resources::is_standard_for_quota(name));
    if scopes
        .iter()
        .filter_map(|scope| resources_of(scope))
        .any(|allowed| limited().any(|name| !allowed.contains(&name)))
    {
        blamed.invalid("unsupported scope applied to resource");
    }
    let opposites = [["BestEffort", "NotBestEffort"], ["Terminating", "NotTerminating"]];
    if opposites.iter().any(|pair| pair.iter().all(|scope| scopes.contains(scope))) {
        blamed.invalid("conflicting scopes");
    }
}

fn validate_selector(expressions: Field<'_>, hard: &Value) {
    // Kubernetes leaves the index out of these paths.
    for expression in expressions.items().iter().map(|expression| expressions.holding(expression)) {
        let (scope, operator, values) =
            (expression.get("scopeName"), expression.get("operator"), expression.get("values"));
        if resources_of(scope.text()).is_none() {
            scope.invalid("unsupported scope");
        }
        if PLAIN_SCOPES.contains(&scope.text()) && *operator != "Exists" {
            operator.invalid(
                "must be 'Exists' when scope is any of ResourceQuotaScopeTerminating, ResourceQuotaScopeNotTerminating, \
                 ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or \
                 ResourceQuotaScopeCrossNamespacePodAffinity",
            );
        }
        match (operator.text(), values.is_set()) {
            ("In" | "NotIn", true) | ("Exists" | "DoesNotExist", false) => {}
            ("In" | "NotIn", false) => {
                values.missing("must be at least one value when `operator` is 'In' or 'NotIn' for scope selector");
            }
            ("Exists" | "DoesNotExist", true) => {
                values.invalid("must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector");
            }
            _ => operator.invalid("not a valid selector operator"),
        }
    }
    let scopes = distinct(expressions.items().iter().map(|expression| &expression["scopeName"]));
    validate_combination(expressions, &scopes, hard);
}

fn usage(status: &Value, of_limits: bool) -> Value {
    let shown = status["hard"].entries().filter(|(name, _)| name.starts_with("limits.") == of_limits);
    let used = |name: &str| status["used"][name].as_str().unwrap_or("0");
    shown.map(|(name, hard)| format!("{name}: {}/{}", used(name), hard.text())).collect::<Vec<_>>().join(", ").into()
}
