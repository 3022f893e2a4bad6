//! Nobody grants what they do not hold, unless they may `escalate` or `bind`.

use std::collections::BTreeMap;

use http::StatusCode;
use serde_json::Value;

use super::{
    GROUP, Policy, quoted,
    rule::{Rule, uncovered},
};
use crate::{
    Server,
    admission::Attempt,
    auth::{Access, allows},
    error::{ApiError, Result},
    object::{Json, Object},
};

pub(in crate::auth) fn check_role(server: &Server, attempt: &Attempt<'_>, role: &Value) -> Result<()> {
    let (Attempt { resource, namespace, old, .. }, user) = (*attempt, attempt.request.user);
    // The path of a create has no name.
    let name = if old.is_some() { attempt.name } else { "" };
    let escalate =
        Access { verb: "escalate", group: GROUP, resource: &resource.plural, namespace, name, ..Access::default() };
    if allows(server, user, &escalate) || is_only_collected(role, old) {
        return Ok(());
    }
    let policy = Policy::of(server);
    require_held(&policy, attempt, &Rule::of(role).map_err(ApiError::bad_request)?)?;
    let gathers = |role: &Value| !role.at("aggregationRule.clusterRoleSelectors").items().is_empty();
    if (gathers(role) || old.is_some_and(gathers)) && require_held(&policy, attempt, &Rule::everything()).is_err() {
        return Err(attempt.forbidden("must have cluster-admin privileges to use the aggregationRule"));
    }
    Ok(())
}

pub(in crate::auth) fn check_binding(server: &Server, attempt: &Attempt<'_>, binding: &Value) -> Result<()> {
    let (namespace, user) = (attempt.namespace, attempt.request.user);
    if user.is_master() || is_only_collected(binding, attempt.old) {
        return Ok(());
    }
    let (kind, name) = (binding.at("roleRef.kind").text(), binding.at("roleRef.name").text());
    let resource = match kind {
        "ClusterRole" => "clusterroles",
        "Role" => "roles",
        _ => {
            let message = format_args!("unsupported role reference kind: {kind:?}");
            return Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "", message));
        }
    };
    if allows(server, user, &Access { verb: "bind", group: GROUP, resource, namespace, name, ..Access::default() }) {
        return Ok(());
    }
    let policy = Policy::of(server);
    let rules = policy.role(kind, namespace, name).ok_or_else(|| ApiError::not_found(attempt.resource, name))?;
    require_held(&policy, attempt, rules)
}

/// Whether an update changes no more than a garbage collector would.
fn is_only_collected(object: &Value, old: Option<&Value>) -> bool {
    let essence = |object: &Value| {
        let mut object = object.clone();
        for field in ["ownerReferences", "finalizers", "managedFields"] {
            object.meta_mut().unset(field);
        }
        object
    };
    old.is_some_and(|old| essence(old) == essence(object))
}

fn require_held(policy: &Policy, attempt: &Attempt<'_>, wanted: &[Rule]) -> Result<()> {
    let (namespace, user) = (attempt.namespace, attempt.request.user);
    let held: Vec<_> = policy.rules(user, namespace).collect();
    let Some(missing) = uncovered(wanted, &held) else {
        return Err(attempt.forbidden(
            "the role grants too many permissions to compare with the user's; split it, or allow the user to escalate or bind",
        ));
    };
    if missing.is_empty() {
        return Ok(());
    }
    let unresolved = policy.missing_roles(user, namespace).map(|roles| format!("; resolution errors: [{roles}]"));
    Err(attempt.forbidden(format_args!(
        "user {:?} (groups={}) is attempting to grant RBAC permissions not currently held:\n{}{}",
        user.name,
        quoted(&user.groups),
        describe(&missing),
        unresolved.unwrap_or_default()
    )))
}

/// One line for each thing, with its verbs.
fn describe(permissions: &[Access<'_>]) -> String {
    /// A long name would otherwise be repeated on every line.
    fn brief(text: &str) -> &str {
        &text[..text.floor_char_boundary(256)]
    }
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for permission in permissions {
        let [verb, group, resource, subresource, name, path] = {
            let Access { verb, group, resource, subresource, name, path, .. } = *permission;
            [verb, group, resource, subresource, name, path].map(brief)
        };
        let resource = Access { resource, subresource, ..Access::default() }.full_resource();
        let thing = match (path, name) {
            ("", "") => format!("APIGroups:[{group:?}], Resources:[{resource:?}]"),
            ("", _) => format!("APIGroups:[{group:?}], Resources:[{resource:?}], ResourceNames:[{name:?}]"),
            _ => format!("NonResourceURLs:[{path:?}]"),
        };
        lines.entry(thing).or_default().push(verb);
    }
    Vec::from_iter(lines.iter().map(|(thing, verbs)| format!("{{{thing}, Verbs:{}}}", quoted(verbs)))).join("\n")
}
