//! The little that the collector knows of an object.

use std::{collections::HashMap, sync::Arc};

use coracle_client::{Discovered, ResourceType};
use serde::{Deserialize, Serialize};

pub(crate) const ORPHAN: &str = "orphan";
pub(crate) const FOREGROUND: &str = "foregroundDeletion";

pub(crate) type Uid = Arc<str>;

/// Where an object is, or would be. The UID tells it from others that have had its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Address {
    pub(crate) resource: Arc<ResourceType>,
    pub(crate) namespace: Box<str>,
    pub(crate) name: Box<str>,
    pub(crate) uid: Uid,
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) address: Address,
    pub(crate) version: Box<str>,
    pub(crate) owners: Box<[Reference]>,
    pub(crate) finalizers: Box<[Box<str>]>,
    /// It has a deletion timestamp.
    pub(crate) marked: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Reference {
    pub(crate) api_version: Box<str>,
    pub(crate) kind: Box<str>,
    pub(crate) name: Box<str>,
    pub(crate) uid: Uid,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) block_owner_deletion: Option<bool>,
}

/// An object as the server sends it.
#[derive(Deserialize)]
pub(crate) struct Sent {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: Box<str>,
    name: Box<str>,
    uid: Uid,
    resource_version: Box<str>,
    owner_references: Option<Box<[Reference]>>,
    finalizers: Option<Box<[Box<str>]>>,
    deletion_timestamp: Option<serde::de::IgnoredAny>,
}

impl Address {
    /// Whether the two are the same place, in any version of the resource.
    pub(crate) fn is_at(&self, other: &Self) -> bool {
        let (own, others) = (&self.resource, &other.resource);
        (own.group(), &own.plural, &self.namespace, &self.name)
            == (others.group(), &others.plural, &other.namespace, &other.name)
    }
}

/// Such as `pods default/web`.
impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { resource, namespace, name, .. } = self;
        write!(f, "{resource} {}", coracle_runtime::Key::new(namespace, name))
    }
}

impl Item {
    pub(crate) fn new(resource: &Arc<ResourceType>, Sent { metadata }: Sent) -> Self {
        let Metadata { namespace, name, uid, .. } = metadata;
        Self {
            address: Address { resource: resource.clone(), namespace, name, uid },
            version: metadata.resource_version,
            owners: metadata.owner_references.unwrap_or_default(),
            finalizers: metadata.finalizers.unwrap_or_default(),
            marked: metadata.deletion_timestamp.is_some(),
        }
    }

    pub(crate) fn uid(&self) -> &Uid {
        &self.address.uid
    }

    pub(crate) fn holds(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|name| **name == *finalizer)
    }

    /// The finalizer that the collector is to clear once it has dealt with the dependents.
    pub(crate) fn waits_on(&self) -> Option<&'static str> {
        [ORPHAN, FOREGROUND].into_iter().find(|finalizer| self.marked && self.holds(finalizer))
    }

    /// Whether a dependent with this reference to it keeps it from going.
    pub(crate) fn is_held_by(&self, reference: &Reference) -> bool {
        self.waits_on().is_some_and(|finalizer| finalizer == ORPHAN || reference.blocks())
    }

    /// Whether the two differ in nothing that the collector decides by.
    pub(crate) fn is_alike(&self, other: &Self) -> bool {
        (self.uid(), &self.owners, &self.finalizers, self.marked)
            == (other.uid(), &other.owners, &other.finalizers, other.marked)
    }
}

impl Reference {
    pub(crate) fn blocks(&self) -> bool {
        self.block_owner_deletion == Some(true)
    }

    /// Whether this, on an object in `namespace`, leads to `address` in some version of its resource.
    pub(crate) fn leads_to(&self, namespace: &str, address: &Address) -> bool {
        let group = self.api_version.split_once('/').map_or("", |(group, _)| group);
        (&self.uid, &self.name, group) == (&address.uid, &address.name, address.resource.group())
            && (*self.kind == address.resource.kind || *self.kind == address.resource.kind.to_lowercase())
            && (!address.resource.namespaced || *address.namespace == *namespace)
    }
}

/// Whether the collector follows a resource.
pub(crate) fn is_collected(found: &Discovered) -> bool {
    let is_event = found.resource.plural == "events" && matches!(found.resource.group(), "" | "events.k8s.io");
    !is_event && found.supports(&["delete", "list", "watch"])
}

/// The resources that the server has, by `apiVersion`.
#[derive(Default)]
pub(crate) struct Kinds(HashMap<String, Vec<Arc<ResourceType>>>);

impl Kinds {
    pub(crate) fn new(resources: impl IntoIterator<Item = ResourceType>) -> Self {
        let mut kinds = Self::default();
        for resource in resources {
            kinds.0.entry(resource.api_version.clone()).or_default().push(resource.into());
        }
        kinds
    }

    pub(crate) fn has(&self, resource: &Arc<ResourceType>) -> bool {
        self.0.get(&resource.api_version).is_some_and(|served| served.contains(resource))
    }

    /// Kubernetes also takes a kind in lower case.
    pub(crate) fn of(&self, reference: &Reference) -> Option<&Arc<ResourceType>> {
        let served = self.0.get(&*reference.api_version)?;
        let exact = served.iter().find(|resource| resource.kind == *reference.kind);
        exact.or_else(|| served.iter().find(|resource| resource.kind.to_lowercase() == *reference.kind))
    }
}
