//! The versions in which the managers of an object may have written it.

use std::sync::{Arc, OnceLock};

use coracle_patch::managed::{Scope, Topology, Versions};
use coracle_schema::Message;
use serde_json::Value;

use super::scope::scope;
use crate::{
    catalog::{Catalog, Resource, split_api_version},
    error::Result,
    kinds::Part,
    object::Json,
    scale,
    verbs::Collection,
};

/// The versions of a collection's kind, for a write to one part.
pub(super) struct Siblings<'a> {
    collection: Collection<'a>,
    part: Part,
    /// Most objects have managers in just one version, and never need it.
    catalog: OnceLock<Arc<Catalog>>,
}

impl<'a> Siblings<'a> {
    pub(super) fn of(collection: Collection<'a>, part: Part) -> Self {
        Self { collection, part, catalog: OnceLock::new() }
    }

    /// The two groups that serve Events do not know each other's managers.
    pub(super) fn served(&self, api_version: &str) -> Option<&Resource> {
        let Collection { server, resource, .. } = self.collection;
        if api_version == resource.api_version {
            return Some(resource);
        }
        let (group, version) = split_api_version(api_version);
        let sibling = self.catalog.get_or_init(|| server.catalog()).resource(group, version, &resource.plural)?;
        (sibling.group == resource.group).then_some(sibling)
    }

    async fn converted(&self, mut object: Value, api_version: &str) -> Result<Value> {
        let Collection { resource, .. } = self.collection;
        if resource.has_conversion_webhook() {
            return self.collection.convert(object, api_version).await;
        } else if resource.message.is_none() {
            // Nothing is pruned, since an apply may bring the object back to the version that it came from.
            object.set("apiVersion", api_version);
            return Ok(object);
        }
        // A built-in kind knows only the ways to and from its stored version.
        let through = |api_version: &str| Collection {
            resource: self.served(api_version).unwrap_or(resource),
            ..self.collection
        };
        let (source, target) = (through(object["apiVersion"].text()), through(api_version));
        target.convert(source.convert(object, &resource.storage_version).await?, api_version).await
    }
}

impl Versions for Siblings<'_> {
    fn topology(&self, api_version: &str) -> Option<Topology<'_>> {
        match &self.collection.resource.custom {
            Some(custom) => custom.source_of(api_version).map(Topology::of_schema),
            None => self.served(api_version)?.message.map(Topology::of_message),
        }
    }

    /// In a custom resource, even the fields that a path ignores conflict with their owners in other versions.
    fn scope(&self, api_version: &str) -> Scope<'_> {
        match self.collection.resource {
            custom @ Resource { message: None, .. } if custom.api_version != api_version => Scope::ALL,
            resource => scope(resource, self.part),
        }
    }

    async fn convert(&self, object: Value, api_version: &str) -> Result<Value, String> {
        self.converted(object, api_version).await.map_err(|error| error.to_string())
    }
}

/// A `Scale` has one version, whatever it is a view of.
pub(super) struct OfScale;

impl Versions for OfScale {
    fn topology(&self, api_version: &str) -> Option<Topology<'_>> {
        Message::of_kind(api_version, scale::KIND).map(Topology::of_message)
    }

    async fn convert(&self, _: Value, api_version: &str) -> Result<Value, String> {
        Err(format!("a {} cannot be converted to {api_version}", scale::KIND))
    }
}
