//! Acting as someone else.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use http::{HeaderMap, HeaderValue};
use percent_encoding::percent_decode_str;

use super::{Access, User, authorization::require, identity_reviews::GROUP, user::split_account_name};
use crate::{
    Server,
    error::{ApiError, Result},
};

/// The user that the headers ask for, if `caller` may take on each part of that identity.
pub(super) fn apply(server: &Server, caller: Arc<User>, headers: &HeaderMap) -> Result<Arc<User>> {
    let first = |name| headers.get(name).map(text).unwrap_or_default();
    let (name, uid) = (first("impersonate-user"), first("impersonate-uid"));
    let groups: Vec<String> = headers.get_all("impersonate-group").iter().map(|group| text(group).into()).collect();
    let mut extra = BTreeMap::<String, Vec<String>>::new();
    for (header, value) in headers {
        if let Some(key) = header.as_str().strip_prefix("impersonate-extra-") {
            extra.entry(percent_decode_str(key).decode_utf8_lossy().into()).or_default().push(text(value).into());
        }
    }
    if name.is_empty() {
        if groups.is_empty() && uid.is_empty() && extra.is_empty() {
            return Ok(caller);
        }
        return Err(ApiError::internal("requested a group, a UID or an extra field without impersonating a user"));
    }

    let may_be = |part: Access<'_>| require(server, &caller, &Access { verb: "impersonate", ..part });
    let (account, none) = (split_account_name(&name), Access::default());
    may_be(match account {
        Some((namespace, name)) => Access { resource: "serviceaccounts", namespace, name, ..none },
        None => Access { resource: "users", name: &name, ..none },
    })?;
    for name in &groups {
        may_be(Access { resource: "groups", name, ..none })?;
    }
    for (subresource, values) in &extra {
        for name in values {
            may_be(Access { group: GROUP, resource: "userextras", subresource, name, ..none })?;
        }
    }
    if !uid.is_empty() {
        may_be(Access { group: GROUP, resource: "uids", name: &uid, ..none })?;
    }
    let user = match account {
        Some((namespace, name)) if groups.is_empty() => User::service_account(namespace, name),
        _ => User::new(&name, groups),
    };
    Ok(User { uid: uid.into(), extra, ..user }.into())
}

fn text(value: &HeaderValue) -> Cow<'_, str> {
    String::from_utf8_lossy(value.as_bytes())
}
