//! Who is asking, and whether they may. Only the group `system:masters` may do anything.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use coracle_pki::Subject;
use coracle_transport::Peer;
use http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use serde_json::Value;

use crate::{
    Server,
    actions::Action,
    admission::Attempt,
    error::{ApiError, Result},
    http::route::Route,
    kinds::Rules,
};

const MASTERS: &str = "system:masters";
const IMPERSONATE_USER: &str = "impersonate-user";
const IMPERSONATE_GROUP: &str = "impersonate-group";

/// How callers prove who they are.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Authentication {}

#[derive(Default)]
pub(crate) struct State {}

/// Whom a request is made as, after any impersonation.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub(crate) struct User {
    #[serde(rename = "username")]
    pub(crate) name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) uid: String,
    pub(crate) groups: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) extra: BTreeMap<String, Vec<String>>,
}

impl User {
    /// The server, when it writes for itself.
    pub(crate) fn server() -> &'static Self {
        static SERVER: LazyLock<User> =
            LazyLock::new(|| User { name: "system:apiserver".into(), groups: vec![MASTERS.into()], ..User::default() });
        &SERVER
    }
}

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
}

pub(crate) fn allows(_server: &Server, user: &User, _access: &Access<'_>) -> bool {
    user.groups.iter().any(|group| group == MASTERS)
}

/// Refuses a write that the user may make, but not with this content, such as a role that grants more than they have.
pub(crate) fn check_write(_server: &Server, _attempt: &Attempt<'_>, _object: &Value) -> Result<()> {
    Ok(())
}

pub(crate) async fn start(_server: &Arc<Server>) -> Result<()> {
    Ok(())
}

pub(crate) fn rules(_group: &str, _plural: &str) -> Option<Box<dyn Rules>> {
    None
}

pub(crate) fn action(_group: &str, _plural: &str, _subresource: &str) -> Option<Action> {
    None
}

/// Who is at the other end of a connection.
#[derive(Clone, Debug)]
pub struct Caller(Proof);

#[derive(Clone, Debug)]
enum Proof {
    None,
    Bad,
    User { name: String, groups: Vec<String> },
}

impl Caller {
    /// A member of `system:masters`, for code in the same process.
    pub fn administrator(name: &str) -> Self {
        Self(Proof::User { name: name.into(), groups: vec![MASTERS.into()] })
    }
}

impl From<Peer> for Caller {
    fn from(peer: Peer) -> Self {
        Self(match peer {
            Peer::Anonymous => Proof::None,
            Peer::Untrusted => Proof::Bad,
            Peer::Trusted(certificate) => Subject::of(&certificate)
                .map_or(Proof::Bad, |subject| Proof::User { name: subject.user, groups: subject.groups }),
        })
    }
}

/// A route that its caller may take. Only [`authorize`] makes one.
pub(crate) struct Permitted(User, Route);

impl Permitted {
    pub(crate) fn into_parts(self) -> (User, Route) {
        (self.0, self.1)
    }
}

pub(crate) fn authorize(caller: &Caller, headers: &HeaderMap, route: Route) -> Result<Permitted> {
    let (user, master) = match &caller.0 {
        Proof::User { name, groups } => (name.as_str(), groups.iter().any(|group| group == MASTERS)),
        Proof::None if !headers.contains_key(AUTHORIZATION) => ("system:anonymous", false),
        Proof::None | Proof::Bad => {
            return Err(ApiError::new(StatusCode::UNAUTHORIZED, "Unauthorized", "Unauthorized"));
        }
    };
    match headers.get(IMPERSONATE_USER) {
        _ if !master => Err(denied(user, &route)),
        None if headers.contains_key(IMPERSONATE_GROUP) => {
            Err(ApiError::bad_request("requested a group without impersonating a user"))
        }
        Some(other) if !headers.get_all(IMPERSONATE_GROUP).iter().any(|group| group == MASTERS) => {
            Err(denied(&String::from_utf8_lossy(other.as_bytes()), &route))
        }
        _ => Ok(Permitted(
            User { name: user.into(), groups: vec![MASTERS.into(), "system:authenticated".into()], ..User::default() },
            route,
        )),
    }
}

fn denied(user: &str, route: &Route) -> ApiError {
    match route {
        Route::Document { method, path } => {
            let verb = method.as_str().to_lowercase();
            ApiError::forbidden("", "", "", format_args!("User {user:?} cannot {verb} path {path:?}"))
        }
        Route::Resource(target) => {
            let (verb, group) = (target.verb.name(), &target.group);
            let resource = [&*target.plural, &*target.subresource].join("/");
            let resource = resource.trim_end_matches('/');
            let scope = match &*target.namespace {
                "" => "at the cluster scope".into(),
                namespace => format!("in the namespace {namespace:?}"),
            };
            let cause =
                format_args!("User {user:?} cannot {verb} resource {resource:?} in API group {group:?} {scope}");
            ApiError::forbidden(group, &target.plural, &target.name, cause)
        }
    }
}
