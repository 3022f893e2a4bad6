//! Role-based access control. Nothing is allowed but what a binding grants.

pub(super) mod defaults;
pub(super) mod escalation;
mod policy;
mod rule;

pub(super) use policy::Policy;
pub(super) use rule::Rule;

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";
pub(super) const ROLES: &str = "roles.rbac.authorization.k8s.io";
pub(super) const CLUSTER_ROLES: &str = "clusterroles.rbac.authorization.k8s.io";
pub(super) const BINDINGS: &str = "rolebindings.rbac.authorization.k8s.io";
pub(super) const CLUSTER_BINDINGS: &str = "clusterrolebindings.rbac.authorization.k8s.io";

/// A list as Go quotes it: `["get" "list"]`.
pub(super) fn quoted(list: &[impl AsRef<str>]) -> String {
    format!("[{}]", list.iter().map(|item| format!("{:?}", item.as_ref())).collect::<Vec<_>>().join(" "))
}
