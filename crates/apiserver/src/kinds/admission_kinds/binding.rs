use std::collections::HashSet;

use coracle_schema::names;
use serde_json::Value;

use super::matching;
use crate::{
    kinds::{Rules, Write, cells},
    object::Json,
    scale::selector_text,
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

pub(super) struct Binding;

impl Rules for Binding {
    fn validate(&self, binding: &Value, _: &Write<'_>, problems: &mut Problems) {
        problems.of(binding, |binding| {
            binding.get("spec.policyName").required_format(names::dns_subdomain);
            if let Some(reference) = binding.get("spec.paramRef").if_set() {
                validate_parameters(reference);
            }
            matching::validate_resources(binding.get("spec.matchResources"));
            validate_actions(binding.get("spec.validationActions"));
        });
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("PolicyName", |binding, _| cells::text(binding, "spec.policyName")),
                Column::text("ParamRef", |binding, _| parameters(binding.at("spec.paramRef")).into()),
                AGE,
            ]
        }
    }
}

fn validate_parameters(reference: Field<'_>) {
    let (name, selector) = (reference.get("name"), reference.get("selector"));
    name.format(names::path_segment);
    selector.label_selector();
    if name.is_set() && selector.is_set() {
        [name, selector].iter().for_each(|field| field.forbidden("name and selector are mutually exclusive"));
    } else if !name.is_set() && !selector.is_set() {
        reference.missing("one of name or selector must be specified");
    }
    reference.get("parameterNotFoundAction").required_one_of(&["Deny", "Allow"]);
}

fn validate_actions(actions: Field<'_>) {
    let mut seen = HashSet::new();
    for action in actions.each() {
        action.one_of(&["Audit", "Deny", "Warn"]);
        action.unique(&mut seen);
    }
    if seen.contains("Deny") && seen.contains("Warn") {
        actions.invalid(
            "must not contain both Deny and Warn (repeating the same validation failure information in the API \
             response and headers serves no purpose)",
        );
    } else if seen.is_empty() {
        actions.missing("at least one validation action is required");
    }
}

fn parameters(reference: &Value) -> String {
    match reference["name"].as_str() {
        _ if reference.is_null() => "<unset>".into(),
        Some(name) => format!("{}/{name}", reference["namespace"].as_str().unwrap_or("*")),
        None => selector_text(&reference["selector"]),
    }
}
