//! What Kubernetes asks of a CustomResourceDefinition.
//!
//! Causes name the fields of its internal form, in which what all versions have in common is part of the `spec`.

mod conversion;
mod defaults;
mod structure;
mod versions;
mod vocabulary;

use std::collections::HashSet;

use coracle_schema::{Path, names};
use serde_json::Value;
pub(super) use vocabulary::unknown_formats;

use super::{approval, naming};
use crate::{
    object::{Json, Object},
    validation::Problems,
};

/// For versions, short names, categories and columns. Serving costs the product of these; Kubernetes has no limit.
const MAX_ENTRIES: usize = 128;

pub(super) fn definition(definition: &Value, old: Option<&Value>, problems: &mut Problems) {
    let spec = &definition["spec"];
    let (group, plural) = (spec["group"].text(), spec.at("names.plural").text());
    if old.is_none() && !definition.name().is_empty() && definition.name() != format!("{plural}.{group}") {
        problems.invalid("metadata.name", &definition.meta()["name"], r#"must be spec.names.plural+"."+spec.group"#);
    }
    problems.required_format("spec.group", group, |group| match names::dns_subdomain(group) {
        complaints if complaints.is_empty() && !group.contains('.') => {
            vec!["should be a domain with at least one dot".into()]
        }
        complaints => as_one(complaints),
    });
    problems.required_choice("spec.scope", spec["scope"].text(), &["Cluster", "Namespaced"]);
    versions::check(spec, old.map(|old| &old["spec"]), problems);
    for field in
        ["plural", "singular", "kind", "listKind"].into_iter().filter(|field| spec["names"][field].text().is_empty())
    {
        problems.required(format_args!("spec.names.{field}"), "");
    }
    check_names("spec.names", &spec["names"], problems);
    conversion::check(spec, old, problems);
    if let Some(old) = old {
        let fixed = if naming::is_established(old) { &["spec.scope", "spec.names.kind"][..] } else { &[] };
        for path in fixed.iter().chain(&["spec.group", "spec.names.plural"]) {
            problems.immutable(path, definition, old);
        }
    }
    check_stored_versions(definition, problems);
    approval::check(definition, old, problems);
    if spec["preserveUnknownFields"] == true {
        let advice =
            "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead";
        problems.invalid("spec.preserveUnknownFields", &true.into(), advice);
    }
}

pub(super) fn status(definition: &Value, problems: &mut Problems) {
    check_names("status.acceptedNames", definition.at("status.acceptedNames"), problems);
}

fn as_one(complaints: Vec<String>) -> Vec<String> {
    Vec::from_iter((!complaints.is_empty()).then(|| complaints.join(",")))
}

fn label(text: &str) -> Vec<String> {
    as_one(names::dns_1035_label(text))
}

fn check_names(path: &str, names: &Value, problems: &mut Problems) {
    let given = |field: &'static str| Some((field, names[field].text())).filter(|(_, name)| !name.is_empty());
    for (field, name) in ["plural", "singular"].into_iter().filter_map(given) {
        problems.format(format_args!("{path}.{field}"), name, label);
    }
    for (field, name) in ["kind", "listKind"].into_iter().filter_map(given) {
        problems.kind_name(format_args!("{path}.{field}"), name);
    }
    if given("kind").is_some() && names["kind"] == names["listKind"] {
        problems.invalid(format_args!("{path}.listKind"), &names["listKind"], "kind and listKind may not be the same");
    }
    for field in ["shortNames", "categories"] {
        problems.at_most(format_args!("{path}.{field}"), &names[field], MAX_ENTRIES);
        for (index, name) in names[field].items().iter().enumerate() {
            problems.format(format_args!("{path}.{field}[{index}]"), name.text(), label);
        }
    }
}

fn check_stored_versions(definition: &Value, problems: &mut Problems) {
    const FIELD: &str = "status.storedVersions";
    let (stored, versions) = (definition.at(FIELD), definition.at("spec.versions").items());
    if stored.items().is_empty() {
        return problems.invalid(FIELD, stored, "must have at least one stored version");
    }
    for version in versions.iter().take(MAX_ENTRIES).filter(|version| version["storage"] == true) {
        if !stored.items().contains(&version["name"]) {
            problems.invalid(
                FIELD,
                stored,
                format_args!("must have the storage version {:.256}", version["name"].text()),
            );
        }
    }
    let listed: HashSet<_> = versions.iter().map(|version| &version["name"]).collect();
    for (index, version) in stored.items().iter().enumerate().filter(|(_, version)| !listed.contains(version)) {
        let name = version.text();
        let detail = format_args!(
            "missing from spec.versions; {name} was previously a storage version, and must remain in spec.versions until \
             a storage migration ensures no data remains persisted in {name} and removes {name} from {FIELD}"
        );
        problems.invalid(format_args!("{FIELD}[{index}]"), version, detail);
    }
}

impl Problems {
    fn required_choice(&mut self, field: &str, value: &str, allowed: &[&str]) {
        if value.is_empty() { self.required(field, "") } else { self.one_of(field, value, allowed) }
    }

    /// Refuses what is at `field`, as missing or as wrong, unless it is `wanted`.
    fn must_be(&mut self, field: impl std::fmt::Display, value: &Value, wanted: &str, detail: &str) {
        match value {
            Value::Null => self.required(field, detail),
            _ if value != wanted => self.invalid(field, value, detail),
            _ => {}
        }
    }

    /// Runs `check`, and returns whether it found nothing.
    fn passes(&mut self, check: impl FnOnce(&mut Self)) -> bool {
        let mut passed = false;
        self.under("", |problems| {
            check(problems);
            passed = problems.is_empty();
        });
        passed
    }
}

/// A schema's field as a cause quotes it.
fn or_empty(value: &Value) -> Value {
    value.text().into()
}

/// The schemas under `allOf`, `anyOf`, `oneOf` and `not`.
fn each_branch(schema: &Value, path: &Path<'_>, mut visit: impl FnMut(&Value, &Path<'_>)) {
    for junctor in ["allOf", "anyOf", "oneOf"] {
        for (index, branch) in schema[junctor].items().iter().enumerate() {
            visit(branch, &path.field(junctor).index(index));
        }
    }
    if let Some(branch) = schema.get("not") {
        visit(branch, &path.field("not"));
    }
}
