//! The spec of a Pod, which templates share.

mod annotations;
mod containers;
pub(super) mod defaults;
mod dns;
mod environment;
mod files;
mod gated;
mod image;
mod mounts;
mod operating_system;
mod probes;
pub(super) mod resources;
pub(super) mod scheduling;
pub(super) mod security;
pub(super) mod volume_sources;
mod volumes;
pub(super) mod warnings;

use std::collections::HashSet;

pub(super) use annotations::{
    APP_ARMOR, MIRROR, app_armor_profile, has_profiles, validate_annotations, validate_profiles_agree,
};
use coracle_schema::names;
pub(super) use gated::drop_gated_fields;
use serde_json::Value;

use crate::{metadata, object::Json, validation::Field};

/// The containers that a Pod is created with.
pub(super) const REGULAR_LISTS: [&str; 2] = ["containers", "initContainers"];
pub(super) const ALL_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

pub(super) fn regular_containers(spec: &Value) -> impl Iterator<Item = &Value> {
    REGULAR_LISTS.iter().flat_map(|list| spec[list].items())
}

pub(super) fn each_container(spec: Field<'_>, mut visit: impl FnMut(Field<'_>)) {
    for list in ALL_LISTS {
        spec.get(list).each().for_each(&mut visit);
    }
}

/// Whether an init container keeps running.
pub(super) fn is_sidecar(container: &Value) -> bool {
    container["restartPolicy"] == "Always"
}

pub(super) fn validate_template(template: Field<'_>) {
    let annotations = template.at("metadata.annotations");
    template.get("labels").holding(template.at("metadata.labels")).labels();
    let field = template.get("annotations").holding(annotations);
    field.report(|path, annotations, problems| metadata::validate_annotations(path, annotations, problems));
    validate_annotations(field, &template["spec"]);
    validate(template.get("spec"), None);
    validate_profiles_agree(annotations, template.get("spec"));
    template.get("spec.ephemeralContainers").must_be_unset("ephemeral containers not allowed in pod template");
}

/// `pod` is `None` for a template.
pub(super) fn validate(spec: Field<'_>, pod: Option<&Value>) {
    let volumes = volumes::validate(spec.get("volumes"), pod);
    validate_claims(spec.get("resourceClaims"), pod);
    let claims = spec.value["resourceClaims"].items().iter().map(|claim| claim["name"].text()).collect();
    let surroundings = containers::Surroundings { spec: spec.value, volumes, claims };
    containers::validate(spec, &surroundings);
    resources::validate_pod_level(spec, &surroundings.claims);
    validate_host_ports(spec, pod.is_some());
    spec.get("restartPolicy").one_of(&["Always", "OnFailure", "Never"]);
    dns::validate(spec);
    scheduling::validate(spec);
    security::validate_pod(spec);
    for gate in spec.get("readinessGates").each() {
        gate.get("conditionType").format(names::qualified_name);
    }
    for name in ["serviceAccountName", "nodeName", "priorityClassName", "runtimeClassName"] {
        spec.get(name).format(names::dns_subdomain);
    }
    spec.get("activeDeadlineSeconds").between(1, i32::MAX.into());
    resources::validate_overhead(spec.get("overhead"));
    operating_system::validate(spec);
}

fn validate_claims(claims: Field<'_>, pod: Option<&Value>) {
    let mut seen = HashSet::new();
    for claim in claims.each() {
        if pod.is_some_and(is_mirror) {
            return refuse_whole(claim, "static pods do not support resource claims");
        }
        if let Some(name) = claim.get("name").required().filter(|name| name.unique(&mut seen)) {
            name.format(names::dns_label);
        }
        let sources = ["resourceClaimName", "resourceClaimTemplateName"].map(|source| claim.get(source));
        match sources.map(|source| source.is_set()) {
            [true, true] => {
                claim.invalid("at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified");
            }
            [false, false] => claim.invalid("must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"),
            _ => {}
        }
        sources.iter().for_each(|source| source.format(names::dns_subdomain));
    }
}

fn validate_host_ports(spec: Field<'_>, is_pod: bool) {
    for container in spec.get("containers").each().filter(|_| spec["hostNetwork"] == true) {
        for port in container.get("ports").each() {
            let host_port = port.get("hostPort");
            if (is_pod || host_port.is_set()) && host_port.int() != port["containerPort"].int() {
                host_port.invalid("must match `containerPort` when `hostNetwork` is true");
            }
        }
    }
}

/// Whether a kubelet made it to show a static Pod.
pub(super) fn is_mirror(pod: &Value) -> bool {
    !pod["metadata"]["annotations"][MIRROR].is_null()
}

/// Refuses the object and blames no field, which Kubernetes spells `[]`.
pub(super) fn refuse_whole(any: Field<'_>, detail: &str) {
    any.report(|_, _, problems| problems.forbidden("[]", detail));
}

/// Whether it is lower-case letters and digits, with any of `inside` between them.
fn is_word(text: &str, inside: &[u8]) -> bool {
    let plain = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let bytes = text.as_bytes();
    bytes.first().is_some_and(plain)
        && bytes.last().is_some_and(plain)
        && bytes.iter().all(|byte| plain(byte) || inside.contains(byte))
}

/// The complaints whose condition holds.
fn complaints<const N: usize>(faults: [(bool, &str); N]) -> Vec<String> {
    faults.into_iter().filter(|(holds, _)| *holds).map(|(_, complaint)| complaint.into()).collect()
}
