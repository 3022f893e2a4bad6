//! Services with their addresses and ports, and the other kinds that describe the network.

mod endpoint_slice;
mod endpoints;
mod ingress;
mod ingress_class;
mod ip_address;
pub(crate) mod kubernetes_service;
mod load_balancer;
mod network_policy;
mod pool;
mod ranges;
mod replicas;
mod service;
mod service_cidr;

use ipnet::IpNet;
pub(crate) use pool::CLAIMS;
pub use ranges::{InvalidRange, ServiceRanges};
use serde_json::Value;
pub(crate) use service::holdings;

use super::Rules;
use crate::{derived::Derived, object::Json};

#[derive(Default)]
pub(crate) struct State {
    /// The ranges that ServiceCIDRs add to the configured ones.
    added_ranges: Derived<Vec<IpNet>>,
    /// `None` unless this is a replica among the endpoints of the `kubernetes` Service.
    presence: tokio::sync::Mutex<Option<replicas::Presence>>,
}

pub(super) fn rules(group: &str, plural: &str) -> Option<Box<dyn Rules>> {
    Some(match (group, plural) {
        ("", "endpoints") => Box::new(endpoints::Endpoints),
        ("", "services") => Box::new(service::Service),
        ("discovery.k8s.io", "endpointslices") => Box::new(endpoint_slice::EndpointSlice),
        ("networking.k8s.io", "ingressclasses") => Box::new(ingress_class::IngressClass),
        ("networking.k8s.io", "ingresses") => Box::new(ingress::Ingress),
        ("networking.k8s.io", "ipaddresses") => Box::new(ip_address::IpAddress),
        ("networking.k8s.io", "networkpolicies") => Box::new(network_policy::NetworkPolicy),
        ("networking.k8s.io", "servicecidrs") => Box::new(service_cidr::ServiceCidr),
        _ => return None,
    })
}

pub(super) fn defaults(package: &str, name: &str, value: &mut Value) {
    match (package, name) {
        ("core.v1", "Service") => service::defaults(value),
        ("core.v1", "EndpointPort") | ("networking.v1", "NetworkPolicyPort") => value.set_default("protocol", "TCP"),
        ("discovery.v1", "EndpointPort") => {
            value.set_default("name", "");
            value.set_default("protocol", "TCP");
        }
        ("networking.v1", "IngressClassParametersReference") => value.set_default("scope", "Cluster"),
        ("networking.v1", "NetworkPolicySpec") => {
            let types = if value["egress"].is_null() { &["Ingress"][..] } else { &["Ingress", "Egress"] };
            value.set_default("policyTypes", types);
        }
        _ => {}
    }
}
