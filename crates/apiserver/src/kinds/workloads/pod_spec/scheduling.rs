//! What a Pod tells the scheduler.

use std::collections::{HashMap, HashSet};

use coracle_schema::names;
use serde_json::Value;

use crate::{object::Json, validation::Field};

pub(crate) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(crate) const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
pub(crate) const POD_AFFINITIES: [&str; 2] = ["podAffinity", "podAntiAffinity"];

pub(super) fn validate(spec: Field<'_>) {
    spec.get("nodeSelector").labels();
    if let Some(affinity) = spec.get("affinity").if_set() {
        validate_affinity(affinity);
    }
    let mut gates = HashSet::new();
    for gate in spec.get("schedulingGates").each() {
        gate.format_of(gate["name"].text(), names::qualified_name);
        gate.holding(&gate["name"]).unique(&mut gates);
    }
    validate_spread(spec.get("topologySpreadConstraints"));
    validate_tolerations(spec.get("tolerations"));
    if let Some(policy) = spec.get("preemptionPolicy").if_set() {
        policy.required_one_of(&["PreemptLowerPriority", "Never"]);
    }
}

fn validate_affinity(affinity: Field<'_>) {
    let weigh = |term: Field<'_>| term.get("weight").within(1..=100, "must be in the range 1-100");
    let nodes = affinity.get("nodeAffinity");
    validate_node_selector(nodes.get(REQUIRED));
    for term in nodes.get(PREFERRED).each() {
        weigh(term);
        validate_node_term(term.get("preference"), false);
    }
    for pods in POD_AFFINITIES.map(|name| affinity.get(name)) {
        pods.get(REQUIRED).each().for_each(validate_pod_term);
        for term in pods.get(PREFERRED).each() {
            weigh(term);
            validate_pod_term(term.get("podAffinityTerm"));
        }
    }
}

/// Accepts an unset selector.
pub(crate) fn validate_node_selector(selector: Field<'_>) {
    let terms = selector.get("nodeSelectorTerms");
    if selector.is_set() && terms.len() == 0 {
        terms.missing("must have at least one node selector term");
    }
    terms.each().for_each(|term| validate_node_term(term, true));
}

fn validate_node_term(term: Field<'_>, check_values: bool) {
    const BAD_OPERATOR: &str = "not a valid selector operator";
    for requirement in term.get("matchExpressions").each() {
        let values = requirement.get("values");
        match (requirement["operator"].text(), values.len()) {
            ("In" | "NotIn", 1..) | ("Exists" | "DoesNotExist", 0) | ("Gt" | "Lt", 1) => {}
            ("In" | "NotIn", _) => values.missing("must be specified when `operator` is 'In' or 'NotIn'"),
            ("Exists" | "DoesNotExist", _) => {
                values.forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
            }
            ("Gt" | "Lt", _) => values.missing("must be specified single value when `operator` is 'Lt' or 'Gt'"),
            _ => requirement.get("operator").invalid(BAD_OPERATOR),
        }
        requirement.get("key").format(names::qualified_name);
        values.each().filter(|_| check_values).for_each(|value| value.format(names::label_value));
    }
    for requirement in term.get("matchFields").each() {
        let values = requirement.get("values");
        match (requirement["operator"].text(), values.len()) {
            ("In" | "NotIn", 1) => {}
            ("In" | "NotIn", _) => {
                values.missing("must be only one value when `operator` is 'In' or 'NotIn' for node field selector");
            }
            _ => requirement.get("operator").invalid(BAD_OPERATOR),
        }
        if requirement["key"] == "metadata.name" {
            values.each().for_each(|value| value.format(names::dns_subdomain));
        } else {
            requirement.get("key").invalid("not a valid field selector key");
        }
    }
}

fn validate_pod_term(term: Field<'_>) {
    term.get("labelSelector").label_selector();
    term.get("namespaceSelector").label_selector();
    for namespace in term["namespaces"].items() {
        term.get("namespace").format_of(namespace.text(), names::dns_label);
    }
    validate_label_keys(term);
    let key = term.get("topologyKey");
    if key.is_blank() {
        key.missing("can not be empty");
    }
    key.format(names::qualified_name);
}

