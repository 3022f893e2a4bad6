//! The checks on a Pod's spec, which templates share.

use std::collections::HashSet;

use coracle_schema::{Path, Quantity, names};
use serde_json::Value;

use crate::{metadata, object::Json, validation::Problems};

pub(super) const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

pub(super) fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    CONTAINER_LISTS.iter().flat_map(|list| spec[list].items())
}

pub(super) fn validate(spec: &Value, path: &Path<'_>, problems: &mut Problems) {
    let mut volumes = HashSet::new();
    for (index, volume) in spec["volumes"].items().iter().enumerate() {
        unique_name(volume, &path.field("volumes").index(index), &mut volumes, problems);
    }
    if spec["containers"].items().is_empty() {
        problems.required(path.field("containers"), "");
    }
    let mut names = HashSet::new();
    for list in CONTAINER_LISTS {
        let list_path = path.field(list);
        for (index, container) in spec[list].items().iter().enumerate() {
            unique_name(container, &list_path.index(index), &mut names, problems);
            validate_container(container, &list_path.index(index), &volumes, problems);
        }
    }
    problems.one_of(path.field("restartPolicy"), spec["restartPolicy"].text(), &["Always", "Never", "OnFailure"]);
    let policies = ["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"];
    problems.one_of(path.field("dnsPolicy"), spec["dnsPolicy"].text(), &policies);
    metadata::validate_labels(path.field("nodeSelector"), &spec["nodeSelector"], problems);
    for field in ["serviceAccountName", "nodeName", "priorityClassName"] {
        if let Some(name) = spec[field].as_str() {
            problems.format(path.field(field), name, names::dns_subdomain);
        }
    }
}

fn unique_name<'a>(item: &'a Value, path: &Path<'_>, seen: &mut HashSet<&'a str>, problems: &mut Problems) {
    problems.required_format(path.field("name"), item["name"].text(), names::dns_label);
    if !seen.insert(item["name"].text()) {
        problems.duplicate(path.field("name"), &item["name"]);
    }
}

fn validate_container(container: &Value, path: &Path<'_>, volumes: &HashSet<&str>, problems: &mut Problems) {
    if container["image"].is_null() {
        problems.required(path.field("image"), "");
    }
    let policy = container["imagePullPolicy"].text();
    problems.one_of(path.field("imagePullPolicy"), policy, &["Always", "IfNotPresent", "Never"]);
    let (ports, variables, mounts) = (path.field("ports"), path.field("env"), path.field("volumeMounts"));
    for (index, port) in container["ports"].items().iter().enumerate() {
        let (path, number) = (ports.index(index), &port["containerPort"]);
        match number.int() {
            0 => problems.required(path.field("containerPort"), ""),
            1..=65535 => {}
            _ => problems.invalid(path.field("containerPort"), number, "must be between 1 and 65535, inclusive"),
        }
        problems.one_of(path.field("protocol"), port["protocol"].text(), &["SCTP", "TCP", "UDP"]);
    }
    for (index, _) in container["env"].items().iter().enumerate().filter(|(_, variable)| variable["name"] == "") {
        problems.required(variables.index(index).field("name"), "");
    }
    for (index, mount) in container["volumeMounts"].items().iter().enumerate() {
        if !volumes.contains(mount["name"].text()) {
            problems.not_found(mounts.index(index).field("name"), &mount["name"]);
        }
        if mount["mountPath"] == "" {
            problems.required(mounts.index(index).field("mountPath"), "");
        }
    }
    validate_resources(&container["resources"], &path.field("resources"), problems);
}

fn validate_resources(resources: &Value, path: &Path<'_>, problems: &mut Problems) {
    for list in ["limits", "requests"] {
        for (name, amount) in resources[list].entries().filter(|(_, amount)| amount.text().starts_with('-')) {
            problems.invalid(path.field(list).key(name), amount, "must be greater than or equal to 0");
        }
    }
    for (name, request) in resources["requests"].entries() {
        let limit = resources["limits"][name].text();
        if let (Ok(wanted), Ok(allowed)) = (request.text().parse::<Quantity>(), limit.parse::<Quantity>())
            && wanted > allowed
        {
            let detail = format_args!("must be less than or equal to {name} limit of {limit}");
            problems.invalid(path.field("requests"), request, detail);
        }
    }
}
