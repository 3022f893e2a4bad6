//! A client need not repeat what the server gave its Service, nor remove it when the type changes.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::Spec;
use crate::object::Json;

pub(super) fn node_ports(spec: &Value) -> HashSet<i64> {
    spec["ports"].items().iter().filter_map(|port| port["nodePort"].as_i64()).collect()
}

/// `old` is null for a create.
pub(super) fn keep_allocated(spec: &mut Value, old: &Value) {
    if !spec.is("ExternalName") {
        spec.set_default("clusterIP", old["clusterIP"].clone());
    }
    if !spec.is("ExternalName") || spec["clusterIP"] == old["clusterIP"] {
        spec.set_default("clusterIPs", old["clusterIPs"].clone());
    }
    // Some clients know only the singular field.
    if spec["clusterIP"] != old["clusterIP"] && spec["clusterIPs"] == old["clusterIPs"] {
        spec.set("clusterIPs", spec["clusterIP"].as_str().map(|address| json!([address])));
    }
    if old.gets_node_ports() && spec.gets_node_ports() {
        let named = node_ports(spec);
        let by_name: HashMap<_, _> =
            old["ports"].items().iter().map(|port| (port["name"].text(), &port["nodePort"])).collect();
        for port in spec.items_mut("ports") {
            let earlier = by_name.get(port["name"].text()).and_then(|number| number.as_i64());
            port.set_default("nodePort", earlier.filter(|number| !named.contains(number)));
        }
    }
    if old.has_health_check() && spec.has_health_check() {
        spec.set_default("healthCheckNodePort", old["healthCheckNodePort"].clone());
    }
}

/// Drops what the new type has no use for, unless the same write changes it.
pub(super) fn drop_outdated(spec: &mut Value, old: &Value) {
    type Applies = fn(&Value) -> bool;
    let has_address: Applies = |spec| !spec.is("ExternalName");
    let is_balanced: Applies = |spec| spec.is("LoadBalancer");
    let dependent: [(&[&str], Applies); 7] = [
        (&["clusterIP", "clusterIPs"], has_address),
        (&["ipFamilies"], has_address),
        (&["ipFamilyPolicy"], has_address),
        (&["healthCheckNodePort"], Value::has_health_check),
        (&["allocateLoadBalancerNodePorts"], is_balanced),
        (&["loadBalancerClass"], is_balanced),
        (&["externalTrafficPolicy"], Value::is_reached_from_outside),
    ];
    for (fields, applies) in dependent {
        if applies(old) && !applies(spec) && fields.iter().all(|field| spec[field] == old[field]) {
            fields.iter().for_each(|field| spec.set(field, Value::Null));
        }
    }
    if old.may_have_node_ports() && !spec.may_have_node_ports() && node_ports(spec).is_subset(&node_ports(old)) {
        spec.items_mut("ports").iter_mut().for_each(|port| port.set("nodePort", Value::Null));
    }
}
