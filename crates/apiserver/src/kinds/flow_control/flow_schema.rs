use coracle_schema::names;
use serde_json::Value;

use super::validate_conditions;
use crate::{
    kinds::{Part, Rules, Write, cells},
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const VERBS: [&str; 9] = ["create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"];
const SUBJECTS: [(&str, &str); 3] = [("Group", "group"), ("ServiceAccount", "serviceAccount"), ("User", "user")];

pub(super) struct FlowSchema;

impl Rules for FlowSchema {
    fn validate(&self, schema: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(schema, |schema| match write.part {
            Part::Status => validate_conditions(schema),
            _ => validate_spec(schema.get("spec"), schema.name()),
        });
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("PriorityLevel", |schema, _| cells::text(schema, "spec.priorityLevelConfiguration.name")),
                Column::text("MatchingPrecedence", |schema, _| schema.at("spec.matchingPrecedence").clone()),
                Column::text("DistinguisherMethod", |schema, _| {
                    cells::or(schema.at("spec.distinguisherMethod.type"), "<none>")
                }),
                AGE,
                Column::text("MissingPL", |schema, _| cells::or(&schema.condition("Dangling")["status"], "?")),
            ]
        }
    }
}

fn validate_spec(spec: Field<'_>, name: &str) {
    let precedence = spec.get("matchingPrecedence");
    precedence.within(1..=i64::MAX, "must be a positive value");
    precedence.within(i64::MIN..=10_000, "must not be greater than 10000");
    if precedence.int() == 1 && name != "exempt" {
        precedence.invalid("only the schema named 'exempt' may have matchingPrecedence 1");
    }
    spec.get("distinguisherMethod.type").one_of(&["ByNamespace", "ByUser"]);
    spec.get("priorityLevelConfiguration.name").required_format(names::dns_subdomain);
    for rule in spec.get("rules").each() {
        rule.get("subjects").required();
        rule.get("subjects").each().for_each(validate_subject);
        if !rule.get("resourceRules").is_set() && !rule.get("nonResourceRules").is_set() {
            rule.missing("at least one of resourceRules and nonResourceRules has to be non-empty");
        }
        rule.get("resourceRules").each().for_each(validate_resource_rule);
        for rule in rule.get("nonResourceRules").each() {
            validate_verbs(rule);
            if is_specific(rule.get("nonResourceURLs"), "non-resource URLs") {
                rule.get("nonResourceURLs").each().for_each(|url| url.format(url_pattern));
            }
        }
    }
}

fn validate_subject(subject: Field<'_>) {
    if !SUBJECTS.iter().any(|(kind, _)| subject["kind"] == *kind) {
        return subject.get("kind").unsupported(&SUBJECTS.map(|(kind, _)| kind));
    }
    for (kind, field) in SUBJECTS {
        if subject["kind"] != kind {
            subject.get(field).must_be_unset(format_args!("{field} is forbidden when subject kind is not '{kind}'"));
        } else if let Some(member) = subject.get(field).required() {
            let is_free = |name: &str| kind != "ServiceAccount" || name == "*";
            member
                .get("name")
                .required_format(|name| if is_free(name) { Vec::new() } else { names::dns_subdomain(name) });
            if kind == "ServiceAccount" {
                member.get("namespace").required_format(names::dns_label);
            }
        }
    }
}

fn validate_resource_rule(rule: Field<'_>) {
    validate_verbs(rule);
    is_specific(rule.get("apiGroups"), "api groups");
    is_specific(rule.get("resources"), "resources");
    let namespaces = rule.get("namespaces");
    if (namespaces.is_set() || rule["clusterScope"] != true) && is_specific(namespaces, "namespaces") {
        namespaces.each().for_each(|namespace| namespace.format(names::dns_label));
    }
}

fn validate_verbs(rule: Field<'_>) {
    let verbs = rule.get("verbs");
    if is_specific(verbs, "verbs") && !verbs.items().iter().all(|verb| VERBS.contains(&verb.text())) {
        verbs.unsupported(&VERBS);
    }
}

/// Requires a lone `*` or a list of `things`, and returns whether it has no `*`.
fn is_specific(list: Field<'_>, things: &str) -> bool {
    list.required();
    let has_wildcard = list.items().iter().any(|item| item == "*");
    if has_wildcard && list.len() > 1 {
        list.invalid(format_args!("if '*' is present, must not specify other {things}"));
    }
    !has_wildcard
}

fn url_pattern(url: &str) -> Vec<String> {
    let faults = [
        (url.is_empty(), "must not be empty"),
        (!url.starts_with('/'), "must start with slash"),
        (url.contains(' '), "must not contain white-space"),
        (url.contains("//"), "must not contain double slash"),
        (url.strip_suffix("/*").unwrap_or(url).contains('*'), "wildcard can only do suffix matching"),
    ];
    faults.into_iter().filter(|(applies, _)| *applies).take(1).map(|(_, fault)| fault.into()).collect()
}
