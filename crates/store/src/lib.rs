//! Revisioned keys and bytes, and the cache that serves reads and watches. It knows nothing of kinds.
//!
//! Every backend keeps the same contract:
//!
//! - A [`Transaction`] commits whole, at one new revision, and only if all its conditions hold.
//! - A write is neither acknowledged nor visible before it is durable, and is visible once acknowledged.
//! - A [`Watch`] yields every change to its collection in order, or says that it fell behind. It never delays a writer.
//!
//! This crate is plumbing for `coracle-apiserver`. To choose a cluster's store, use the options of `coracle-cluster`.

#![warn(unreachable_pub)]

mod cache;
mod error;
mod etcd;
mod file;
mod folder;
mod transaction;

use std::{fmt::Display, sync::Arc, time::Duration};

use bytes::Bytes;
use cache::Cache;
pub use cache::{Change, Snapshot, Watch};
pub use error::{CommitError, OpenError, ReadError, RevisionError};
pub use etcd::EtcdOptions;
pub use folder::Folder;
pub use transaction::{Committed, Transaction};

/// The number of a commit. A new store is at revision 1.
pub type Revision = u64;

/// Where a value lives. Collections are listed and watched separately, in the order of their names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// The collection.
    pub collection: Arc<str>,
    /// The name within it.
    pub name: Arc<str>,
}

/// What the cache keeps for a stored value, so that reads do not decode it again.
pub trait Record: Sized + Send + Sync + 'static {
    /// Reads `bytes`, which were written at `revision`.
    fn decode(bytes: &[u8], revision: Revision) -> Result<Self, String>;

    /// The revision that it was decoded with.
    fn revision(&self) -> Revision;

    /// The same content, as of another revision.
    fn at_revision(&self, revision: Revision) -> Self;

    /// Roughly how many bytes it holds.
    fn size(&self) -> usize;
}

/// How much history each collection keeps for watches and paged lists. The first limit reached applies.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HistoryLimits {
    /// The number of changes.
    pub changes: usize,
    /// The total size of the values that those changes replaced.
    pub bytes: usize,
    /// How long a change is kept. Older ones go when any collection is next written.
    pub age: Duration,
}

impl Default for HistoryLimits {
    fn default() -> Self {
        Self { changes: 100_000, bytes: 64 << 20, age: Duration::from_secs(300) }
    }
}

/// A store of `T`s. Reads come from memory and never wait for a disk.
pub struct Store<T> {
    cache: Arc<Cache<T>>,
    backend: Backend<T>,
}

enum Backend<T> {
    Memory,
    File(file::Writer<T>),
    Etcd(etcd::Etcd<T>),
}

impl<T: Record> Store<T> {
    /// A store that keeps nothing once dropped.
    pub fn memory(limits: HistoryLimits) -> Self {
        Self { cache: Arc::new(Cache::new(1, [], limits)), backend: Backend::Memory }
    }

    /// Opens the data file in `folder`, or creates it. This blocks while the file is checked and read.
    pub fn file(folder: &Folder, limits: HistoryLimits) -> Result<Self, OpenError> {
        let (cache, writer) = file::open(folder, limits)?;
        Ok(Self { cache, backend: Backend::File(writer) })
    }

    /// Opens the store under a prefix of etcd, or creates it. This waits until etcd answers, unless waiting cannot
    /// help. The store's tasks run on the caller's runtime.
    pub async fn etcd(options: &EtcdOptions, limits: HistoryLimits) -> Result<Self, OpenError> {
        let etcd = etcd::Etcd::open(options, limits).await?;
        Ok(Self { cache: etcd.cache.clone(), backend: Backend::Etcd(etcd) })
    }

    /// Fills a prefix of etcd that holds no values, so that every revision there is above `floor`. If this is cut
    /// short, the prefix cannot be opened until another restore has finished.
    pub async fn restore_etcd<E: Display>(
        options: &EtcdOptions,
        values: impl IntoIterator<Item = Result<(Key, Bytes), E>>,
        floor: Revision,
    ) -> Result<(), OpenError> {
        etcd::restore::<T>(options, values.into_iter().map(describe_error), floor).await
    }

    /// A store in memory that starts with `values`, at a revision above `floor`.
    pub fn restore_memory<E: Display>(
        values: impl IntoIterator<Item = Result<(Key, Bytes), E>>,
        floor: Revision,
        limits: HistoryLimits,
    ) -> Result<Self, String> {
        let revision = floor.checked_add(1).ok_or("the revision is too high to go on from")?;
        let records = values.into_iter().map(|value| {
            let (key, bytes) = describe_error(value)?;
            let unreadable = |cause| format!("{} {:?}: {cause}", key.collection, key.name);
            T::decode(&bytes, revision).map_err(unreadable).map(|record| (key, record))
        });
        let records = records.collect::<Result<Vec<_>, _>>()?;
        Ok(Self { cache: Arc::new(Cache::new(revision, records, limits)), backend: Backend::Memory })
    }

