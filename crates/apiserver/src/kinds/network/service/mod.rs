//! Services.

mod allocation;
mod carry_over;
mod checks;
mod families;

pub(super) use allocation::claim;
pub(crate) use allocation::holdings;
use coracle_store::Transaction;
use serde_json::{Value, json};

use super::load_balancer;
use crate::{
    Server,
    error::Result,
    kinds::{Part, Rules, Selectable, Write, cells},
    object::{Json, Object},
    scale::selector_text,
    table::{AGE, Column, NAME, or_none},
    validation::{Field, Problems},
};

const HEADLESS: &str = "None";
const TRAFFIC_POLICIES: [&str; 2] = ["Cluster", "Local"];
const TOPOLOGY_HINTS: &str = "service.kubernetes.io/topology-aware-hints";
const TOPOLOGY_MODE: &str = "service.kubernetes.io/topology-mode";

/// What follows from a Service's type.
trait Spec {
    fn is(&self, service_type: &str) -> bool;
    fn is_headless(&self) -> bool;
    fn is_reached_from_outside(&self) -> bool;
    fn gets_node_ports(&self) -> bool;
    fn has_health_check(&self) -> bool;

    fn may_have_node_ports(&self) -> bool {
        self.is("NodePort") || self.is("LoadBalancer")
    }
}

impl Spec for Value {
    fn is(&self, service_type: &str) -> bool {
        self["type"] == service_type
    }

    fn is_headless(&self) -> bool {
        self["clusterIPs"].items() == [HEADLESS]
    }

    fn is_reached_from_outside(&self) -> bool {
        self.may_have_node_ports() || self.is("ClusterIP") && !self["externalIPs"].is_null()
    }

    fn gets_node_ports(&self) -> bool {
        self.is("NodePort") || self.is("LoadBalancer") && self["allocateLoadBalancerNodePorts"] != false
    }

    fn has_health_check(&self) -> bool {
        self.is("LoadBalancer") && self["externalTrafficPolicy"] == "Local"
    }
}

pub(super) fn defaults(service: &mut Value) {
    let spec = service.child("spec");
    spec.set_default("type", "ClusterIP");
    spec.set_default("sessionAffinity", "None");
    if spec["sessionAffinity"] == "None" {
        spec.unset("sessionAffinityConfig");
    } else if spec["sessionAffinity"] == "ClientIP" {
        spec.child("sessionAffinityConfig").child("clientIP").set_default("timeoutSeconds", 3 * 3600);
    }
    for port in spec.items_mut("ports") {
        if port["targetPort"].int() == 0 && port["targetPort"].text().is_empty() {
            port.set("targetPort", port["port"].clone());
        }
    }
    if spec.is_reached_from_outside() {
        spec.set_default("externalTrafficPolicy", "Cluster");
    }
    if spec.is("ClusterIP") || spec.may_have_node_ports() {
        spec.set_default("internalTrafficPolicy", "Cluster");
    }
    if spec.is("LoadBalancer") {
        spec.set_default("allocateLoadBalancerNodePorts", true);
        let points = service.child("status").child("loadBalancer").items_mut("ingress");
        points.iter_mut().filter(|point| !point["ip"].is_null()).for_each(|point| point.set_default("ipMode", "VIP"));
    }
}

pub(super) struct Service;

impl Rules for Service {
    fn prepare(&self, service: &mut Value, write: &Write<'_>) {
        if write.part == Part::Main && !service["spec"].is("LoadBalancer") {
            service.set_at("status.loadBalancer", json!({}));
        }
        // It means nothing without a cluster IP. A value that is wrong stays, to be refused.
        let spec = service.child("spec");
        if spec.is("ExternalName") && TRAFFIC_POLICIES.contains(&spec["internalTrafficPolicy"].text()) {
            spec.unset("internalTrafficPolicy");
        }
    }

    fn claim(
        &self,
        server: &Server,
        service: Option<&mut Value>,
        old: Option<&Value>,
        dry_run: bool,
        transaction: Transaction,
    ) -> Result<Transaction> {
        claim(server, service, old, dry_run, transaction)
    }

    fn validate(&self, service: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(service, |service| match write.part {
            Part::Status => checks::status(service),
            _ => checks::spec(service, write.old),
        });
    }

    fn warn(&self, service: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        match write.part {
            Part::Status => load_balancer::warn(service, warnings),
            _ => Field::read(service, |service| warn(service, warnings)),
        }
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Type", |service, _| cells::text(service, "spec.type")),
                Column::text("Cluster-IP", |service, _| or_none(service.at("spec.clusterIP").text())),
                Column::text("External-IP", |service, _| external_addresses(service)),
                Column::text("Port(s)", |service, _| or_none(&ports(service))),
                AGE,
                Column::text("Selector", |service, _| or_none(&selector_text(service.at("spec.selector")))).wide(),
            ]
        }
    }

    fn selectable(&self) -> &'static [Selectable] {
        const { &[Selectable::new("spec.clusterIP"), Selectable::new("spec.type")] }
    }
}

fn warn(service: Field<'_>, warnings: &mut Vec<String>) {
    let spec = service.get("spec");
    if !service.meta()["annotations"][TOPOLOGY_HINTS].is_null() {
        warnings.push(format!("annotation {TOPOLOGY_HINTS} is deprecated, please use {TOPOLOGY_MODE} instead"));
    }
    warnings.extend(spec.get("clusterIPs").each().filter_map(|address| address.ip_warning()));
    if spec.is_headless() {
        let ignored = [
            ("loadBalancerIP", spec.get("loadBalancerIP").is_set()),
            ("externalIPs", spec.get("externalIPs").is_set()),
            ("SessionAffinity", spec["sessionAffinity"] != "None"),
        ];
        let ignored = ignored.into_iter().filter(|(_, is_set)| *is_set);
        warnings.extend(ignored.map(|(field, _)| format!("spec.{field} is ignored for headless services")));
    }
    warnings.extend(spec.get("externalIPs").each().filter_map(|address| address.ip_warning()));
    warnings.extend(spec.get("loadBalancerIP").ip_warning());
    spec.get("loadBalancerSourceRanges").each().for_each(|range| range.warn_of_cidr(warnings));
    if spec.is("ExternalName") && spec.get("externalIPs").is_set() {
        warnings.push(r#"spec.externalIPs is ignored when spec.type is "ExternalName""#.into());
    } else if !spec.is("ExternalName") && spec.get("externalName").is_set() {
        warnings.push(r#"spec.externalName is ignored when spec.type is not "ExternalName""#.into());
    }
}

fn external_addresses(service: &Value) -> Value {
    let spec = &service["spec"];
    let given = spec["externalIPs"].items().iter().map(Value::text);
    match cells::joined(load_balancer::addresses(service).into_iter().chain(given)) {
        _ if spec.is("ExternalName") => cells::text(spec, "externalName"),
        addresses if addresses.is_empty() && spec.is("LoadBalancer") => "<pending>".into(),
        addresses => or_none(&addresses),
    }
}

fn ports(service: &Value) -> String {
    cells::joined(service.at("spec.ports").items().iter().map(|port| match port["nodePort"].int() {
        0 => format!("{}/{}", port["port"], port["protocol"].text()),
        node_port => format!("{}:{node_port}/{}", port["port"], port["protocol"].text()),
    }))
}
