use coracle_schema::names;
use serde_json::Value;

use super::ingress;
use crate::{
    kinds::{Rules, Write, cells},
    object::Json,
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

pub(super) struct IngressClass;

impl Rules for IngressClass {
    fn validate(&self, class: &Value, write: &Write<'_>, problems: &mut Problems) {
        if let Some(old) = write.old {
            problems.immutable("spec.controller", class, old);
        }
        problems.of(class, |class| {
            class.get("spec.controller").max_bytes(250);
            class.get("spec.controller").required_format(names::domain_prefixed_path);
            if let Some(parameters) = class.get("spec.parameters").if_set() {
                validate_parameters(parameters);
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Controller", |class, _| cells::text(class, "spec.controller")),
                Column::text("Parameters", |class, _| parameters(class.at("spec.parameters")).into()),
                AGE,
            ]
        }
    }
}

fn validate_parameters(parameters: Field<'_>) {
    ingress::validate_reference(parameters);
    let namespace = parameters.get("namespace");
    match parameters["scope"].text() {
        "Cluster" => namespace.must_be_unset("`parameters.scope` is set to 'Cluster'"),
        "Namespace" if !namespace.is_set() => namespace.missing("`parameters.scope` is set to 'Namespace'"),
        "Namespace" => namespace.format(names::dns_label),
        _ => parameters.get("scope").unsupported(&["Cluster", "Namespace"]),
    }
}

fn parameters(reference: &Value) -> String {
    let (kind, name) = (reference["kind"].text(), reference["name"].text());
    match reference["apiGroup"].as_str() {
        _ if reference.is_null() => "<none>".into(),
        Some(group) => format!("{kind}.{group}/{name}"),
        None => format!("{kind}/{name}"),
    }
}
