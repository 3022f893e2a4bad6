//! Regular, init and ephemeral containers.

use std::collections::{BTreeSet, HashSet};

use coracle_schema::names;
use serde_json::Value;

use super::{environment, is_sidecar, mounts, probes, regular_containers, resources, security, volumes::Volumes};
use crate::{
    object::Json,
    validation::{Field, addresses::port_name},
};

/// What a container can refer to.
pub(super) struct Surroundings<'a> {
    pub(super) spec: &'a Value,
    pub(super) volumes: Volumes<'a>,
    pub(super) claims: BTreeSet<&'a str>,
}

pub(super) fn validate(spec: Field<'_>, around: &Surroundings<'_>) {
    let grace_period = spec["terminationGracePeriodSeconds"].int();
    let (mut names, mut host_ports) = (HashSet::new(), HashSet::new());
    let regular = spec.get("containers");
    if regular.len() == 0 {
        regular.missing("");
    }
    for container in regular.each() {
        validate_common(container, around);
        container.get("name").unique(&mut names);
        probes::validate(container, grace_period);
        claim_host_ports(container, &mut host_ports);
    }
    let init = spec.get("initContainers");
    for container in init.each() {
        validate_common(container, around);
        container.get("name").unique(&mut names);
        // They run one at a time. Kubernetes checks each as a list of one, and so always blames the first.
        claim_host_ports(init.item(0).holding(container.value), &mut HashSet::new());
        if is_sidecar(&container) {
            probes::validate(container, grace_period);
        } else {
            for field in probes::FIELDS {
                container.get(field).must_be_unset("may not be set for init containers without restartPolicy=Always");
            }
        }
    }
    if let Some(ephemeral) = spec.get("ephemeralContainers").if_set() {
        let targets: HashSet<_> = regular_containers(&spec).map(|container| container["name"].text()).collect();
        for container in ephemeral.each() {
            validate_common(container, around);
            container.get("name").unique(&mut names);
            validate_ephemeral(container, &targets);
        }
    }
}

fn validate_ephemeral(container: Field<'_>, targets: &HashSet<&str>) {
    const REFUSAL: &str = "cannot be set for an Ephemeral Container";
    if let Some(target) = container.get("targetContainerName").if_set().filter(|name| !targets.contains(name.text())) {
        target.report(|path, name, problems| problems.not_found(path, name));
    }
    if container["resources"].entries().next().is_some() {
        container.get("resources").forbidden(REFUSAL);
    }
    for field in ["ports", "resizePolicy"].into_iter().chain(probes::FIELDS) {
        container.get(field).must_be_unset(REFUSAL);
    }
    for mount in container.get("volumeMounts").each() {
        mount.get("subPath").must_be_unset(REFUSAL);
        mount.get("subPathExpr").must_be_unset(REFUSAL);
    }
}

fn validate_common(container: Field<'_>, around: &Surroundings<'_>) {
    container.get("name").required_format(names::dns_label);
    container.get("image").required();
    container.get("terminationMessagePolicy").one_of(&["File", "FallbackToLogsOnError"]);
    validate_ports(container.get("ports"));
    environment::validate(container);
    mounts::validate(container, &around.volumes);
    container.get("imagePullPolicy").one_of(&["Always", "IfNotPresent", "Never"]);
    resources::validate_container(container.get("resources"), &around.claims);
    validate_resize_policy(container.get("resizePolicy"), around.spec);
    security::validate_container(container.get("securityContext"), around.spec);
}

fn validate_ports(ports: Field<'_>) {
    let mut seen = HashSet::new();
    for port in ports.each() {
        match port.get("name").if_set() {
            Some(name) if port_name(name.text()).is_empty() => drop(name.unique(&mut seen)),
            Some(name) => name.format(port_name),
            None => {}
        }
        match port.get("containerPort") {
            number if number.int() == 0 => number.missing(""),
            number => number.between(1, 65535),
        }
        port.get("hostPort").between(1, 65535);
        port.get("protocol").required_one_of(&["SCTP", "TCP", "UDP"]);
    }
}

fn claim_host_ports(container: Field<'_>, taken: &mut HashSet<String>) {
    for port in container.get("ports").each() {
        if let Some(number) = port.get("hostPort").if_set() {
            let address = format!("{}/{}/{}", port["protocol"].text(), port["hostIP"].text(), number.int());
            number.holding(&address.into()).unique(taken);
        }
    }
}

fn validate_resize_policy(policies: Field<'_>, spec: &Value) {
    let mut seen = HashSet::new();
    for policy in policies.each() {
        policy.holding(&policy["resourceName"]).unique(&mut seen);
        policies.holding(&policy["resourceName"]).required_one_of(&["cpu", "memory"]);
        let restart = policies.holding(&policy["restartPolicy"]);
        restart.required_one_of(&["NotRequired", "RestartContainer"]);
        if spec["restartPolicy"] == "Never" && *restart != "NotRequired" {
            restart.invalid("must be 'NotRequired' when `restartPolicy` is 'Never'");
        }
    }
}
