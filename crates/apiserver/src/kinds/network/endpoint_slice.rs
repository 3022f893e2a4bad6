use std::collections::HashSet;

use coracle_schema::names;
use serde_json::Value;

use super::pool::family;
use crate::{
    kinds::{Rules, Write, cells},
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems, addresses},
};

const CONTROLLERS: [&str; 2] = ["endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io"];

pub(super) struct EndpointSlice;

impl Rules for EndpointSlice {
    fn prepare(&self, slice: &mut Value, write: &Write<'_>) {
        let mut had_topology = false;
        for endpoint in slice.items_mut("endpoints") {
            had_topology |= !endpoint.unset("deprecatedTopology").is_null();
        }
        // Kubernetes counts what it drops as a change.
        let counted = ["endpoints", "ports", "metadata.labels"];
        if had_topology && write.old.is_some_and(|old| counted.iter().all(|path| slice.at(path) == old.at(path))) {
            slice.bump_generation();
        }
    }

    fn validate(&self, slice: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(slice, |slice| {
            let (address_type, endpoints) = (slice.get("addressType"), slice.get("endpoints"));
            address_type.required_one_of(&["FQDN", "IPv4", "IPv6"]);
            validate_ports(slice.get("ports"));
            if write.old.is_none_or(|old| old["endpoints"] != *endpoints) && endpoints.at_most(1000) {
                endpoints.each().for_each(|endpoint| validate_endpoint(endpoint, address_type.text()));
            }
            if let Some(old) = write.old {
                address_type.immutable(&old["addressType"]);
            }
        });
    }

    fn warn(&self, slice: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        if write.old.is_none() && slice["addressType"] == "FQDN" {
            warnings.push("spec.addressType: FQDN endpoints are deprecated".into());
        }
        if !CONTROLLERS.contains(&slice.meta()["labels"]["endpointslice.kubernetes.io/managed-by"].text()) {
            Field::read(slice, |slice| {
                for endpoint in slice.get("endpoints").each() {
                    warnings.extend(endpoint.get("addresses").each().filter_map(|address| address.ip_warning()));
                }
            });
        }
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("AddressType", |slice, _| cells::text(slice, "addressType")),
                Column::text("Ports", |slice, _| {
                    let shown =
                        |port: &Value| port["port"].as_i64().map_or(port["name"].text().into(), |n| n.to_string());
                    summary(slice["ports"].items().iter().map(shown).collect())
                }),
                Column::text("Endpoints", |slice, _| {
                    let addresses =
                        slice["endpoints"].items().iter().flat_map(|endpoint| endpoint["addresses"].items());
                    summary(addresses.map(|address| address.text().into()).collect())
                }),
                AGE,
            ]
        }
    }
}

fn summary(texts: Vec<String>) -> Value {
    Some(cells::abridged(texts.iter(), texts.len()))
        .filter(|shown| !shown.is_empty())
        .map_or("<unset>".into(), Value::from)
}

fn validate_ports(ports: Field<'_>) {
    if !ports.at_most(20_000) {
        return;
    }
    let mut seen = HashSet::new();
    for port in ports.each() {
        let name = port.get("name");
        if !name.is_blank() {
            name.format(names::dns_label);
        }
        name.unique(&mut seen);
        port.port_protocols();
    }
}

fn validate_endpoint(endpoint: Field<'_>, address_type: &str) {
    let list = endpoint.get("addresses");
    if !list.is_set() {
        list.missing("must contain at least 1 address");
    }
    list.at_most(100);
    for address in list.each() {
        match address_type {
            "FQDN" => address.required_format(domain_name),
            "IPv6" if !addresses::canonical_ip(address.text()).is_empty() => address.format(addresses::canonical_ip),
            "IPv4" | "IPv6" => {
                if addresses::parse_ip(address.text()).is_some_and(|parsed| family(parsed) != address_type) {
                    list.holding(&address).invalid(format_args!("must be an {address_type} address"));
                }
                address.endpoint_ip();
            }
            _ => {}
        }
    }
    endpoint.get("nodeName").format(names::dns_subdomain);
    endpoint.get("hostname").format(names::dns_label);
    if validate_hints(endpoint.get("hints.forZones"), names::label_value) {
        validate_hints(endpoint.get("hints.forNodes"), names::dns_subdomain);
    }
}

/// Returns whether there were few enough to look at.
fn validate_hints(hints: Field<'_>, format: fn(&str) -> Vec<String>) -> bool {
    let (is_short, mut seen) = (hints.at_most(8), HashSet::new());
    for hint in hints.each().filter(|_| is_short) {
        hint.get("name").unique(&mut seen);
        hint.get("name").format(format);
    }
    is_short
}

fn domain_name(text: &str) -> Vec<String> {
    let name = text.strip_suffix('.').unwrap_or(text);
    match names::dns_subdomain(name) {
        complaints if !complaints.is_empty() => complaints,
        _ if !name.contains('.') => vec!["should be a domain with at least two segments separated by dots".into()],
        _ => name.split('.').flat_map(names::dns_label).collect(),
    }
}
