//! The annotations of a Pod that mean something to the server.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{ALL_LISTS, each_container, files::descending_path, scheduling};
use crate::{object::Json, validation::Field};

pub(crate) const MIRROR: &str = "kubernetes.io/config.mirror";
pub(crate) const APP_ARMOR: &str = "container.apparmor.security.beta.kubernetes.io/";
pub(super) const POD_SECCOMP: &str = "seccomp.security.alpha.kubernetes.io/pod";
pub(super) const CONTAINER_SECCOMP: &str = "container.seccomp.security.alpha.kubernetes.io/";
const TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/tolerations";
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

pub(crate) fn validate_annotations(annotations: Field<'_>, spec: &Value) {
    let mut containers = None;
    for (key, annotation) in annotations.each_entry() {
        let text = annotation.text();
        if key == MIRROR && spec["nodeName"].is_null() {
            annotation.invalid("must set spec.nodeName if mirror pod annotation is set");
        } else if key == TOLERATIONS && !text.is_empty() {
            match serde_json::from_str::<Option<Vec<Value>>>(text) {
                Ok(tolerations) => scheduling::validate_tolerations(annotations.get(key).holding(&json!(tolerations))),
                Err(cause) => annotations.holding(&key.into()).invalid(cause),
            }
        } else if key == DELETION_COST && !is_plain_integer(text) {
            annotation.invalid("must be a 32bit integer");
        } else if key == POD_SECCOMP || key.starts_with(CONTAINER_SECCOMP) {
            let annotation = annotations.get(key).holding(annotation.value);
            match text.strip_prefix("localhost/") {
                Some(path) => annotation.format_of(path, descending_path),
                None if seccomp_profile(text).is_none() => annotation.invalid("must be a valid seccomp profile"),
                None => {}
            }
        } else if let Some(name) = key.strip_prefix(APP_ARMOR) {
            let containers: &HashSet<_> = containers.get_or_insert_with(|| {
                ALL_LISTS.iter().flat_map(|list| spec[list].items()).map(|container| container["name"].text()).collect()
            });
            if !containers.contains(name) {
                annotation.holding(&name.into()).invalid("container not found");
            }
            if !text.is_empty() && app_armor_profile(text).is_none() {
                annotation.invalid(format_args!("invalid AppArmor profile name: {}", annotation.value));
            }
        }
    }
}

fn is_plain_integer(text: &str) -> bool {
    text.parse::<i32>().is_ok() && (text == "0" || !text.starts_with(['+', '0']))
}

/// The field that says the same as an annotation.
pub(crate) fn app_armor_profile(annotation: &str) -> Option<Value> {
    match annotation {
        "unconfined" => Some(json!({"type": "Unconfined"})),
        "runtime/default" => Some(json!({"type": "RuntimeDefault"})),
        _ => {
            // Cut where it is already too long for a path, since every container may ask for a copy.
            let profile = format!("{:.4096}", annotation.strip_prefix("localhost/")?);
            Some(json!({"type": "Localhost", "localhostProfile": profile}))
        }
    }
}

fn seccomp_profile(annotation: &str) -> Option<Value> {
    app_armor_profile(if annotation == "docker/default" { "runtime/default" } else { annotation })
}

/// Where both an annotation and a field name a profile, they must name the same one.
pub(crate) fn validate_profiles_agree(annotations: &Value, spec: Field<'_>) {
    if !has_profiles(annotations) {
        return;
    }
    let check = |field: Field<'_>, annotation: &Value, module: &str, read: fn(&str) -> Option<Value>| {
        let Some(annotation) = annotation.as_str() else { return };
        let named = read(annotation).unwrap_or_default();
        match field["type"].text() {
            "Unconfined" | "RuntimeDefault" | "Localhost" if named["type"] != field["type"] => {
                field.get("type").forbidden(format_args!("{module} type in annotation and field must match"));
            }
            "Localhost" if named != *field => {
                let profile = field.get("localhostProfile");
                profile.forbidden(format_args!("{module} profile in annotation and field must match"));
            }
            _ => {}
        }
    };
    check(spec.get("securityContext.seccompProfile"), &annotations[POD_SECCOMP], "seccomp", seccomp_profile);
    each_container(spec, |container| {
        let annotation = |prefix: &str| &annotations[format!("{prefix}{}", container["name"].text())];
        let seccomp = container.get("securityContext.seccompProfile");
        check(seccomp, annotation(CONTAINER_SECCOMP), "seccomp", seccomp_profile);
        if spec.at("os.name") != "windows" {
            let own = container.get("securityContext.appArmorProfile");
            let effective = own.if_set().unwrap_or(own.holding(spec.at("securityContext.appArmorProfile")));
            check(effective, annotation(APP_ARMOR), "apparmor", app_armor_profile);
        }
    });
}

/// Whether any annotation names a seccomp or AppArmor profile. Few do, and looking for each container's is slow.
pub(crate) fn has_profiles(annotations: &Value) -> bool {
    let prefixes = [POD_SECCOMP, CONTAINER_SECCOMP, APP_ARMOR];
    annotations.entries().any(|(key, _)| prefixes.iter().any(|prefix| key.starts_with(prefix)))
}
