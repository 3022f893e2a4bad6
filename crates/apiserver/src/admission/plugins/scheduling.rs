//! TaintNodesByCondition and DefaultTolerationSeconds: what keeps Pods off a Node that is not ready.

use serde_json::{Value, json};

use super::{Admitting, Verdict, push};
use crate::object::Json;

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

pub(super) fn taint_node(admitting: &Admitting<'_>, node: &mut Value) -> Verdict {
    let is_tainted =
        node.at("spec.taints").items().iter().any(|taint| taint["key"] == NOT_READY && taint["effect"] == "NoSchedule");
    if admitting.is_create() && !is_tainted {
        push(node.child("spec"), "taints", json!({"key": NOT_READY, "effect": "NoSchedule"}));
    }
    Ok(())
}

pub(super) fn tolerate_outages(admitting: &Admitting<'_>, pod: &mut Value) -> Verdict {
    for key in [NOT_READY, UNREACHABLE] {
        let covers = |toleration: &Value| {
            ["", key].contains(&toleration["key"].text()) && ["", "NoExecute"].contains(&toleration["effect"].text())
        };
        if admitting.is_whole() && !pod.at("spec.tolerations").items().iter().any(covers) {
            let toleration = json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
            push(pod.child("spec"), "tolerations", toleration);
        }
    }
    Ok(())
}
