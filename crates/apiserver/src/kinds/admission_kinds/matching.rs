//! How webhooks, policies and bindings say which requests concern them.

use std::collections::HashSet;

use coracle_schema::names;

use crate::{object::Json, validation::Field};

/// `lists` names the fields that hold rules.
pub(super) fn validate(matcher: Field<'_>, lists: &[&str]) {
    for list in lists {
        matcher.get(list).each().for_each(validate_rule);
    }
    matcher.get("matchPolicy").one_of(&["Equivalent", "Exact"]);
    matcher.get("namespaceSelector").label_selector();
    matcher.get("objectSelector").label_selector();
}

pub(super) fn validate_resources(resources: Field<'_>) {
    validate(resources, &["resourceRules", "excludeResourceRules"]);
}

fn validate_rule(rule: Field<'_>) {
    let mut names = HashSet::new();
    for name in rule.get("resourceNames").each() {
        name.format(names::path_segment);
        name.unique(&mut names);
    }
    for (list, things) in [("operations", "operations"), ("apiGroups", "API groups"), ("apiVersions", "API versions")] {
        if let Some(list) = rule.get(list).required().filter(|list| list.len() > 1 && has(list, "*")) {
            list.invalid(format_args!("if '*' is present, must not specify other {things}"));
        }
    }
    rule.get("operations").each().for_each(|verb| verb.one_of(&["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]));
    rule.get("apiVersions").each().for_each(|version| _ = version.required());
    if let Some(resources) = rule.get("resources").required() {
        validate_wildcards(resources);
    }
    rule.get("scope").one_of(&["*", "Cluster", "Namespaced"]);
}

fn has(list: &Field<'_>, wanted: &str) -> bool {
    list.items().iter().any(|item| item == wanted)
}

/// Kubernetes looks only for a wildcard that comes before what it covers.
fn validate_wildcards(resources: Field<'_>) {
    let mut earlier = HashSet::new();
    for entry in resources.each().filter_map(Field::required) {
        let Some((resource, subresource)) = entry.value.text().split_once('/') else { continue };
        for (resource, subresource) in
            [(resource, "*"), ("*", subresource)].iter().filter(|cover| earlier.contains(*cover))
        {
            entry.invalid(format_args!("if '{resource}/{subresource}' is present, must not specify {}", entry.text()));
        }
        earlier.insert((resource, subresource));
    }
    if resources.len() > 1 && has(&resources, "*/*") {
        resources.invalid("if '*/*' is present, must not specify other resources");
    }
    let last_plain = resources.items().iter().map(Json::text).rfind(|entry| !entry.is_empty() && !entry.contains('/'));
    if has(&resources, "*") && last_plain != Some("*") {
        resources.invalid("if '*' is present, must not specify other resources without subresources");
    }
}

pub(super) fn validate_conditions(conditions: Field<'_>) {
    conditions.at_most(64);
    let mut names = HashSet::new();
    for condition in conditions.each() {
        require_words(condition.get("expression"), "");
        if let Some(name) = condition.get("name").required() {
            name.format(names::qualified_name);
            name.unique(&mut names);
        }
    }
}

/// Returns whether there is more than white space.
pub(super) fn require_words(field: Field<'_>, detail: &str) -> bool {
    let has_words = !field.text().trim().is_empty();
    if !has_words {
        field.missing(detail);
    }
    has_words
}