    /// Whether other processes may write to it too, so that reads can lag until [`Store::catch_up`].
    pub fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Etcd(_))
    }

    /// Waits until reads show every write that was acknowledged, to any process, before this call. It costs nothing
    /// unless the store is shared, and fails within seconds if etcd has no quorum.
    pub async fn catch_up(&self) -> Result<(), ReadError> {
        match &self.backend {
            // Boxed, so that callers' futures are no larger on the other backends.
            Backend::Etcd(etcd) => Box::pin(etcd.catch_up()).await,
            Backend::Memory | Backend::File(_) => Ok(()),
        }
    }

    /// Why the backend is out of order, as last seen. This does no I/O.
    pub fn health(&self) -> Result<(), String> {
        match &self.backend {
            Backend::Memory => Ok(()),
            Backend::File(writer) => writer.health(),
            Backend::Etcd(etcd) => etcd.health(),
        }
    }

    /// A store in memory that starts with this one's values and revision, and no history. It copies no value.
    pub fn fork(&self, limits: HistoryLimits) -> Self {
        Self { cache: Arc::new(self.cache.fork(limits)), backend: Backend::Memory }
    }

    /// Makes every revision before the newest too old to read or to watch from. An open watch that has missed
    /// nothing goes on.
    pub fn forget_history(&self) {
        self.cache.forget_history();
    }

    /// Commits. That may happen even if this future is dropped.
    pub async fn commit(&self, transaction: Transaction) -> Result<Committed<T>, CommitError> {
        match &self.backend {
            Backend::Memory => self.cache.commit_in_memory(&transaction),
            Backend::File(writer) => writer.commit(transaction).await,
            Backend::Etcd(etcd) => Box::pin(etcd.commit(&transaction)).await,
        }
    }

    /// Closes the backend, as dropping does. The file first finishes the commits under way. Later commits may fail.
    pub fn close(&self) {
        match &self.backend {
            Backend::Memory => {}
            Backend::File(writer) => writer.close(),
            Backend::Etcd(etcd) => etcd.close(),
        }
    }

    /// The newest revision.
    pub fn revision(&self) -> Revision {
        self.cache.revision()
    }

    /// A revision since which a collection has not changed. It never goes back, and seldom moves unless the
    /// collection does.
    pub fn last_change(&self, collection: &str) -> Revision {
        self.cache.last_change(collection)
    }

    /// The current value of a key.
    pub fn get(&self, collection: &str, name: &str) -> Option<Arc<T>> {
        self.cache.get(collection, name)
    }

    /// A collection as it is now. This copies nothing.
    pub fn snapshot(&self, collection: &str) -> Snapshot<T> {
        self.cache.snapshot(collection)
    }

    /// Every collection that holds a value, in order of name, and the one revision that they all show.
    pub fn snapshots(&self) -> (Revision, Vec<Named<T>>) {
        self.cache.snapshots()
    }

    /// A collection as it was at `revision`.
    pub fn snapshot_at(&self, collection: &str, revision: Revision) -> Result<Snapshot<T>, RevisionError> {
        self.cache.snapshot_at(collection, revision)
    }

    /// As [`Store::snapshot_at`], but a shared store also finds a revision that only other processes have seen.
    pub async fn read_at(&self, collection: &str, revision: Revision) -> Result<Snapshot<T>, ReadError> {
        match &self.backend {
            Backend::Etcd(etcd) => Box::pin(etcd.read_at(collection, revision)).await,
            Backend::Memory | Backend::File(_) => Ok(self.snapshot_at(collection, revision)?),
        }
    }

    /// On a shared store, fetches what a watch from `after` needs of the time before this process started, if it can.
    pub async fn extend_history(&self, collection: &Arc<str>, after: Revision) {
        if let Backend::Etcd(etcd) = &self.backend {
            Box::pin(etcd.extend_history(collection, after)).await;
        }
    }

    /// Follows the changes to a collection after `revision`.
    pub fn watch(&self, collection: &Arc<str>, after: Revision) -> Watch<T> {
        Cache::watch(&self.cache, collection, after)
    }
}

fn describe_error<V>(result: Result<V, impl Display>) -> Result<V, String> {
    result.map_err(|cause| cause.to_string())
}

/// A collection's name, and its content.
type Named<T> = (Arc<str>, Snapshot<T>);

/// New bytes for a key, or `None` to delete it.
type Write = (Key, Option<Bytes>);
