use std::{collections::BTreeSet, sync::Arc};

use tokio::sync::watch;

pub(super) type NameSet = Arc<BTreeSet<String>>;

/// The namespaces that some [`Informers`](crate::Informers) cover, with a watch for each. Clones share the set.
///
/// After a change, [`Informer::synced`](crate::Informer::synced) waits until the cache has followed it. The objects of
/// a namespace that is removed are reported as deleted.
#[derive(Clone, Debug)]
pub struct Namespaces(pub(super) watch::Sender<NameSet>);

impl Namespaces {
    /// A set that starts with these. An empty name, which elsewhere means all namespaces, is left out with a warning.
    pub fn new(names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let namespaces = Self(watch::Sender::default());
        names.into_iter().for_each(|name| namespaces.add(name.as_ref()));
        namespaces
    }

    /// One watch, of this namespace or, given `""`, of all.
    pub(super) fn only(name: &str) -> Self {
        Self(watch::Sender::new(Arc::new([name.into()].into())))
    }

    /// Starts to follow a namespace.
    pub fn add(&self, name: &str) {
        if name.is_empty() {
            return tracing::warn!("a namespace with an empty name cannot be followed");
        }
        self.0.send_if_modified(|names| Arc::make_mut(names).insert(name.into()));
    }

    /// Stops following a namespace.
    pub fn remove(&self, name: &str) {
        self.0.send_if_modified(|names| Arc::make_mut(names).remove(name));
    }
}
