//! A request as the record shows it, and the filter that selects such requests.

use http::Uri;

use crate::{catalog::Catalog, error::Qualified, http::route::Route};

/// The cluster's own controllers would use up faults and crowd the record.
const CONTROLLERS: &str = "system:kube-controller-manager";
/// The last two are for paths that are not resources, whose verb is their method.
const VERBS: [&str; 10] =
    ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "post", "put"];
const MAX_TEXT_BYTES: usize = 1024;

/// A request that the server received. Parts that it lacks are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Received {
    /// As in RBAC, such as `create` or `watch`.
    pub verb: String,
    /// Such as `pods`, `deployments.apps` or `deployments.apps/status`.
    pub resource: String,
    /// The namespace in its path.
    pub namespace: String,
    /// The object's name. For a create, that is the body's name, or else its `generateName`.
    pub name: String,
    /// Whom it was made as.
    pub user: String,
    /// Its path and query.
    pub path: String,
    /// The status of its reply, even of one that was lost. `None` until then, or if the client gave up.
    pub code: Option<u16>,
    /// The [id](super::Injected::id) of the last fault that it met.
    pub fault: Option<u64>,
}

impl Received {
    pub(super) fn new(uri: &Uri, route: &Route, user: &str) -> Self {
        let path = kept(uri.path_and_query().map_or("", |path| path.as_str()));
        let request = Self { user: kept(user), path, ..Self::default() };
        match route {
            Route::Document { method, .. } => Self { verb: kept(&method.as_str().to_lowercase()), ..request },
            Route::Resource(target) => {
                let resource = format!("{}/{}", Qualified(&target.plural, &target.group), target.subresource);
                Self {
                    verb: target.verb.name().into(),
                    resource: kept(resource.trim_end_matches('/')),
                    namespace: kept(&target.namespace),
                    name: kept(target.selected_name.as_deref().unwrap_or(&target.name)),
                    ..request
                }
            }
        }
    }
}

/// As much of a client's text as the record keeps.
pub(super) fn kept(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into()
}

/// Selects requests. Those of the cluster's own controllers are left out, unless [`Self::user`] names them:
/// `system:kube-controller-manager`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Requests {
    pub(crate) verb: Option<String>,
    pub(crate) resource: Option<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) user: Option<String>,
    pub(crate) path: Option<String>,
}

impl Requests {
    /// Every request, for the other methods to narrow.
    pub fn all() -> Self {
        Self::default()
    }

    /// A verb as in RBAC: `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub fn verb(self, verb: impl Into<String>) -> Self {
        Self { verb: Some(verb.into()), ..self }
    }

    /// A resource as `plural[.group][/subresource]`. Without a group it is that of any group. `pods` is not
    /// `pods/status`, and `pods/*` is both.
    pub fn resource(self, resource: impl Into<String>) -> Self {
        Self { resource: Some(resource.into()), ..self }
    }

    /// The namespace in the path, which a list or a watch across namespaces does not have.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// An object's [name](Received::name).
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The user, after any impersonation.
    pub fn user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// The start of the path, which also reaches what is not a resource, such as `/openapi`.
    pub fn path(self, prefix: impl Into<String>) -> Self {
        Self { path: Some(prefix.into()), ..self }
    }

    pub(super) fn matches(&self, request: &Received) -> bool {
        let is = |wanted: &Option<String>, actual: &str| wanted.as_deref().is_none_or(|wanted| wanted == actual);
        is(&self.verb, &request.verb)
            && is(&self.namespace, &request.namespace)
            && is(&self.name, &request.name)
            && self.user.as_ref().map_or(request.user != CONTROLLERS, |user| *user == request.user)
            && self.path.as_ref().is_none_or(|prefix| request.path.starts_with(prefix))
            && self.resource.as_ref().is_none_or(|wanted| {
                let ((wanted, wanted_part), (actual, part)) = (split(wanted), split(&request.resource));
                names(wanted, actual) && (wanted_part == part || wanted_part == "*")
            })
    }

    /// Fails if no request could ever match.
    pub(crate) fn check_spelling(&self) -> Result<(), String> {
        if let Some(path) = self.path.as_deref().filter(|path| path.starts_with(|first| first != '/')) {
            return Err(format!("the path {path:?} must start with a slash"));
        }
        match self.verb.as_deref().filter(|verb| !VERBS.contains(verb)) {
            Some(verb) => Err(format!("{verb:?} is not a verb; use one of {}", VERBS[..8].join(", "))),
            None => Ok(()),
        }
    }

    pub(super) fn check_resource(&self, catalog: &Catalog) -> Result<(), String> {
        let Some((wanted, part)) = self.resource.as_deref().map(split) else { return Ok(()) };
        let versions = catalog.groups.iter().flat_map(|group| &group.versions);
        let named: Vec<_> = versions
            .flat_map(|version| &version.resources)
            .filter(|served| names(wanted, &served.to_string()))
            .collect();
        if named.is_empty() {
            Err(format!("no resource is called {wanted:?} yet; use a plural, such as pods or deployments.apps"))
        } else if !matches!(part, "" | "*") && named.iter().all(|served| served.subresource(part).is_none()) {
            Err(format!("{wanted:?} has no subresource {part:?}"))
        } else {
            Ok(())
        }
    }
}

/// A resource and its subresource.
fn split(resource: &str) -> (&str, &str) {
    resource.split_once('/').unwrap_or((resource, ""))
}

fn names(wanted: &str, resource: &str) -> bool {
    wanted == resource || resource.split_once('.').is_some_and(|(plural, _)| wanted == plural)
}
