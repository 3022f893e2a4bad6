use std::collections::HashSet;

use coracle_schema::names;
use serde_json::{Value, json};

use super::{Part, Rules, Selectable, Write};
use crate::{
    object::{Json, Object},
    table::{AGE, Column, NAME, or_none},
    validation::{Field, Problems},
};

pub(super) fn defaults(node: &mut Value) {
    let spec = node.child("spec");
    // The singular field is the older, and wins.
    if !spec["podCIDR"].is_null() && spec["podCIDR"] != spec["podCIDRs"][0] {
        spec.set("podCIDRs", json!([spec["podCIDR"]]));
    }
    spec.set("podCIDR", spec["podCIDRs"].get(0).filter(|cidr| *cidr != "").cloned());
    let status = node.child("status");
    status.set_default("allocatable", status["capacity"].clone());
}

pub(super) struct Node;

impl Rules for Node {
    fn prepare(&self, node: &mut Value, _: &Write<'_>) {
        // They belong to a feature that was removed.
        node.set_at("spec.configSource", Value::Null);
        node.set_at("status.config", Value::Null);
    }

    fn validate(&self, node: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(node, |node| {
            validate_taints(node.get("metadata.taints").holding(node.at("spec.taints")));
            for list in [node.get("status.capacity"), node.get("status.allocatable")] {
                list.entries().for_each(|(name, amount)| list.get(name).holding(amount).amount_of(name));
            }
            if write.part == Part::Main {
                let swap =
                    node.get("metadata.nodeSwapStatus.capacity").holding(node.at("status.nodeInfo.swap.capacity"));
                swap.within(1..=i64::MAX, "must be greater than zero");
                validate_ranges(node.get("spec.podCIDRs"));
            }
            if let Some(old) = write.old {
                validate_update(node, &old["spec"]);
            }
        });
    }

    fn warn(&self, node: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        if write.part == Part::Main {
            if !node.at("spec.externalID").is_null() {
                warnings.push("spec.externalID: this field is deprecated, and is unused by Kubernetes".into());
            }
            Field::read(node, |node| node.get("spec.podCIDRs").each().for_each(|cidr| cidr.warn_of_cidr(warnings)));
        }
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Status", |node, _| status(node).into()),
                Column::text("Roles", |node, _| or_none(&roles(node))),
                AGE,
                Column::text("Version", |node, _| node.at("status.nodeInfo.kubeletVersion").text().into()),
                Column::text("Internal-IP", |node, _| address(node, "InternalIP")).wide(),
                Column::text("External-IP", |node, _| address(node, "ExternalIP")).wide(),
                Column::text("OS-Image", |node, _| info(node, "osImage")).wide(),
                Column::text("Kernel-Version", |node, _| info(node, "kernelVersion")).wide(),
                Column::text("Container-Runtime", |node, _| info(node, "containerRuntimeVersion")).wide(),
            ]
        }
    }

    fn selectable(&self) -> &'static [Selectable] {
        const { &[Selectable::new("spec.unschedulable").or("false")] }
    }
}

fn validate_taints(taints: Field<'_>) {
    let mut seen = HashSet::new();
    for taint in taints.each() {
        taint.get("key").format(names::qualified_name);
        taint.get("value").format(names::label_value);
        taint.get("effect").required_one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        if !seen.insert((&taint.value["key"], &taint.value["effect"])) {
            taint.duplicate();
        }
    }
}

fn validate_ranges(cidrs: Field<'_>) {
    let families: HashSet<_> = cidrs.each().filter_map(|cidr| cidr.cidr()).map(|cidr| cidr.addr().is_ipv4()).collect();
    if cidrs.len() > families.len().max(1) {
        cidrs.invalid("may specify no more than one CIDR for each IP family");
    }
}

fn validate_update(node: Field<'_>, old_spec: &Value) {
    let (spec, addresses, mut seen) = (node.get("spec"), node.get("status.addresses"), HashSet::new());
    addresses.each().filter(|address| !seen.insert(address.value)).for_each(|address| address.duplicate());
    for (field, name) in [("podCIDRs", "podCIDR"), ("providerID", "providerID")] {
        if !old_spec[field].is_null() && spec[field] != old_spec[field] {
            spec.get(field).forbidden(format_args!(r#"node updates may not change {name} except from "" to valid"#));
        }
    }
    if spec["externalID"] != old_spec["externalID"] {
        spec.get("externalID").forbidden("may not be updated");
    }
}

fn status(node: &Value) -> String {
    let ready = match node.condition("Ready") {
        Value::Null => "Unknown",
        condition if condition["status"] == "True" => "Ready",
        _ => "NotReady",
    };
    format!("{ready}{}", if node.at("spec.unschedulable") == true { ",SchedulingDisabled" } else { "" })
}

fn roles(node: &Value) -> String {
    let labels = &node.meta()["labels"];
    let prefixed = labels.entries().filter_map(|(key, _)| key.strip_prefix("node-role.kubernetes.io/"));
    let roles: std::collections::BTreeSet<_> = prefixed.chain([labels["kubernetes.io/role"].text()]).collect();
    roles.into_iter().filter(|role| !role.is_empty()).collect::<Vec<_>>().join(",")
}

fn address(node: &Value, kind: &str) -> Value {
    let found = node.at("status.addresses").items().iter().find(|address| address["type"] == kind);
    or_none(found.map_or("", |address| address["address"].text()))
}

fn info(node: &Value, field: &str) -> Value {
    Some(node["status"]["nodeInfo"][field].text()).filter(|text| !text.is_empty()).unwrap_or("<unknown>").into()
}
