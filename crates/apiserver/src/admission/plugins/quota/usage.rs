//! What an object uses of a quota.

use jiff::Timestamp;
use serde_json::Value;

use super::super::{
    CLAIMS, PODS,
    amounts::{self, Amount, Amounts},
    storage,
};
use crate::object::{Json, Object};

const PER_CLASS: &str = ".storageclass.storage.k8s.io/";
const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
/// Counted also under their bare names.
const OLD_COUNTS: [&str; 7] =
    ["configmaps", CLAIMS, PODS, "replicationcontrollers", "resourcequotas", "secrets", "services"];

/// The collection whose objects use the resource that a quota calls `name`.
pub(super) fn collection_of(name: &str) -> Option<&str> {
    let request = name.strip_prefix("requests.");
    let bare = request.or(name.strip_prefix("limits.")).unwrap_or(name);
    match name {
        _ if OLD_COUNTS.contains(&name) => Some(name),
        _ if name.starts_with("count/") => name.strip_prefix("count/"),
        "services.nodeports" | "services.loadbalancers" => Some("services"),
        _ if name == "requests.storage" || name.contains(PER_CLASS) => Some(CLAIMS),
        _ if COMPUTE.contains(&bare) || request.unwrap_or(name).starts_with("hugepages-") => Some(PODS),
        _ => request.filter(|extended| extended.contains('/')).map(|_| PODS),
    }
}

/// Nothing, if the quota's scopes leave the object out.
pub(super) fn of(quota: &Value, collection: &str, object: &Value, now: Timestamp) -> Amounts {
    let mut usage = Amounts::new();
    if !is_in_scope(quota, collection, object) {
        return usage;
    }
    usage.insert(format!("count/{collection}"), Amount::count(1));
    if collection == PODS && has_ended(object, now) {
        return usage;
    }
    usage.extend(OLD_COUNTS.contains(&collection).then(|| (collection.into(), Amount::count(1))));
    match collection {
        PODS => add_pod(&object["spec"], &mut usage),
        CLAIMS => add_claim(object, &mut usage),
        "services" => add_service(&object["spec"], &mut usage),
        _ => {}
    }
    usage
}

/// A Pod whose grace has run out no longer counts, since its Node may never answer.
fn has_ended(pod: &Value, now: Timestamp) -> bool {
    let due = coracle_schema::time::parse(pod.meta()["deletionTimestamp"].text());
    let is_overdue =
        |due: Timestamp| now.duration_since(due).as_secs() > pod.meta()["deletionGracePeriodSeconds"].int();
    matches!(pod.at("status.phase").text(), "Succeeded" | "Failed") || due.is_some_and(is_overdue)
}

fn add_pod(spec: &Value, usage: &mut Amounts) {
    let [mut requests, mut limits] = ["requests", "limits"].map(|side| amounts::pod_total(spec, side));
    let mut overhead = amounts::read(&spec["overhead"]);
    amounts::add(&mut requests, &overhead);
    overhead.retain(|name, _| limits.get(name).is_some_and(|limit| limit.milli != 0));
    amounts::add(&mut limits, &overhead);
    for (name, amount) in requests {
        usage.insert(format!("requests.{name}"), amount);
        usage.extend((!name.contains('/')).then_some((name, amount)));
    }
    usage.extend(limits.into_iter().map(|(name, amount)| (format!("limits.{name}"), amount)));
}

fn add_claim(claim: &Value, usage: &mut Amounts) {
    let sizes =
        ["spec.resources.requests.storage", "status.allocatedResources.storage"].map(|path| Amount::of(claim.at(path)));
    let size = sizes.into_iter().flatten().max_by_key(|size| size.milli).unwrap_or_default();
    usage.insert("requests.storage".into(), size);
    let class = storage::class_of(claim);
    if !class.is_empty() {
        usage.extend([
            (format!("{class}{PER_CLASS}requests.storage"), size),
            (format!("{class}{PER_CLASS}{CLAIMS}"), Amount::count(1)),
        ]);
    }
}

fn add_service(spec: &Value, usage: &mut Amounts) {
    let node_ports = spec["ports"].items().iter().filter(|port| port["nodePort"].int() != 0).count();
    usage.insert("services.nodeports".into(), Amount::count(node_ports));
    usage.insert("services.loadbalancers".into(), Amount::count((spec["type"] == "LoadBalancer").into()));
}

pub(super) fn is_in_scope(quota: &Value, collection: &str, object: &Value) -> bool {
    let plain = quota.at("spec.scopes").items().iter().map(|scope| (scope.text(), "Exists", &[][..]));
    let selected = quota.at("spec.scopeSelector.matchExpressions").items().iter();
    let selected = selected.map(|term| (term["scopeName"].text(), term["operator"].text(), term["values"].items()));
    let spec = &object["spec"];
    plain.chain(selected).all(|(scope, operator, values)| {
        let is_class = |class: &Value| match operator {
            "In" => values.contains(class),
            "NotIn" => !values.contains(class),
            _ => class.text().is_empty() == (operator == "DoesNotExist"),
        };
        match (collection, scope) {
            (PODS, "Terminating" | "NotTerminating") => {
                spec["activeDeadlineSeconds"].is_null() == (scope == "NotTerminating")
            }
            (PODS, "BestEffort" | "NotBestEffort") => {
                (object.at("status.qosClass") == "BestEffort") == (scope == "BestEffort")
            }
            (PODS, "PriorityClass") => is_class(&spec["priorityClassName"]),
            (PODS, "CrossNamespacePodAffinity") => reaches_other_namespaces(&spec["affinity"]),
            (CLAIMS, "VolumeAttributesClass") => is_class(&spec["volumeAttributesClassName"]),
            _ => false,
        }
    })
}

fn reaches_other_namespaces(affinity: &Value) -> bool {
    [&affinity["podAffinity"], &affinity["podAntiAffinity"]].into_iter().any(|rules| {
        let preferred = rules["preferredDuringSchedulingIgnoredDuringExecution"]
            .items()
            .iter()
            .map(|term| &term["podAffinityTerm"]);
        let mut terms = rules["requiredDuringSchedulingIgnoredDuringExecution"].items().iter().chain(preferred);
        terms.any(|term| !term["namespaces"].is_null() || !term["namespaceSelector"].is_null())
    })
}
