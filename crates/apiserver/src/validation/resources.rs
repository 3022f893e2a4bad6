//! The names and amounts of resources, such as `cpu` and `example.com/gpu`.

use coracle_schema::names;

use super::Field;
use crate::object::Json;

const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
const COUNTS: [&str; 9] = [
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
];

pub(crate) fn is_native(name: &str) -> bool {
    !name.contains('/') || name.contains("kubernetes.io/")
}

fn is_extended(name: &str) -> bool {
    !is_native(name) && !name.starts_with("requests.") && names::qualified_name(&format!("requests.{name}")).is_empty()
}

/// Whether a request may be below its limit.
pub(crate) fn can_be_overcommitted(name: &str) -> bool {
    is_native(name) && !name.starts_with("hugepages-")
}

fn is_standard_for_containers(name: &str) -> bool {
    COMPUTE.contains(&name) || name.starts_with("hugepages-")
}

pub(crate) fn is_standard_for_quota(name: &str) -> bool {
    is_standard_for_containers(name.strip_prefix("requests.").unwrap_or(name))
        || name.strip_prefix("limits.").is_some_and(|name| COMPUTE.contains(&name))
        || name == "requests.storage"
        || COUNTS.contains(&name)
}

pub(crate) fn any_name(name: &str) -> Vec<String> {
    let mut complaints = names::qualified_name(name);
    if complaints.is_empty() && !name.contains('/') && name != "storage" && !is_standard_for_quota(name) {
        complaints.push("must be a standard resource type or fully qualified".into());
    }
    complaints
}

pub(crate) fn container_name(name: &str) -> Vec<String> {
    let mut complaints = any_name(name);
    if !name.contains('/') && !is_standard_for_containers(name) {
        complaints.push("must be a standard resource for containers".into());
    } else if !is_native(name) && !is_extended(name) {
        complaints.push("doesn't follow extended resource name standard".into());
    }
    complaints
}

pub(crate) fn quota_name(name: &str) -> Vec<String> {
    let mut complaints = any_name(name);
    if !name.contains('/') && !is_standard_for_quota(name) {
        complaints.push("must be a standard resource for quota".into());
    }
    complaints
}

impl Field<'_> {
    /// An amount of the resource `name`.
    pub(crate) fn amount_of(&self, name: &str) {
        self.non_negative();
        if (COUNTS.contains(&name) || is_extended(name)) && self.is_fractional() {
            self.invalid("must be an integer");
        }
    }

    pub(crate) fn is_fractional(&self) -> bool {
        // No other spelling has a part below one.
        self.text().contains(['.', '-', 'm', 'u', 'n'])
            && self.quantity().is_some_and(|amount| amount.rounded_up(0) != amount)
    }
}
