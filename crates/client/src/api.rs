use std::{fmt, marker::PhantomData, sync::Arc};

use http::Method;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Resource,
    core::{NamespaceScope, PartialObjectMeta},
};
use serde::Serialize;

use crate::{
    Client, Patch, ResourceType,
    call::{Apply, Delete, DeleteAll, Get, Listing, Logs, Watching, Write, request::Request},
};

/// The objects of one resource, read as `K`. Each method returns a call, which is refined and then awaited.
///
/// Across namespaces, a call that sends an object goes to that object's namespace, and one that takes only a name is
/// refused.
pub struct Api<K> {
    pub(crate) endpoint: Endpoint,
    objects: PhantomData<fn() -> K>,
}

#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    pub(crate) client: Client,
    pub(crate) resource: Arc<ResourceType>,
    /// Empty for all or none.
    pub(crate) namespace: Arc<str>,
    pub(crate) subresource: Option<Arc<str>>,
    pub(crate) metadata_only: bool,
}

impl<K> Api<K> {
    pub(crate) fn new(client: &Client, resource: ResourceType, metadata_only: bool) -> Self {
        let (client, resource) = (client.clone(), resource.into());
        Self::at(Endpoint { client, resource, namespace: "".into(), subresource: None, metadata_only })
    }

    fn at(endpoint: Endpoint) -> Self {
        Self { endpoint, objects: PhantomData }
    }

    /// The resource.
    pub fn resource(&self) -> &ResourceType {
        &self.endpoint.resource
    }

    /// The namespace, or `""` for all or none.
    pub fn namespace(&self) -> &str {
        &self.endpoint.namespace
    }

    /// Whether the server is asked for metadata alone.
    pub fn is_metadata_only(&self) -> bool {
        self.endpoint.metadata_only
    }

    /// The same resource in one namespace or, given `""`, in all or none.
    pub fn within(&self, namespace: &str) -> Self
    where
        K: Resource<Scope: NamespaceScope>,
    {
        Self::at(Endpoint { namespace: namespace.into(), ..self.endpoint.clone() })
    }

    /// The same objects, of which the server sends only the metadata.
    pub fn metadata(&self) -> Api<PartialObjectMeta<K>> {
        Api::at(Endpoint { metadata_only: true, ..self.endpoint.clone() })
    }

    /// The same objects, read as any serde type: a struct of just the fields that you need, or a `serde_json::Value`.
    ///
    /// An update sends only what the type holds, so change the objects of a partial type with patches.
    pub fn reading<T>(&self) -> Api<T> {
        Api::at(self.endpoint.clone())
    }

    /// The `status` subresource.
    pub fn status(&self) -> Self {
        self.subresource("status")
    }

    /// A subresource that reads and writes `T`, such as `scale` or `eviction`.
    pub fn subresource<T>(&self, name: &str) -> Api<T> {
        Api::at(Endpoint { subresource: Some(name.into()), ..self.endpoint.clone() })
    }

    /// Reads an object.
    pub fn get(&self, name: &str) -> Get<K> {
        Get::new(self.request(Method::GET).named(name))
    }

    /// Reads the collection.
    pub fn list(&self) -> Listing<K> {
        Listing::new(self.request(Method::GET))
    }

    /// Follows the collection. An informer from `coracle-runtime` also keeps it, and recovers from every failure.
    pub fn watch(&self) -> Watching<K> {
        Watching::new(self.request(Method::GET))
    }

    /// Creates an object. On a subresource, the object's name says whose.
    pub fn create(&self, object: &K) -> Write<K>
    where
        K: Serialize,
    {
        Write::new(self.request(Method::POST).sending(object))
    }

    /// Replaces an object, provided that it still has the resourceVersion that `object` carries.
    pub fn update(&self, object: &K) -> Write<K>
    where
        K: Serialize,
    {
        Write::new(self.request(Method::PUT).sending(object))
    }

    /// Changes part of an object.
    pub fn patch(&self, name: &str, patch: Patch) -> Write<K> {
        Write::new(self.request(Method::PATCH).named(name).with_body(patch.media_type, patch.body))
    }

    /// Server-side apply: makes `manager` the owner of exactly the fields in `intent`, creating the object if need be.
    ///
    /// `intent` is a `K` or any partial form of one. It needs a name; `apiVersion` and `kind` are filled in.
    pub fn apply(&self, manager: &str, intent: &impl Serialize) -> Apply<K> {
        Apply::new(self.request(Method::PATCH).sending(intent).param("fieldManager", manager))
    }

    /// Deletes an object.
    pub fn delete(&self, name: &str) -> Delete<K> {
        Delete::new(self.request(Method::DELETE).named(name))
    }

    /// Deletes every object of the collection, or those that a selector picks.
    pub fn delete_all(&self) -> DeleteAll {
        DeleteAll::new(self.request(Method::DELETE))
    }

    fn request(&self, method: Method) -> Request {
        Request::new(self.endpoint.clone(), method)
    }
}

impl Api<Pod> {
    /// Reads a container's log.
    pub fn logs(&self, name: &str) -> Logs {
        Logs::new(self.subresource::<()>("log").request(Method::GET).named(name))
    }
}

impl<K> Clone for Api<K> {
    fn clone(&self) -> Self {
        self.reading()
    }
}

impl<K> fmt::Debug for Api<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.fmt(f)
    }
}
