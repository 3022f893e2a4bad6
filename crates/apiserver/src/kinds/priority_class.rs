use serde_json::{Value, json};

use super::{Rules, Write, cells, seed};
use crate::{
    Server,
    error::Result,
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::Problems,
};

const HIGHEST_FOR_USERS: i64 = 1_000_000_000;
/// Each has a name, a value and a description.
const SYSTEM: [(&str, i64, &str); 2] = [
    ("system-cluster-critical", 2_000_000_000, "For Pods that the cluster needs, on whichever Node."),
    ("system-node-critical", 2_000_001_000, "For Pods that their Node needs, and that must stay on it."),
];

pub(super) async fn create_system_classes(server: &Server) -> Result<()> {
    let creations = SYSTEM.map(|(name, value, description)| async move {
        let class = json!({
            "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name, "generation": 1},
            "value": value, "description": description, "preemptionPolicy": "PreemptLowerPriority",
        });
        seed::ensure(server, seed::key("priorityclasses.scheduling.k8s.io", name), &class, &[]).await
    });
    futures_util::future::try_join_all(creations).await.map(drop)
}

pub(super) struct PriorityClass;

impl Rules for PriorityClass {
    fn validate(&self, class: &Value, write: &Write<'_>, problems: &mut Problems) {
        if let Some(old) = write.old {
            if class["value"] != old["value"] {
                problems.forbidden("value", "may not be changed in an update.");
            }
            return problems.immutable("preemptionPolicy", class, old);
        }
        if class.name().starts_with("system-") {
            if let Some(fault) = system_fault(class) {
                let rule = "priority class names with 'system-' prefix are reserved for system use only";
                problems.forbidden("metadata.name", format_args!("{rule}. error: {fault}"));
            }
        } else if class["value"].int() > HIGHEST_FOR_USERS {
            let detail = format_args!("maximum allowed value of a user defined priority is {HIGHEST_FOR_USERS}");
            problems.forbidden("value", detail);
        }
        problems.of(class, |class| class.get("preemptionPolicy").required_one_of(&["PreemptLowerPriority", "Never"]));
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Value", |class, _| class["value"].clone()).typed("integer"),
                Column::text("Global-Default", |class, _| cells::flag(class, "globalDefault")).typed("boolean"),
                AGE,
                Column::text("PreemptionPolicy", |class, _| cells::text(class, "preemptionPolicy")),
            ]
        }
    }

    fn deletion_refusal(&self, name: &str) -> Option<&'static str> {
        let is_system = SYSTEM.iter().any(|(system, ..)| *system == name);
        is_system.then_some("this is a system priority class and cannot be deleted")
    }
}

fn system_fault(class: &Value) -> Option<String> {
    match SYSTEM.iter().find(|(name, ..)| *name == class.name()) {
        None => Some(format!("{} is not a known system priority class", class.name())),
        Some((name, value, _)) if class["value"] != *value => {
            Some(format!("value of {name} PriorityClass must be {value}"))
        }
        Some((name, ..)) => {
            (class["globalDefault"] == true).then(|| format!("globalDefault of {name} PriorityClass must be false"))
        }
    }
}
