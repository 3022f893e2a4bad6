//! Questions about access, as in `authorizer.group('apps').resource('deployments').check('create').allowed()`.

use std::rc::Rc;

use super::{
    Arguments,
    Cost::{Authorization, Flat, Scan},
    Function, method,
};
use crate::{
    cel::{
        Error,
        budget::Result,
        types::Simple::{self, Authorizer, GroupCheck, PathCheck, ResourceCheck},
        value::Val,
    },
    names,
};

/// What an expression asks of the authorizer. Parts that do not apply are empty.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AccessCheck {
    /// The namespace and name of the service account that it is about, if it is not about the requester.
    pub service_account: Option<(String, String)>,
    /// Such as `create`.
    pub verb: String,
    /// For a request that is not about a resource.
    pub path: String,
    /// The API group.
    pub group: String,
    /// The plural name.
    pub resource: String,
    /// Such as `status`.
    pub subresource: String,
    /// Empty for the whole cluster.
    pub namespace: String,
    /// Empty for all objects.
    pub name: String,
}

const NARROW: &str = "resourcecheck, string -> resourcecheck";

pub(super) const FUNCTIONS: &[Function] = &[
    method("serviceAccount", "authorizer, string, string -> authorizer", Scan, |call| {
        let (namespace, name) = (call.text(1)?, call.text(2)?);
        if !names::dns_subdomain(name).is_empty() {
            return Err(Error::new("Invalid service account name"));
        } else if !names::dns_label(namespace).is_empty() {
            return Err(Error::new("Invalid service account namespace"));
        }
        let service_account = Some((namespace.into(), name.into()));
        Ok(Val::Access(Authorizer, Rc::new(AccessCheck { service_account, ..AccessCheck::default() })))
    }),
    method("path", "authorizer, string -> pathcheck", Scan, |call| {
        required(call, "path").and_then(|()| with(call, PathCheck, |check| &mut check.path))
    }),
    method("group", "authorizer, string -> groupcheck", Scan, |call| with(call, GroupCheck, |check| &mut check.group)),
    method("resource", "groupcheck, string -> resourcecheck", Scan, |call| {
        required(call, "resource").and_then(|()| with(call, ResourceCheck, |check| &mut check.resource))
    }),
    method("subresource", NARROW, Scan, |call| with(call, ResourceCheck, |check| &mut check.subresource)),
    method("namespace", NARROW, Scan, |call| with(call, ResourceCheck, |check| &mut check.namespace)),
    method("name", NARROW, Scan, |call| with(call, ResourceCheck, |check| &mut check.name)),
    // No role can depend on a selector, so neither changes an answer.
    method("fieldSelector", NARROW, Flat, |call| call.any(0).cloned()),
    method("labelSelector", NARROW, Flat, |call| call.any(0).cloned()),
    method("check", "pathcheck|resourcecheck, string -> decision", Authorization, |call| {
        let check = AccessCheck { verb: call.text(1)?.into(), ..AccessCheck::clone(call.access(0)?) };
        let (allowed, reason) = call.bindings.decide(&check);
        Ok(Val::Decision(allowed, reason.into()))
    }),
    method("allowed", "decision -> bool", Flat, |call| Ok(call.decision(0)?.0.into())),
    method("reason", "decision -> string", Flat, |call| Ok(Val::text(call.decision(0)?.1))),
    // The authorizer cannot fail.
    method("error", "decision -> string", Flat, |_| Ok(Val::text(""))),
    method("errored", "decision -> bool", Flat, |_| Ok(false.into())),
];

fn required(call: &Arguments<'_, '_>, part: &str) -> Result<()> {
    if call.text(1)?.trim().is_empty() { Err(Error::new(format_args!("{part} must not be empty"))) } else { Ok(()) }
}

/// The next step, which has the argument as its `part`.
fn with<'a>(call: &mut Arguments<'_, 'a>, step: Simple, part: fn(&mut AccessCheck) -> &mut String) -> Result<Val<'a>> {
    let mut check = AccessCheck::clone(call.access(0)?);
    let copied = [&check.path, &check.group, &check.resource, &check.subresource, &check.namespace, &check.name];
    call.budget.spend(copied.map(String::len).iter().sum())?;
    *part(&mut check) = call.text(1)?.into();
    Ok(Val::Access(step, Rc::new(check)))
}
