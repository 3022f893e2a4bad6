//! The little that an update may change in a Pod.

use std::collections::HashSet;

use serde_json::Value;

use super::validate_pod;
use crate::{
    kinds::workloads::{
        pod_spec::{APP_ARMOR, MIRROR, REGULAR_LISTS, scheduling::REQUIRED},
        same,
    },
    object::{Json, Object},
    validation::Field,
};

pub(super) fn validate(pod: Field<'_>, old: &Value) {
    validate_pod(pod);
    validate_annotations(pod, old);
    let (spec, old) = (pod.get("spec"), &old["spec"]);
    if *spec == *old {
        return;
    }
    if let Some(list) = REGULAR_LISTS.iter().find(|list| spec[list].items().len() != old[list].items().len()) {
        return spec.get(list).forbidden("pod updates may not add or remove containers");
    }
    let deadline = spec.get("activeDeadlineSeconds");
    match (deadline.as_i64(), old["activeDeadlineSeconds"].as_i64()) {
        (Some(new), Some(old)) if new > old => return deadline.invalid("must be less than or equal to previous value"),
        (None, Some(_)) => deadline.invalid("must not update from a positive integer to nil value"),
        _ => {}
    }
    let kept: HashSet<_> = spec["tolerations"].items().iter().map(toleration_identity).collect();
    if !old["tolerations"].items().iter().all(|toleration| kept.contains(&toleration_identity(toleration))) {
        spec.get("tolerations").forbidden("existing toleration can not be modified except its tolerationSeconds");
    }
    let gates: HashSet<_> = old["schedulingGates"].items().iter().map(|gate| gate["name"].text()).collect();
    for gate in spec.get("schedulingGates").each().filter(|gate| !gates.contains(gate["name"].text())) {
        let name = gate.get("name");
        name.forbidden(format_args!("only deletion is allowed, but found new scheduling gate '{}'", name.text()));
    }
    let is_gated = !gates.is_empty();
    if is_gated {
        validate_narrowing(spec, old);
    }
    if !same(&frozen_part(&spec, is_gated), &frozen_part(old, is_gated)) {
        spec.forbidden(
            "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,\
             `spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),\
             `spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)",
        );
    }
}

/// The annotations that the kubelet has acted on stay as they are.
pub(super) fn validate_annotations(pod: Field<'_>, old: &Value) {
    let (annotations, old) = (pod.get("metadata.annotations"), &old.meta()["annotations"]);
    let added = annotations.entries().filter(|(key, _)| old[key].is_null());
    for (key, _) in old.entries().filter(|(key, value)| annotations[key] != **value).chain(added) {
        let verb = if old[key].is_null() { "add" } else { "remove or update" };
        if key.starts_with(APP_ARMOR) {
            annotations.key(key).forbidden(format_args!("may not {verb} AppArmor annotations"));
        } else if key == MIRROR {
            annotations.key(key).forbidden(format_args!("may not {verb} mirror pod annotation"));
        }
    }
}

fn toleration_identity(toleration: &Value) -> [&str; 4] {
    ["key", "operator", "value", "effect"].map(|field| toleration[field].text())
}

/// While a Pod is gated, the set of nodes that it may go to can shrink.
fn validate_narrowing(spec: Field<'_>, old: &Value) {
    let selector = spec.get("nodeSelector");
    if old["nodeSelector"].entries().any(|(key, value)| selector[key] != *value) {
        selector.invalid("only additions to spec.nodeSelector are allowed (no mutations or deletions)");
    }
    let path = format!("affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms");
    let (terms, old_terms) = (spec.get(&path), old.at(&path).items());
    if !old_terms.is_empty() && old_terms.len() != terms.len() {
        return terms.invalid("no additions/deletions to non-empty NodeSelectorTerms list are allowed");
    }
    for (term, old) in terms.each().zip(old_terms) {
        let extends =
            ["matchExpressions", "matchFields"].iter().all(|list| term[list].items().starts_with(old[list].items()));
        // An empty term matches no node, so anything more would widen it.
        if !extends || old.entries().next().is_none() && *term != *old {
            term.invalid("only additions are allowed (no mutations or deletions)");
        }
    }
}

/// The spec without what an update may change.
fn frozen_part(spec: &Value, is_gated: bool) -> Value {
    let mut spec = spec.clone();
    for list in REGULAR_LISTS {
        spec.items_mut(list).iter_mut().for_each(|container| drop(container.unset("image")));
    }
    for field in ["activeDeadlineSeconds", "tolerations", "schedulingGates"] {
        spec.unset(field);
    }
    if is_gated {
        spec.unset("nodeSelector");
        spec.child("affinity").unset("nodeAffinity");
    }
    spec
}
