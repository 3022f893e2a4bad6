//! The rules of the kinds that say who may do what.

mod binding;
mod role;
pub(super) mod signer;
pub(super) mod signing_request;

use serde_json::Value;

use super::rbac;
use crate::{kinds::Rules, object::Json};

pub(crate) fn rules(group: &str, plural: &str) -> Option<Box<dyn Rules>> {
    Some(match (group, plural) {
        (rbac::GROUP, "roles") => Box::new(role::Role { namespaced: true }),
        (rbac::GROUP, "clusterroles") => Box::new(role::Role { namespaced: false }),
        (rbac::GROUP, "rolebindings") => Box::new(binding::Binding { namespaced: true }),
        (rbac::GROUP, "clusterrolebindings") => Box::new(binding::Binding { namespaced: false }),
        ("certificates.k8s.io", "certificatesigningrequests") => Box::new(signing_request::Request),
        _ => return None,
    })
}

/// The defaults of a type of the package `rbac.v1`.
pub(crate) fn defaults(type_name: &str, value: &mut Value) {
    let has_group =
        type_name == "RoleRef" || type_name == "Subject" && matches!(value["kind"].text(), "User" | "Group");
    if has_group && value["apiGroup"].text().is_empty() {
        value.set("apiGroup", rbac::GROUP);
    }
}
