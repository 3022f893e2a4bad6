//! Which writes a webhook or a policy is about.

use serde_json::Value;

use super::{Attempt, Operation};
use crate::{
    Server,
    catalog::{Catalog, Resource},
    kinds::namespace,
    object::{Json, Object},
};

/// Nothing may stand in the way of changing what stands in the way.
pub(super) fn is_exempt(attempt: &Attempt<'_>) -> bool {
    attempt.resource.group == "admissionregistration.k8s.io"
}

/// The version of the resource that `rules` ask for: the request's or, if `equivalent`, any other of the same objects.
pub(super) fn matched_version<'a>(
    catalog: &'a Catalog,
    attempt: &Attempt<'a>,
    rules: &Value,
    equivalent: bool,
) -> Option<&'a Resource> {
    let own = attempt.resource;
    if rules.items().iter().any(|rule| rule_matches(rule, attempt, own)) {
        return Some(own);
    }
    // Events are the one resource that two groups serve.
    let groups = if &*own.collection == "events" { &["", "events.k8s.io"][..] } else { &[&*own.group] };
    let versions =
        groups.iter().filter(|_| equivalent).filter_map(|group| catalog.group(group)).flat_map(|group| &group.versions);
    let others =
        versions.filter_map(|version| version.resources.iter().find(|other| other.collection == own.collection));
    rules
        .items()
        .iter()
        .find_map(|rule| others.clone().find(|other| rule_matches(rule, attempt, other)))
        .map(|other| &**other)
}

fn rule_matches(rule: &Value, attempt: &Attempt<'_>, resource: &Resource) -> bool {
    let lists = |field: &str, wanted: &str| rule[field].items().iter().any(|item| item == "*" || item == wanted);
    let is_resource = |pattern: &Value| {
        let (plural, subresource) = pattern.text().split_once('/').unwrap_or((pattern.text(), ""));
        ["*", &resource.plural].contains(&plural) && ["*", attempt.subresource].contains(&subresource)
    };
    let names = rule["resourceNames"].items();
    rule["resources"].items().iter().any(is_resource)
        && lists("operations", attempt.operation.name())
        && lists("apiGroups", &resource.group)
        && lists("apiVersions", &resource.version)
        && rule["scope"] != if resource.namespaced { "Cluster" } else { "Namespaced" }
        && (names.is_empty() || names.iter().any(|name| name == attempt.name))
}

/// Whether the `namespaceSelector` and the `objectSelector` of `criteria` take the write.
pub(super) fn is_selected(server: &Server, criteria: &Value, attempt: &Attempt<'_>, object: Option<&Value>) -> bool {
    let takes = |selector: &Value, object: &Value| selects(selector, |key| object.meta()["labels"][key].as_str());
    let namespaces = &criteria["namespaceSelector"];
    let stored = |name| {
        server.store.get(namespace::COLLECTION, name).is_none_or(|found| selects(namespaces, |key| found.label(key)))
    };
    let is_in_namespace = match object {
        _ if attempt.resource.namespaced => stored(attempt.namespace),
        _ if *attempt.resource.collection != *namespace::COLLECTION => true,
        Some(object) if attempt.subresource.is_empty() && attempt.operation != Operation::Delete => {
            takes(namespaces, object)
        }
        _ => stored(attempt.name),
    };
    is_in_namespace && object.into_iter().chain(attempt.old).any(|object| takes(&criteria["objectSelector"], object))
}

/// Whether a `LabelSelector` takes these labels. An empty one takes all.
pub(crate) fn selects<'a>(selector: &Value, label: impl Fn(&str) -> Option<&'a str>) -> bool {
    let holds = |expression: &Value| {
        let value = label(expression["key"].text());
        let is_listed = value.is_some_and(|value| expression["values"].items().iter().any(|listed| listed == value));
        match expression["operator"].text() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            _ => false,
        }
    };
    selector["matchLabels"].entries().all(|(key, value)| label(key) == value.as_str())
        && selector["matchExpressions"].items().iter().all(holds)
}
