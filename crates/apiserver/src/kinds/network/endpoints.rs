use coracle_schema::names;
use serde_json::Value;

use crate::{
    kinds::{Rules, Write, cells},
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const ADDRESS_LISTS: [&str; 2] = ["addresses", "notReadyAddresses"];

pub(super) struct Endpoints;

impl Rules for Endpoints {
    fn validate(&self, endpoints: &Value, write: &Write<'_>, problems: &mut Problems) {
        if write.old.is_none_or(|old| old["subsets"] != endpoints["subsets"]) {
            problems.of(endpoints, |endpoints| endpoints.get("subsets").each().for_each(validate_subset));
        }
    }

    fn warn(&self, endpoints: &Value, _: &Write<'_>, warnings: &mut Vec<String>) {
        if endpoints.meta()["labels"]["endpoints.kubernetes.io/managed-by"] == "endpoint-controller" {
            return;
        }
        Field::read(endpoints, |endpoints| {
            for subset in endpoints.get("subsets").each() {
                for list in ADDRESS_LISTS {
                    warnings.extend(subset.get(list).each().filter_map(|address| address.get("ip").ip_warning()));
                }
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("Endpoints", |endpoints, _| ready(endpoints["subsets"].items()).into()), AGE] }
    }
}

fn validate_subset(subset: Field<'_>) {
    if ADDRESS_LISTS.iter().all(|list| subset[list].is_null()) {
        subset.missing("must specify `addresses` or `notReadyAddresses`");
    }
    for list in ADDRESS_LISTS {
        for address in subset.get(list).each() {
            address.get("ip").endpoint_ip();
            address.get("hostname").format(names::dns_label);
            address.get("nodeName").format(names::dns_subdomain);
        }
    }
    let ports = subset.get("ports");
    for port in ports.each() {
        if ports.len() > 1 {
            port.get("name").required();
        }
        port.get("name").format(names::dns_label);
        port.get("port").port();
        port.port_protocols();
    }
}

fn ready(subsets: &[Value]) -> String {
    fn ports(subset: &Value) -> &[Value] {
        subset["ports"].as_array().map_or(std::slice::from_ref(&Value::Null), Vec::as_slice)
    }
    if subsets.is_empty() {
        return "<none>".into();
    }
    let targets = subsets.iter().flat_map(|subset| {
        ports(subset).iter().flat_map(|port| {
            subset["addresses"].items().iter().map(|address| match (address["ip"].text(), &port["port"]) {
                (ip, Value::Null) => ip.into(),
                (ip, port) if ip.contains(':') => format!("[{ip}]:{port}"),
                (ip, port) => format!("{ip}:{port}"),
            })
        })
    });
    cells::abridged(targets, subsets.iter().map(|subset| ports(subset).len() * subset["addresses"].items().len()).sum())
}
