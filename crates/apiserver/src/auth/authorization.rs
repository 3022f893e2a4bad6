//! Whether a user may. Members of `system:masters` may do anything, and others what the mode grants them.

use std::sync::Arc;

use http::HeaderMap;

use super::{Caller, User, authentication::authenticate, impersonation, node, rbac::Policy};
use crate::{
    Server,
    error::{ApiError, Result},
    http::route::{Route, Target},
};

/// What users outside `system:masters` may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Authorization {
    /// What their roles grant.
    Rbac,
    /// Anything. That includes anonymous callers, unless [`Authentication`](super::Authentication) refuses them.
    AlwaysAllow,
    /// Nothing.
    AlwaysDeny,
    /// What their roles grant and, for a node, what a kubelet needs in order to run its own Pods.
    ///
    /// A node is a user `system:node:NAME` in the group `system:nodes`. It may write to any Node or Pod unless the
    /// admission plugin `NodeRestriction` runs, as it does by default.
    #[default]
    NodeAndRbac,
    /// For a node, what a kubelet needs. Roles grant nothing.
    Node,
}

impl Authorization {
    pub(super) fn heeds_nodes(self) -> bool {
        matches!(self, Self::Node | Self::NodeAndRbac)
    }

    pub(super) fn heeds_roles(self) -> bool {
        matches!(self, Self::Rbac | Self::NodeAndRbac)
    }
}

/// What [`Authorization::AlwaysDeny`] gives as its reason.
const ALL_FORBIDDEN: &str = "Everything is forbidden.";

/// Something that a user may or may not do. Parts that do not apply are empty.
#[derive(Clone, Copy, Default)]
pub(crate) struct Access<'a> {
    pub(crate) verb: &'a str,
    pub(crate) group: &'a str,
    pub(crate) resource: &'a str,
    pub(crate) subresource: &'a str,
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
    /// For a request that is not about a resource.
    pub(crate) path: &'a str,
    /// What a field selector requires `spec.nodeName` to equal.
    pub(crate) selected_nodes: &'a [String],
}

impl Access<'_> {
    /// Such as `pods/log`.
    pub(super) fn full_resource(&self) -> String {
        match self.subresource {
            "" => self.resource.into(),
            subresource => format!("{}/{subresource}", self.resource),
        }
    }
}

pub(crate) fn allows(server: &Server, user: &User, access: &Access<'_>) -> bool {
    let mode = server.options.authorization;
    user.is_master()
        || mode == Authorization::AlwaysAllow
        || mode.heeds_nodes() && node::judge(server, user, access) == Some(Ok(()))
        || mode.heeds_roles() && Policy::of(server).grant(user, access).is_some()
}

pub(crate) struct Decision {
    pub(crate) allowed: bool,
    /// The binding that allows it, or what each authorizer has against it, a line each. It may be empty.
    pub(crate) reason: String,
}

/// As [`allows`], with the reason.
pub(crate) fn decide(server: &Server, user: &User, access: &Access<'_>) -> Decision {
    let mode = server.options.authorization;
    if user.is_master() || mode == Authorization::AlwaysAllow {
        return Decision { allowed: true, reason: String::new() };
    }
    if mode == Authorization::AlwaysDeny {
        return Decision { allowed: false, reason: ALL_FORBIDDEN.into() };
    }
    let mut reasons = Vec::new();
    match mode.heeds_nodes().then(|| node::judge(server, user, access)).flatten() {
        Some(Ok(())) => return Decision { allowed: true, reason: String::new() },
        Some(Err(reason)) if !reason.is_empty() => reasons.push(reason),
        _ => {}
    }
    if mode.heeds_roles() {
        let policy = Policy::of(server);
        if let Some(grant) = policy.grant(user, access) {
            return Decision { allowed: true, reason: format!("RBAC: allowed by {grant}") };
        }
        reasons.extend(policy.missing_roles(user, access.namespace).map(|missing| format!("RBAC: {missing}")));
    }
    Decision { allowed: false, reason: reasons.join("\n") }
}

/// As [`allows`], with the refusal that Kubernetes gives.
pub(super) fn require(server: &Server, user: &User, access: &Access<'_>) -> Result<()> {
    if allows(server, user, access) {
        return Ok(());
    }
    let Access { verb, group, namespace, path, .. } = access;
    let what = match (access.full_resource(), *namespace) {
        _ if !path.is_empty() => format!("path {path:?}"),
        (resource, "") => format!("resource {resource:?} in API group {group:?} at the cluster scope"),
        (resource, _) => format!("resource {resource:?} in API group {group:?} in the namespace {namespace:?}"),
    };
    // A browser may be shown it.
    let cause = format!("User {:?} cannot {verb} {what}", user.name);
    let mut cause = cause.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let Decision { reason, .. } = decide(server, user, access);
    if !reason.is_empty() {
        cause = format!("{cause}: {reason}");
    }
    Err(ApiError::forbidden(group, access.resource, access.name, cause))
}

/// A route that its caller may take. Only [`authorize`] makes one.
pub(crate) struct Permitted(Arc<User>, Route);

impl Permitted {
    pub(crate) fn into_parts(self) -> (Arc<User>, Route) {
        (self.0, self.1)
    }
}

/// Whom a request is made as, after any impersonation.
pub(crate) fn identify(server: &Server, caller: &Caller, headers: &HeaderMap) -> Result<Arc<User>> {
    impersonation::apply(server, authenticate(server, caller, headers)?, headers)
}

pub(crate) fn authorize(server: &Server, user: Arc<User>, route: Route) -> Result<Permitted> {
    match &route {
        Route::Document { method, path } => {
            require(server, &user, &Access { verb: &method.as_str().to_lowercase(), path, ..Access::default() })?;
        }
        Route::Resource(target) => require(server, &user, &access_to(target))?,
    }
    Ok(Permitted(user, route))
}

/// Whether [`identify`] and [`authorize`] would let a request in, as the store is now.
pub(crate) fn would_permit(server: &Server, caller: &Caller, headers: &HeaderMap, target: &Target) -> bool {
    identify(server, caller, headers).is_ok_and(|user| allows(server, &user, &access_to(target)))
}

pub(crate) fn access_to(target: &Target) -> Access<'_> {
    // A namespace counts as being in itself.
    let is_namespace = target.group.is_empty() && target.plural == "namespaces" && target.namespace.is_empty();
    Access {
        verb: target.verb.name(),
        group: &target.group,
        resource: &target.plural,
        subresource: target.subresource.split('/').next().unwrap_or_default(),
        namespace: if is_namespace { &target.name } else { &target.namespace },
        name: target.selected_name.as_deref().unwrap_or(&target.name),
        path: "",
        selected_nodes: &target.selected_nodes,
    }
}
