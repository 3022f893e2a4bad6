//! The checks on a Service that has its addresses and ports.

use std::collections::HashSet;

use coracle_schema::names;
use serde_json::{Value, json};

use super::{Spec, TOPOLOGY_HINTS, TOPOLOGY_MODE, TRAFFIC_POLICIES, families};
use crate::{
    kinds::network::load_balancer,
    object::{Json, Object},
    validation::Field,
};

const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const ONLY_BALANCED: &str = "may only be used when `type` is 'LoadBalancer'";

pub(super) fn spec(service: Field<'_>, old: Option<&Value>) {
    let (spec, annotations) = (service.get("spec"), service.get("metadata.annotations"));
    if let Some(old) = old {
        update(spec, &old["spec"]);
    }
    let (mode, hints) = (annotations.key(TOPOLOGY_MODE), annotations.key(TOPOLOGY_HINTS));
    if mode.is_set() && hints.is_set() && *mode != *hints {
        mode.invalid(format_args!("must match annotations[{TOPOLOGY_HINTS}] when both are specified"));
    }
    if spec.is("ExternalName") {
        external_name(spec);
    } else if !spec.is_headless() {
        spec.get("ports").required();
    } else if spec.may_have_node_ports() {
        let detail = format_args!("may not be set to 'None' for {} services", spec["type"].text());
        spec.get("clusterIPs").item(0).invalid(detail);
    }
    ports(spec);
    spec.get("selector").labels();
    spec.get("sessionAffinity").one_of(&["ClientIP", "None"]);
    if spec["sessionAffinity"] == "ClientIP" {
        let timeout = spec.get("sessionAffinityConfig.clientIP.timeoutSeconds");
        timeout.within(1..=86400, "must be greater than 0 and less than 86400");
    }
    spec.get("externalIPs").each().for_each(|address| address.endpoint_ip());
    spec.get("type").one_of(&["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]);
    source_ranges(service, old);
    if spec.is("LoadBalancer") {
        spec.get("loadBalancerClass").format(names::qualified_name);
    } else {
        spec.get("allocateLoadBalancerNodePorts").must_be_unset(ONLY_BALANCED);
        spec.get("loadBalancerClass").must_be_unset(ONLY_BALANCED);
    }
    traffic(spec);
}

fn update(spec: Field<'_>, old: &Value) {
    families::validate_update(spec, old);
    if spec.is("LoadBalancer") && old.is("LoadBalancer") && spec["loadBalancerClass"] != old["loadBalancerClass"] {
        spec.get("loadBalancerClass").invalid("may not change once set");
    }
    if spec.has_health_check() && old.has_health_check() && spec["healthCheckNodePort"] != old["healthCheckNodePort"] {
        spec.get("healthCheckNodePort").forbidden("field is immutable");
    }
}

fn external_name(spec: Field<'_>) {
    for field in ["clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
        spec.get(field).must_be_unset("may not be set for ExternalName services");
    }
    let name = spec.get("externalName");
    match name.text().strip_suffix('.').unwrap_or(name.text()) {
        "" => name.missing(""),
        relative => name.format_of(relative, names::dns_subdomain),
    }
}

fn ports(spec: Field<'_>) {
    let (ports, mut names, mut numbers, mut node_ports) =
        (spec.get("ports"), HashSet::new(), HashSet::new(), HashSet::new());
    for port in ports.each() {
        let (name, node_port) = (port.get("name"), port.get("nodePort"));
        if name.is_set() {
            name.format(names::dns_label);
            name.unique(&mut names);
        } else if ports.len() > 1 {
            name.missing("");
        }
        port.get("port").port();
        port.port_protocols();
        port.get("targetPort").port();
        if spec.is("ClusterIP") {
            node_port.must_be_unset("may not be used when `type` is 'ClusterIP'");
        }
        if node_port.is_set() && !node_ports.insert((&port.value["protocol"], node_port.int())) {
            node_port.duplicate();
        }
        if !numbers.insert((&port.value["protocol"], port["port"].int())) {
            port.holding(&json!({"protocol": port["protocol"], "port": port["port"]})).duplicate();
        }
    }
}

fn source_ranges(service: Field<'_>, old: Option<&Value>) {
    let annotations = service.get("metadata.annotations");
    let annotation = annotations.key(SOURCE_RANGES);
    let ranges = service.get("spec.LoadBalancerSourceRanges").holding(service.at("spec.loadBalancerSourceRanges"));
    if !service["spec"].is("LoadBalancer") {
        ranges.if_set().unwrap_or(annotation).must_be_unset(ONLY_BALANCED);
    }
    let check = |field: Field<'_>, text: &str| _ = field.holding(&text.trim().into()).cidr();
    let is_new = old.is_none_or(|old| old.meta()["annotations"][SOURCE_RANGES] != *annotation);
    if ranges.is_set() {
        ranges.each().for_each(|range| check(range, range.text()));
    } else if is_new && !annotation.text().trim().is_empty() {
        annotation.text().split(',').for_each(|range| check(annotation, range));
    }
}

fn traffic(spec: Field<'_>) {
    let (external, health_port) = (spec.get("externalTrafficPolicy"), spec.get("healthCheckNodePort"));
    if spec.is_reached_from_outside() {
        external.one_of(&TRAFFIC_POLICIES);
    } else if external.is_set() {
        external.invalid("may only be set for externally-accessible services");
    }
    if spec.has_health_check() {
        health_port.port();
    } else if health_port.is_set() {
        health_port.invalid("may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'");
    }
    spec.get("internalTrafficPolicy").one_of(&TRAFFIC_POLICIES);
    spec.get("trafficDistribution").one_of(&["PreferClose", "PreferSameZone", "PreferSameNode"]);
}

pub(super) fn status(service: Field<'_>) {
    let points = service.get(load_balancer::POINTS);
    if !service["spec"].is("LoadBalancer") {
        return points.must_be_unset("may only be used when `spec.type` is 'LoadBalancer'");
    }
    load_balancer::validate(service);
    for point in points.each() {
        match point.get("ip").is_set() {
            true => point.get("ipMode").one_of(&["Proxy", "VIP"]),
            false => point.get("ipMode").must_be_unset("may not be specified when `ip` is not set"),
        }
    }
}