fn validate_label_keys(term: Field<'_>) {
    let (selector, matching, mismatching) =
        (&term["labelSelector"], term.get("matchLabelKeys"), term.get("mismatchLabelKeys"));
    for keys in [matching, mismatching] {
        if selector.is_null() {
            keys.must_be_unset("must not be specified when labelSelector is not set");
        } else {
            keys.each().for_each(|key| key.format(names::qualified_name));
        }
    }
    if !matching.is_set() {
        return;
    }
    // A Pod's own labels have been merged into the selector by now, so a key may be there once.
    let positions: HashMap<_, _> = matching.items().iter().map(Value::text).zip(0..).collect();
    let mut selected: HashSet<_> = selector["matchLabels"].entries().map(|(key, _)| key.as_str()).collect();
    for key in selector["matchExpressions"].items().iter().map(|requirement| &requirement["key"]) {
        if let (false, Some(position)) = (selected.insert(key.text()), positions.get(key.text())) {
            term.item(*position).holding(key).invalid("exists in both matchLabelKeys and labelSelector");
        }
    }
    let excluded: HashSet<_> = mismatching.items().iter().map(Value::text).collect();
    for key in matching.each().filter(|key| excluded.contains(key.text())) {
        key.invalid("exists in both matchLabelKeys and mismatchLabelKeys");
    }
}

fn validate_spread(constraints: Field<'_>) {
    fn identity(constraint: &Value) -> (&str, &str) {
        (constraint["topologyKey"].text(), constraint["whenUnsatisfiable"].text())
    }
    let last: HashMap<_, _> = constraints.items().iter().map(identity).zip(0..).collect();
    for (index, constraint) in constraints.each().enumerate() {
        let (key, action) = identity(constraint.value);
        constraint.get("maxSkew").within(1..=i64::MAX, "must be greater than zero");
        if key.is_empty() {
            constraint.get("topologyKey").missing("can not be empty");
        }
        constraint.get("whenUnsatisfiable").one_of(&["DoNotSchedule", "ScheduleAnyway"]);
        if last.get(&(key, action)) != Some(&index) {
            let both = format!("{{{key}, {action}}}").into();
            constraint.get("{topologyKey, whenUnsatisfiable}").holding(&both).duplicate();
        }
        let domains = constraint.get("minDomains");
        domains.within(1..=i64::MAX, "must be greater than zero");
        if domains.is_set() && action != "DoNotSchedule" {
            domains.invalid(format_args!("can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {action}"));
        }
        for policy in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
            constraint.get(policy).one_of(&["Honor", "Ignore"]);
        }
        validate_label_keys(constraint);
        constraint.get("labelSelector").label_selector();
    }
}

pub(crate) fn validate_tolerations(tolerations: Field<'_>) {
    for toleration in tolerations.each() {
        let [key, operator, effect] = ["key", "operator", "effect"].map(|name| toleration.get(name));
        if !key.is_blank() {
            key.format(names::qualified_name);
        } else if *operator != "Exists" {
            operator
                .invalid(r#"operator must be Exists when `key` is empty, which means "match all values and all keys""#);
        }
        if toleration.get("tolerationSeconds").is_set() && *effect != "NoExecute" {
            effect.invalid("effect must be 'NoExecute' when `tolerationSeconds` is set");
        }
        let value = operator.holding(&toleration.value["value"]);
        match operator.text() {
            "" | "Equal" => value.format(|value| {
                let complaints = names::label_value(value);
                Vec::from_iter((!complaints.is_empty()).then(|| complaints.join(";")))
            }),
            "Exists" if value.is_blank() => {}
            "Exists" => value.invalid("value must be empty when `operator` is 'Exists'"),
            _ => operator.unsupported(&["Equal", "Exists"]),
        }
        if !effect.is_blank() {
            effect.one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        }
    }
}
