use std::collections::HashSet;

use coracle_schema::names;
use serde_json::Value;

use super::{
    FAILURE_POLICIES,
    matching::{self, require_words},
};
use crate::{
    admission::policies,
    catalog::split_api_version,
    kinds::{Part, Rules, Write, cells},
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const RESERVED_WORDS: &str = "as break const continue else false for function if import in let loop namespace null \
                              package return true var void while";
const NO_EXPRESSION: &str = "expression is not specified";

pub(super) struct Policy;

impl Rules for Policy {
    fn validate(&self, policy: &Value, write: &Write<'_>, problems: &mut Problems) {
        if write.part == Part::Status {
            return problems.of(policy, |policy| validate_status(policy.get("status")));
        }
        problems.of(policy, |policy| validate_spec(policy.get("spec"), policy.name()));
        policies::check_expressions(policy, problems);
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Validations", |policy, _| cells::count(policy, "spec.validations")).typed("integer"),
                Column::text("ParamKind", |policy, _| match policy.at("spec.paramKind") {
                    Value::Null => "<unset>".into(),
                    kind => format!("{}/{}", kind["apiVersion"].text(), kind["kind"].text()).into(),
                }),
                AGE,
            ]
        }
    }
}

fn validate_spec(spec: Field<'_>, name: &str) {
    spec.get("failurePolicy").one_of(&FAILURE_POLICIES);
    if let Some(kind) = spec.get("paramKind").if_set() {
        kind.get("apiVersion").required_format(api_version);
        kind.get("kind").required_format(|kind| names::dns_1035_label(&kind.to_lowercase()));
    }
    if let Some(constraints) = spec.get("matchConstraints").required() {
        matching::validate_resources(constraints);
        constraints.get("resourceRules").required();
    }
    matching::validate_conditions(spec.get("matchConditions"));
    for variable in spec.get("variables").each() {
        if require_words(variable.get("name"), "name is not specified") && !is_identifier(variable["name"].text()) {
            variable.get("name").invalid("must be a valid CEL identifier");
        }
        require_words(variable.get("expression"), NO_EXPRESSION);
    }
    let (validations, annotations) = (spec.get("validations"), spec.get("auditAnnotations"));
    if !validations.is_set() && !annotations.is_set() {
        for list in [validations, annotations] {
            list.missing("validations or auditAnnotations must contain at least one item");
        }
    }
    validations.each().for_each(validate_validation);
    validate_annotations(annotations, name);
}

fn api_version(text: &str) -> Vec<String> {
    match split_api_version(text) {
        (_, version) if version.contains('/') => vec![format!("unexpected GroupVersion string: {text}")],
        (_, "") => vec!["version must be specified".into()],
        ("", version) => names::dns_1035_label(version),
        (group, version) => [names::dns_subdomain(group), names::dns_1035_label(version)].concat(),
    }
}

fn is_identifier(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !RESERVED_WORDS.split(' ').any(|word| word == name)
}

fn validate_validation(validation: Field<'_>) {
    require_words(validation.get("expression"), NO_EXPRESSION);
    for message in [validation.get("messageExpression"), validation.get("message")] {
        if message.is_set() && message.text().trim().is_empty() {
            message.invalid("must be non-empty if specified");
        }
    }
    if validation["message"].text().trim().contains(['\n', '\r']) {
        validation.get("message").invalid("must not contain line breaks");
    }
    validation.get("reason").one_of(&["Forbidden", "Invalid", "RequestEntityTooLarge"]);
}

fn validate_annotations(annotations: Field<'_>, policy_name: &str) {
    if annotations.len() > 20 {
        annotations.invalid("must not have more than 20 auditAnnotations");
    }
    let mut keys = HashSet::new();
    for annotation in annotations.each() {
        let (key, value) = (annotation.get("key"), annotation.get("valueExpression"));
        key.format_of(&format!("{policy_name:.254}/{}", key.text()), names::qualified_name);
        if require_words(value, "valueExpression is not specified") && value.text().trim().len() > 5120 {
            value.missing("must not exceed 5120 bytes in length");
        }
        key.unique(&mut keys);
    }
}

fn validate_status(status: Field<'_>) {
    for warning in status.get("typeChecking.expressionWarnings").each() {
        warning.get("warning").required();
        require_words(warning.get("fieldRef"), "");
    }
    status.get("conditions").conditions();
}
