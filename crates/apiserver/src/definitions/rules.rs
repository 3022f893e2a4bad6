//! The rules of a CustomResourceDefinition as an object.

use std::collections::HashSet;

use coracle_schema::names;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{CLEANUP_FINALIZER, naming};
use crate::{
    deletion::Wishes,
    kinds::{Part, Rules, Write},
    object::{Json, Object},
    validation::Problems,
};

const APPROVAL: &str = "api-approved.kubernetes.io";
/// For versions, short names and categories. Serving a definition costs the product of these; Kubernetes has no limit.
const MAX_ENTRIES: usize = 128;

pub(crate) fn default_spec(spec: &mut Value) {
    let names = spec.child("names");
    if let Some(kind) = names["kind"].as_str().filter(|kind| !kind.is_empty()).map(String::from) {
        names.set_default("singular", kind.to_lowercase());
        names.set_default("listKind", kind + "List");
    }
    spec.set_default("conversion", json!({"strategy": "None"}));
    if spec.at("conversion.webhook.clientConfig.service").is_object() {
        spec.child("conversion").child("webhook").child("clientConfig").child("service").set_default("port", 443);
    }
}

pub(super) fn storage_version(definition: &Value) -> &Value {
    definition.at("spec.versions").items().iter().find(|version| version["storage"] == true).unwrap_or(&Value::Null)
}

pub(crate) struct Definition;

impl Rules for Definition {
    fn prepare(&self, definition: &mut Value, write: &Write<'_>) {
        let (mut stored, current) =
            (definition.at("status.storedVersions").items().to_vec(), &storage_version(definition)["name"]);
        if write.part == Part::Main && !current.is_null() && !stored.contains(current) {
            stored.push(current.clone());
            definition.set_at("status.storedVersions", stored);
        }
    }

    fn validate(&self, definition: &Value, write: &Write<'_>, problems: &mut Problems) {
        let spec = &definition["spec"];
        let (group, plural) = (spec["group"].text(), spec.at("names.plural").text());
        if definition.name() != format!("{plural}.{group}") {
            problems.invalid(
                "metadata.name",
                &definition.meta()["name"],
                r#"must be spec.names.plural+"."+spec.group"#,
            );
        }
        problems.required_format("spec.group", group, names::dns_subdomain);
        if !group.is_empty() && !group.contains('.') {
            problems.invalid("spec.group", &spec["group"], "should be a domain with at least one dot");
        }
        let protected =
            ["k8s.io", "kubernetes.io"].iter().any(|domain| format!(".{group}").ends_with(&format!(".{domain}")));
        if protected && definition.meta()["annotations"][APPROVAL].is_null() {
            let detail = format!("protected groups must have approval annotation {APPROVAL:?}");
            problems.required(format_args!("metadata.annotations[{APPROVAL}]"), &detail);
        }
        match spec["scope"].text() {
            "" => problems.required("spec.scope", ""),
            scope => problems.one_of("spec.scope", scope, &["Cluster", "Namespaced"]),
        }
        problems.one_of("spec.conversion.strategy", spec.at("conversion.strategy").text(), &["None", "Webhook"]);
        validate_names(&spec["names"], problems);
        validate_versions(definition, problems);
        if let Some(old) = write.old.filter(|old| old.condition("Established")["status"] == "True") {
            problems.immutable("spec.scope", definition, old);
            problems.immutable("spec.names.kind", definition, old);
        }
    }

    fn warn(&self, definition: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        let any = |test: &dyn Fn(&Value) -> bool| definition.at("spec.versions").items().iter().any(test);
        let anything_goes = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let unused = [
            ("schemas", any(&|version| *version.at("schema.openAPIV3Schema") != anything_goes)),
            ("additionalPrinterColumns", any(&|version| !version["additionalPrinterColumns"].is_null())),
            ("selectableFields", any(&|version| !version["selectableFields"].is_null())),
            ("conversion webhooks", definition.at("spec.conversion.strategy") == "Webhook"),
        ];
        let unused: Vec<_> = unused.into_iter().filter_map(|(feature, given)| given.then_some(feature)).collect();
        if !unused.is_empty() && write.old.is_none_or(|old| old["spec"] != definition["spec"]) {
            warnings.push(format!("Coracle does not apply {} to custom resources", unused.join(" or ")));
        }
    }

    fn start_teardown(&self, definition: &mut Value, wishes: &mut Wishes, now: Timestamp) -> bool {
        wishes.propagation = None;
        definition.set_finalizer(CLEANUP_FINALIZER, true);
        let message = "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon";
        naming::set_condition(definition, ("Terminating", true, "InstanceDeletionPending", message), now);
        true
    }
}

fn validate_names(given: &Value, problems: &mut Problems) {
    for field in ["plural", "singular"] {
        problems.required_format(format_args!("spec.names.{field}"), given[field].text(), names::dns_1035_label);
    }
    for field in ["kind", "listKind"] {
        let any_case = |kind: &str| names::dns_1035_label(&kind.to_ascii_lowercase());
        problems.required_format(format_args!("spec.names.{field}"), given[field].text(), any_case);
    }
    if given["kind"] == given["listKind"] {
        problems.invalid("spec.names.listKind", &given["listKind"], "kind and listKind may not be the same");
    }
    for field in ["shortNames", "categories"] {
        problems.at_most(format_args!("spec.names.{field}"), &given[field], MAX_ENTRIES);
        for (index, name) in given[field].items().iter().enumerate() {
            problems.format(format_args!("spec.names.{field}[{index}]"), name.text(), names::dns_1035_label);
        }
    }
}

fn validate_versions(definition: &Value, problems: &mut Problems) {
    problems.at_most("spec.versions", definition.at("spec.versions"), MAX_ENTRIES);
    let (versions, mut seen) = (definition.at("spec.versions").items(), HashSet::new());
    for (index, version) in versions.iter().enumerate() {
        problems.format(format_args!("spec.versions[{index}].name"), version["name"].text(), names::dns_1035_label);
        if !seen.insert(&version["name"]) {
            problems.invalid("spec.versions", &version["name"], "must contain unique version names");
        }
        if version.at("schema.openAPIV3Schema").is_null() {
            problems.required(format_args!("spec.versions[{index}].schema.openAPIV3Schema"), "");
        }
    }
    if versions.iter().filter(|version| version["storage"] == true).count() != 1 {
        let names = versions.iter().map(|version| version["name"].clone()).collect();
        problems.invalid("spec.versions", &names, "must have exactly one version marked as storage version");
    }
    for (index, stored) in definition.at("status.storedVersions").items().iter().enumerate() {
        if !seen.contains(stored) {
            problems.invalid(format_args!("status.storedVersions[{index}]"), stored, "missing from spec.versions");
        }
    }
}
