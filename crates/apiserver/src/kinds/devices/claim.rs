use std::collections::HashSet;

use coracle_schema::names;
use serde_json::Value;

use super::{
    MAX_ITEMS, drop_fields, validate_attribute_name, validate_configurations, validate_names, validate_selectors,
};
use crate::{
    kinds::{Part, Rules, Write, cells},
    metadata,
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const ONE_FORM: &str = "exactly one of `exactly` or `firstAvailable` is required";

pub(super) struct Claim;

impl Rules for Claim {
    fn prepare(&self, claim: &mut Value, _: &Write<'_>) {
        drop_gated(claim.child("spec"));
    }

    fn validate(&self, claim: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(claim, |claim| match (write.part, write.old) {
            (Part::Status, Some(old)) => validate_status(claim.get("status"), &old["status"]),
            _ => validate_devices(claim.get("spec.devices")),
        });
        if let Some(old) = write.old {
            problems.immutable("spec", claim, old);
        }
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("State", |claim, _| state(claim).into()), AGE] }
    }
}

pub(super) struct Template;

impl Rules for Template {
    fn prepare(&self, template: &mut Value, _: &Write<'_>) {
        drop_gated(template.child("spec").child("spec"));
    }

    fn validate(&self, template: &Value, write: &Write<'_>, problems: &mut Problems) {
        let meta = template["spec"].meta();
        metadata::validate_labels("spec.metadata.labels", &meta["labels"], problems);
        metadata::validate_annotations("spec.metadata.annotations", &meta["annotations"], problems);
        for (field, _) in meta.entries().filter(|(field, _)| !matches!(field.as_str(), "labels" | "annotations")) {
            problems.forbidden(format_args!("spec.metadata.{field}"), "cannot be set");
        }
        problems.of(template, |template| validate_devices(template.get("spec.spec.devices")));
        if let Some(old) = write.old {
            problems.immutable("spec", template, old);
        }
    }

    fn columns(&self) -> &'static [Column] {
        &[NAME, AGE]
    }
}

fn drop_gated(spec: &mut Value) {
    let drop_from_need = |need: &mut Value| drop_fields(need, &["capacity", "tolerations"]);
    for request in spec.child("devices").items_mut("requests") {
        request.get_mut("exactly").into_iter().for_each(drop_from_need);
        request.items_mut("firstAvailable").iter_mut().for_each(drop_from_need);
    }
    for constraint in spec.child("devices").items_mut("constraints") {
        drop_fields(constraint, &["distinctAttribute"]);
    }
}

fn validate_devices(devices: Field<'_>) {
    let (requests, constraints, mut known) = (devices.get("requests"), devices.get("constraints"), HashSet::new());
    validate_names(requests, MAX_ITEMS);
    for request in requests.each() {
        let (exactly, choices) = (request.get("exactly"), request.get("firstAvailable"));
        validate_names(choices, 8);
        choices.each().chain(exactly.if_set()).for_each(validate_need);
        match (exactly.is_set(), choices.is_set()) {
            (false, false) => request.missing(ONE_FORM),
            (true, true) => request.invalid(format_args!("{ONE_FORM}, but multiple fields are set")),
            _ => {}
        }
        known.insert((request.value["name"].text(), None));
        let choices = request.value["firstAvailable"].items().iter();
        known.extend(choices.map(|choice| (request.value["name"].text(), choice["name"].as_str())));
    }
    constraints.at_most(MAX_ITEMS);
    for constraint in constraints.each() {
        let attribute = constraint.get("matchAttribute");
        validate_attribute_name(attribute);
        if !attribute.is_blank() && !attribute.text().contains('/') {
            attribute.invalid("must include a domain");
        }
    }
    validate_configurations(devices.get("config"));
    for referrer in constraints.each().chain(devices.get("config").each()) {
        let (references, mut seen) = (referrer.get("requests"), HashSet::new());
        references.at_most(MAX_ITEMS);
        for reference in references.each() {
            let name = reference.text();
            let (request, choice) =
                name.split_once('/').map_or((name, None), |(request, choice)| (request, Some(choice)));
            if !known.contains(&(request, choice)) || name.split('/').any(|part| !names::dns_label(part).is_empty()) {
                reference.invalid(
                    "must be the name of a request in the claim or the name of a request and a subrequest separated \
                     by '/'",
                );
            }
            reference.unique(&mut seen);
        }
    }
}

fn validate_need(need: Field<'_>) {
    need.get("deviceClassName").required_format(names::dns_subdomain);
    validate_selectors(need.get("selectors"));
    let count = need.get("count");
    match need["allocationMode"].text() {
        "All" => count.within(0..=0, "must not be specified when allocationMode is 'All'"),
        "ExactCount" => count.within(1..=i64::MAX, "must be greater than zero"),
        _ => need.get("allocationMode").unsupported(&["All", "ExactCount"]),
    }
}

fn validate_status(status: Field<'_>, old: &Value) {
    let (allocation, consumers, mut seen) = (status.get("allocation"), status.get("reservedFor"), HashSet::new());
    consumers.at_most(256);
    for consumer in consumers.each() {
        consumer.requires(&["resource", "name", "uid"]);
        consumer.get("uid").unique(&mut seen);
    }
    if !allocation.is_set() {
        consumers.must_be_unset("may not be specified when `allocated` is not set");
    } else if !old["allocation"].is_null() {
        allocation.immutable(&old["allocation"]);
    }
}

fn state(claim: &Value) -> String {
    let is_allocated = !claim.at("status.allocation").is_null();
    let states = [
        ("deleted", claim.is_marked()),
        ("pending", !is_allocated && !claim.is_marked()),
        ("allocated", is_allocated),
        ("reserved", !claim.at("status.reservedFor").is_null()),
    ];
    cells::joined(states.into_iter().filter(|(_, applies)| *applies).map(|(state, _)| state))
}
