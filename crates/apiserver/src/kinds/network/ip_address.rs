use std::net::IpAddr;

use coracle_schema::names;
use coracle_store::Key;
use serde_json::{Value, json};

use super::pool::family;
use crate::{
    error::Qualified,
    kinds::{Rules, Write, seed},
    object::Json,
    table::{Column, NAME},
    validation::{Problems, addresses},
};

pub(super) fn key(address: IpAddr) -> Key {
    seed::key("ipaddresses.networking.k8s.io", &address.to_string())
}

/// The object that shows a cluster IP.
pub(super) fn of(address: IpAddr, service: &Value) -> Value {
    let labels = json!({
        "ipaddress.kubernetes.io/ip-family": family(address),
        "ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io",
    });
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "IPAddress",
        "metadata": {"name": address, "labels": labels}, "spec": {"parentRef": service},
    })
}

pub(super) struct IpAddress;

impl Rules for IpAddress {
    fn validate(&self, address: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(address, |address| {
            address.get("metadata.generateName").format(addresses::canonical_ip);
            address.get("metadata.name").format(addresses::canonical_ip);
            if let Some(parent) = address.get("spec.parentRef").required() {
                parent.get("group").format(names::dns_subdomain);
                parent.get("resource").required_format(names::path_segment);
                parent.get("name").required_format(names::path_segment);
                parent.get("namespace").format(names::path_segment);
            }
        });
        if let Some(old) = write.old {
            problems.immutable("spec.parentRef", address, old);
        }
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("ParentRef", |address, _| parent(address.at("spec.parentRef")).into())] }
    }
}

fn parent(reference: &Value) -> String {
    let resource = Qualified(reference["resource"].text(), reference["group"].text()).to_string().to_lowercase();
    match reference["namespace"].as_str() {
        Some(namespace) => format!("{resource}/{namespace}/{}", reference["name"].text()),
        None => format!("{resource}/{}", reference["name"].text()),
    }
}
