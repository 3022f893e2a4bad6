//! Who is asking, and whether they may. Only the group `system:masters` may do anything.

use coracle_pki::Subject;
use coracle_transport::Peer;
use http::{HeaderMap, StatusCode, header::AUTHORIZATION};

use crate::{
    error::{ApiError, Result},
    http::route::Route,
};

const MASTERS: &str = "system:masters";
const IMPERSONATE_USER: &str = "impersonate-user";
const IMPERSONATE_GROUP: &str = "impersonate-group";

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
pub(crate) struct Permitted(Route);

impl Permitted {
    pub(crate) fn into_route(self) -> Route {
        self.0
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
        _ => Ok(Permitted(route)),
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
