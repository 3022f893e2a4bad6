//! AlwaysPullImages and DenyServiceExternalIPs, which are off unless asked for.

use serde_json::Value;

use super::{Admitting, Verdict, containers};
use crate::object::Json;

fn has_new_image(admitting: &Admitting<'_>, pod: &Value) -> bool {
    let is_known = |image: &Value| {
        admitting.attempt.old.is_some_and(|old| containers(&old["spec"]).any(|other| other["image"] == *image))
    };
    admitting.is_whole() && !containers(&pod["spec"]).all(|container| is_known(&container["image"]))
}

pub(super) fn always_pull(admitting: &Admitting<'_>, pod: &mut Value) -> Verdict {
    if has_new_image(admitting, pod) {
        for list in ["initContainers", "containers", "ephemeralContainers"] {
            pod.child("spec")
                .items_mut(list)
                .iter_mut()
                .for_each(|container| container.set("imagePullPolicy", "Always"));
        }
    }
    Ok(())
}

pub(super) fn check_pulls(admitting: &Admitting<'_>, pod: &Value) -> Verdict {
    let lax = containers(&pod["spec"])
        .find(|container| container["imagePullPolicy"] != "Always")
        .filter(|_| has_new_image(admitting, pod));
    lax.map_or(Ok(()), |container| {
        Err(format!(r#"the imagePullPolicy of the container {} must be "Always""#, container["name"]))
    })
}

pub(super) fn deny_external_addresses(admitting: &Admitting<'_>, service: &Value) -> Verdict {
    let before = admitting.attempt.old.map(|old| old.at("spec.externalIPs").items()).unwrap_or_default();
    let is_new = service.at("spec.externalIPs").items().iter().any(|address| !before.contains(address));
    if is_new { Err("Use of external IPs is denied by admission control".into()) } else { Ok(()) }
}
