//! The `resize` subresource, which changes the CPU and memory of containers.

use serde_json::Value;

use super::{revert, validate_pod};
use crate::{
    kinds::workloads::{
        pod_spec::{
            REGULAR_LISTS, is_mirror, is_sidecar, refuse_whole,
            resources::{COMPUTE, amount, qos_class},
        },
        same,
    },
    object::Json,
    validation::Field,
};

const AMOUNTS: [&str; 2] = ["requests", "limits"];

pub(super) fn prepare(pod: &mut Value, old: &Value) {
    let mut asked = revert(pod, old);
    for list in REGULAR_LISTS {
        let names =
            |spec: &Value| spec[list].items().iter().map(|container| container["name"].clone()).collect::<Value>();
        if names(&asked) != names(&old["spec"]) {
            // Left for validation to refuse.
            pod.child("spec").set(list, asked.unset(list));
            continue;
        }
        for (container, wanted) in pod.child("spec").items_mut(list).iter_mut().zip(asked[list].items()) {
            container.copy_from(wanted, "resources");
            container.copy_from(wanted, "resizePolicy");
        }
    }
}

pub(super) fn validate(pod: Field<'_>, old: &Value) {
    let spec = pod.get("spec");
    if AMOUNTS.iter().any(|list| !spec["resources"][list].is_null()) {
        return refuse_whole(pod, "pods with pod-level resources cannot be resized");
    } else if is_mirror(old) {
        return refuse_whole(pod, "static pods cannot be resized");
    } else if spec.at("os.name") == "windows" {
        return refuse_whole(pod, "windows pods cannot be resized");
    }
    validate_pod(pod);
    let class = old.at("status.qosClass");
    if class != qos_class(&pod) {
        spec.holding(class).invalid("Pod QOS Class may not change as a result of resizing");
    }
    let running =
        old.at("status.containerStatuses").items().iter().find(|status| status.at("state.running").is_object());
    if running.is_some_and(|status| status["resources"].is_null()) {
        spec.forbidden("Pod running on node without support for resize");
    }
    if REGULAR_LISTS.map(|list| keeps_order(spec, list, old["spec"][list].items())).contains(&false) {
        return;
    }
    for list in REGULAR_LISTS {
        for (container, old) in spec.get(list).each().zip(old["spec"][list].items()) {
            if list == "containers" || is_sidecar(old) {
                let whose = if list == "containers" { "" } else { " for sidecar containers" };
                refuse_removals(container.get("resources"), &old["resources"]);
                if !keeps_other_resources(&container["resources"], &old["resources"])
                    || container["resizePolicy"] != old["resizePolicy"]
                {
                    spec.forbidden(format_args!("only cpu and memory resources{whose} are mutable"));
                }
            } else if !same(&container, old) {
                spec.forbidden("resources for non-sidecar init containers are immutable");
            }
        }
    }
}

fn keeps_order(spec: Field<'_>, list: &str, old: &[Value]) -> bool {
    let containers = spec.get(list);
    if containers.len() != old.len() {
        containers.forbidden(format_args!("{list} may not be added or removed on resize"));
        return false;
    }
    let moved = containers.each().zip(old).filter(|(container, old)| container["name"] != old["name"]);
    let refuse = |(container, _): &(Field<'_>, _)| {
        container.get("name").forbidden(format_args!("{list} may not be renamed or reordered on resize"));
    };
    moved.inspect(refuse).count() == 0
}

fn refuse_removals(resources: Field<'_>, old: &Value) {
    for list in AMOUNTS.into_iter().filter(|list| old[list].entries().any(|(name, _)| resources[list][name].is_null()))
    {
        resources.get(list).forbidden(format_args!("resource {list} cannot be removed"));
    }
}

/// Kubernetes looks only at the lists that the container had, and cannot resize one that has claims.
fn keeps_other_resources(resources: &Value, old: &Value) -> bool {
    let others = |amounts: &Value| {
        let others = amounts.entries().filter(|(name, _)| !COMPUTE.contains(&name.as_str()));
        others.map(|(name, value)| (name.clone(), amount(value))).collect::<Vec<_>>()
    };
    old["claims"].is_null()
        && AMOUNTS.iter().all(|list| old[list].is_null() || others(&resources[list]) == others(&old[list]))
}
