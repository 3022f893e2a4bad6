//! What a request's method and path ask for.

use coracle_schema::{names, selector::FieldSelector};
use http::Method;
use percent_encoding::percent_decode_str;

use super::query::Query;

pub(crate) const NODE_FIELD: &str = "spec.nodeName";

pub(crate) enum Route {
    /// Discovery, health and whatever else is not an object.
    Document {
        method: Method,
        path: String,
    },
    Resource(Target),
}

/// Parts that the path lacks are empty.
pub(crate) struct Target {
    pub(crate) verb: Verb,
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) plural: String,
    pub(crate) subresource: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// The one name to which a field selector narrows a list or a watch.
    pub(crate) selected_name: Option<String>,
    /// The nodes to which a field selector narrows a request for a collection.
    pub(crate) selected_nodes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
    Other,
}

impl Verb {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Watch => "watch",
            Self::Create => "create",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::DeleteCollection => "deletecollection",
            Self::Other => "",
        }
    }
}

impl Route {
    pub(super) fn new(method: &Method, path: &str, query: &Query) -> Self {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let segments: Vec<_> = path.trim_matches('/').split('/').collect();
        let (group, version, rest) = match &segments[..] {
            ["api", version, rest @ ..] if !rest.is_empty() => ("", *version, rest),
            ["apis", group, version, rest @ ..] if !group.is_empty() && !rest.is_empty() => (*group, *version, rest),
            _ => return Self::Document { method: method.clone(), path: path.into() },
        };
        let (watch_path, rest) = match rest {
            ["watch", rest @ ..] if !rest.is_empty() => (true, rest),
            _ => (false, rest),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] if group.is_empty() => ("", rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let name = rest.get(1).copied().unwrap_or_default();
        let verb = match (method, name.is_empty()) {
            (&Method::GET, _) if watch_path => Verb::Watch,
            _ if watch_path => Verb::Other,
            (&Method::GET, true) if query.flag("watch") == Some(true) => Verb::Watch,
            (&Method::GET, true) => Verb::List,
            (&Method::GET, false) => Verb::Get,
            (&Method::POST, _) => Verb::Create,
            (&Method::PUT, false) => Verb::Update,
            (&Method::PATCH, false) => Verb::Patch,
            (&Method::DELETE, true) => Verb::DeleteCollection,
            (&Method::DELETE, false) => Verb::Delete,
            _ => Verb::Other,
        };
        let selector = match verb {
            Verb::List | Verb::Watch | Verb::DeleteCollection if !watch_path => {
                query.text("fieldSelector").parse().unwrap_or_default()
            }
            _ => FieldSelector::default(),
        };
        Self::Resource(Target {
            verb,
            group: group.into(),
            version: version.into(),
            plural: rest[0].into(),
            subresource: rest.get(2..).unwrap_or_default().join("/"),
            namespace: namespace.into(),
            name: name.into(),
            selected_name: selected_name(&selector).filter(|_| verb != Verb::DeleteCollection),
            selected_nodes: selected_nodes(&selector),
        })
    }
}

pub(crate) fn selected_nodes(selector: &FieldSelector) -> Vec<String> {
    let terms = selector.terms().iter().filter(|term| term.field == NODE_FIELD && term.equal);
    terms.map(|term| term.value.clone()).collect()
}

fn selected_name(selector: &FieldSelector) -> Option<String> {
    let term = selector.terms().iter().find(|term| term.field == "metadata.name" && term.equal)?;
    names::path_segment(&term.value).is_empty().then(|| term.value.clone())
}
