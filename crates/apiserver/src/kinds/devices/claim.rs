use std::collections::HashSet;

use coracle_schema::names;
use coracle_store::Transaction;
use serde_json::Value;

use super::{
    MAX_ITEMS, drop_fields, validate_attribute_name, validate_configurations, validate_names, validate_selectors,
};
use crate::{
    Server,
    error::{ApiError, Result},
    kinds::{Part, Rules, Write, cells, namespace},
    metadata,
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const ADMIN_LABEL: &str = "resource.kubernetes.io/admin-access";
const ONE_FORM: &str = "exactly one of `exactly` or `firstAvailable` is required";

pub(super) struct Claim;

impl Rules for Claim {
    fn prepare(&self, claim: &mut Value, _: &Write<'_>) {
        drop_gated(claim.child("spec"));
    }

    fn claim(
        &self,
        server: &Server,
        claim: Option<&mut Value>,
        old: Option<&Value>,
        _: bool,
        transaction: Transaction,
    ) -> Result<Transaction> {
        claim.filter(|_| old.is_none()).map_or(Ok(()), |claim| admit_admin_access(server, claim, "spec"))?;
        Ok(transaction)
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

    fn claim(
        &self,
        server: &Server,
        template: Option<&mut Value>,
        old: Option<&Value>,
        _: bool,
        transaction: Transaction,
    ) -> Result<Transaction> {
        template
            .filter(|_| old.is_none())
            .map_or(Ok(()), |template| admit_admin_access(server, template, "spec.spec"))?;
        Ok(transaction)
    }

    fn validate(&self, template: &Value, write: &Write<'_>, problems: &mut Problems) {
        let meta = template["spec"].meta();
        metadata::validate_labels("spec.metadata.labels", &meta["labels"], problems);
        metadata::validate_annotations("spec.metadata.annotations", &meta["annotations"], problems);
        for (field, _) in meta.entries().filter(|(field, _)| !matches!(field.as_str(), "labels" | "annotations")) {
            let field = if field == "uid" { "uID" } else { field };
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

/// Access to devices that others are using is only for namespaces that are labelled for it.
fn admit_admin_access(server: &Server, object: &Value, spec: &str) -> Result<()> {
    let requests = object.at(spec).at("devices.requests").items();
    let Some(index) = requests.iter().position(|request| request.at("exactly.adminAccess") == true) else {
        return Ok(());
    };
    let namespace = server.store.get(namespace::COLLECTION, object.meta()["namespace"].text());
    if namespace.is_some_and(|namespace| namespace.label(ADMIN_LABEL) == Some("true")) {
        return Ok(());
    }
    let mut problems = Problems::default();
    problems.forbidden(
        format_args!("spec.devices.requests[{index}].adminAccess"),
        format_args!("admin access to devices requires the `{ADMIN_LABEL}: true` label on the containing namespace"),
    );
    Err(ApiError::invalid("resource.k8s.io", object["kind"].text(), object.name(), &problems))
}

/// Other fields are behind feature gates too, but Kubernetes keeps those.
fn drop_gated(spec: &mut Value) {
    let drop_from_need = |need: &mut Value| drop_fields(need, &["capacity"]);
    for request in spec.child("devices").items_mut("requests") {
        request.get_mut("exactly").into_iter().for_each(drop_from_need);
        request.items_mut("firstAvailable").iter_mut().for_each(drop_from_need);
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
        let given = ["matchAttribute", "distinctAttribute"].iter().find_map(|field| constraint.get(field).if_set());
        let attribute = given.unwrap_or(constraint.get("matchAttribute"));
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
    for toleration in need.get("tolerations").each() {
        toleration.get("key").format(names::qualified_name);
        match toleration["operator"].text() {
            "Equal" => toleration.get("value").format(names::label_value),
            "Exists" if !toleration.get("value").is_set() => {}
            "Exists" => toleration.get("value").invalid("must be empty for operator `Exists`"),
            _ => toleration.get("operator").unsupported(&["Equal", "Exists"]),
        }
        toleration.get("effect").one_of(&["NoExecute", "NoSchedule"]);
    }
}

fn validate_status(status: Field<'_>, old: &Value) {
    let (allocation, consumers, mut seen) = (status.get("allocation"), status.get("reservedFor"), HashSet::new());
    consumers.at_most(256);
    for consumer in consumers.each() {
        consumer.requires(&["resource", "name", "uid"]);
        consumer.get("uid").unique(&mut seen);
    }
    let identity = |device: &Value| ["driver", "pool", "device"].map(|field| device[field].text().to_owned());
    let allocated: HashSet<_> = allocation.at("devices.results").items().iter().map(identity).collect();
    let mut reported = HashSet::new();
    for device in status.get("devices").each() {
        if !allocated.contains(&identity(&device)) {
            device.invalid("must be an allocated device in the claim");
        }
        if !reported.insert(identity(&device)) {
            device.get("deviceID").holding(&device["device"]).duplicate();
        }
        device.get("conditions").conditions();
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
