use serde_json::Value;

use super::{Rules, Selectable};
use crate::{
    object::{Json, Object},
    table::{AGE, Column, NAME, or_none},
};

pub(super) struct Node;

impl Rules for Node {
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
