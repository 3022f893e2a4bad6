//! Caches that follow the server.
//!
//! A `source` is one resource with its selectors. It runs a `feed` per namespace, which lists and watches, and hands
//! each step to a `writer` per `cache`. So a second Rust type for the same objects costs memory, but no second watch.

mod cache;
mod factory;
mod feed;
mod index;
mod namespaces;
mod own_writes;
mod raw;
mod source;
mod subscription;
mod writer;

use std::{fmt, sync::Arc};

use cache::{Cache, Listener};
use coracle_client::{Error, ResourceType, Result};
pub use factory::{InformerBuilder, Informers};
pub use index::Index;
pub use namespaces::Namespaces;
use source::Source;
pub use subscription::Subscription;

use crate::Key;

/// The objects of one resource, kept up to date. Clones share one cache. [`Informers`] makes them.
///
/// It recovers from every failure by itself, and serves what it last knew in the meantime.
pub struct Informer<K> {
    cache: Arc<Cache<K>>,
    source: Arc<Source>,
}

/// What became of one object. Steps in between may be left out, so `old` and `new` can even differ in UID.
#[derive(Debug)]
#[non_exhaustive]
pub struct Change<K> {
    /// Which object.
    pub key: Key,
    /// The object as it was last reported, or `None` if it is new.
    pub old: Option<Arc<K>>,
    /// The object now, or `None` if it was deleted or is no longer selected.
    pub new: Option<Arc<K>>,
    /// The object was there already when the informer, or this listener, began.
    pub initial: bool,
}

/// A function that is being called with an informer's changes. Dropping this ends the calls.
#[must_use = "the calls end when this is dropped"]
pub struct Handler {
    _kept_alive: Box<dyn Send + Sync>,
}

impl<K: Send + Sync + 'static> Informer<K> {
    /// The resource.
    pub fn resource(&self) -> &ResourceType {
        self.source.api.resource()
    }

    /// Waits until the cache holds a whole list, of every namespace that it should cover.
    ///
    /// It waits through outages, but fails if the server refuses, as for a missing permission or an unknown kind, or if
    /// no request can be made. The informer goes on trying even then.
    pub async fn synced(&self) -> Result<()> {
        let refusal = |error: &&Error| match error {
            Error::Api(status) => matches!(status.code, 400..=406 | 422),
            other => matches!(other, Error::Request(_) | Error::Config(_)),
        };
        self.cache
            .wait_for(|progress| match progress.is_listed(&self.source.namespaces()) {
                true => Some(Ok(())),
                false => progress.errors().find(refusal).cloned().map(Err),
            })
            .await
    }

    /// [`Self::synced`], waiting through refusals too.
    pub(crate) async fn listed(&self) {
        self.cache.wait_for(|progress| progress.is_listed(&self.source.namespaces()).then_some(())).await;
    }

    /// Whether [`Self::synced`] would succeed at once. It stays true through outages.
    pub fn is_synced(&self) -> bool {
        self.cache.progress.borrow().is_listed(&self.source.namespaces())
    }

    /// Why the informer is not following the server just now, if it is not.
    pub fn error(&self) -> Option<Error> {
        self.cache.progress.borrow().errors().next().cloned()
    }

    /// Waits until the cache reflects every write that [`Informers::client`] completed before this call.
    ///
    /// Calls whose reply does not describe one object are not covered: `delete_all`, evictions and raw requests.
    pub async fn caught_up(&self) -> Result<()> {
        self.synced().await?;
        own_writes::wait(&self.cache, &self.source).await
    }

    /// Waits until every event that has reached this process is in the cache, and handlers have been called with it.
    /// With a server in the same process, that is every write that anyone completed before this call.
    ///
    /// It fails as soon as the informer does.
    pub async fn settled(&self) -> Result<()> {
        let ping = self.source.ping();
        self.cache
            .wait_for(|progress| match progress.has_answered(ping, &self.source.namespaces()) {
                true => Some(Ok(())),
                false => progress.errors().next().cloned().map(Err),
            })
            .await
    }

    /// One object. The namespace of a cluster-scoped one is `""`.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.cache.get(namespace, name)
    }

    /// Every object, by namespace and name.
    pub fn list(&self) -> Vec<Arc<K>> {
        self.list_in("")
    }

    /// The objects of one namespace, by name.
    pub fn list_in(&self, namespace: &str) -> Vec<Arc<K>> {
        self.cache.list(namespace).map(|(_, object)| object).collect()
    }

    /// The number of objects.
    pub fn len(&self) -> usize {
        self.cache.contents.read().objects.len()
    }

    /// Whether there is no object.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Finds objects by the values that `values_of` gives for each. It must depend on the object alone.
    pub fn index<V, I>(&self, values_of: impl Fn(&K) -> I + Send + Sync + 'static) -> Index<K, V>
    where
        V: Eq + std::hash::Hash + Send + Sync + 'static,
        I: IntoIterator<Item = V>,
    {
        Index::new(self.clone(), Box::new(move |object| values_of(object).into_iter().collect()))
    }

    /// Every object that is in the cache, and then every change.
    pub fn subscribe(&self) -> Subscription<K> {
        Subscription::new(self)
    }

    /// Calls `handler` for every object that is in the cache, and then after every change, with no queue in between.
    ///
    /// The watch waits for it, so it must be quick. It may read caches, but not add a handler or a subscription to this
    /// one. For anything slower, [subscribe](Self::subscribe).
    pub fn on_change(&self, handler: impl Fn(&Change<K>) + Send + Sync + 'static) -> Handler {
        self.listen(Arc::new(handler))
    }

    fn listen(&self, listener: Arc<dyn Listener<K>>) -> Handler {
        self.cache.add_listener(&listener);
        Handler { _kept_alive: Box::new((listener, self.clone())) }
    }
}

impl<K> Clone for Informer<K> {
    fn clone(&self) -> Self {
        Self { cache: self.cache.clone(), source: self.source.clone() }
    }
}

impl<K> Clone for Change<K> {
    fn clone(&self) -> Self {
        Self { key: self.key.clone(), old: self.old.clone(), new: self.new.clone(), initial: self.initial }
    }
}

impl<K> fmt::Debug for Informer<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Informer").field(self.source.api.resource()).finish()
    }
}

impl fmt::Debug for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").finish_non_exhaustive()
    }
}
