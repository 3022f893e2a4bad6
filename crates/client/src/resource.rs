use std::{any::TypeId, fmt};

use k8s_openapi::NamespaceResourceScope;
use kube::Resource;

/// One version of one resource: all that is needed to find its URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ResourceType {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `deployments`.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

impl ResourceType {
    /// The resource of a Rust type.
    pub fn of<K: Resource<DynamicType = (), Scope: 'static>>() -> Self {
        let namespaced = TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>();
        Self { namespaced, ..Self::cluster_scoped(&K::api_version(&()), &K::kind(&()), &K::plural(&())) }
    }

    /// A resource whose objects live in namespaces. [`Client::resolve`](crate::Client::resolve) asks the server.
    pub fn namespaced(api_version: &str, kind: &str, plural: &str) -> Self {
        Self { namespaced: true, ..Self::cluster_scoped(api_version, kind, plural) }
    }

    /// A resource whose objects belong to the whole cluster.
    pub fn cluster_scoped(api_version: &str, kind: &str, plural: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), plural: plural.into(), namespaced: false }
    }

    /// The API group, which is empty for the core one.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The version within the group.
    pub fn version(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(_, version)| version)
    }
}

/// Such as `deployments.apps`.
impl fmt::Display for ResourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}
