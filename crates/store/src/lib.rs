//! Revisioned keys and bytes, and the cache that serves reads and watches. It knows nothing of kinds.
//!
//! Every backend keeps the same contract:
//!
//! - A [`Transaction`] commits whole, at one new revision, and only if all its conditions hold.
//! - A write is neither acknowledged nor visible before it is durable, and is visible once acknowledged.
//! - A [`Watch`] yields every change to its collection in order, or says that it fell behind. It never delays a writer.

mod cache;
mod file;
mod folder;
mod transaction;

use std::{path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;
use cache::Cache;
pub use cache::{Change, Snapshot, Watch};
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
    /// How long a change is kept, once its collection is written again.
    pub age: Duration,
}

impl Default for HistoryLimits {
    fn default() -> Self {
        Self { changes: 100_000, bytes: 64 << 20, age: Duration::from_secs(300) }
    }
}

/// Why a store did not open. Nothing in the folder was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum OpenError {
    #[error("{} is in use by another Coracle; stop that one, or choose another folder", .0.display())]
    Locked(PathBuf),
    #[error("{} is damaged ({cause}); restore it from a backup, or move it away to start empty", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "{} has format version {found}, and this Coracle reads up to {}; upgrade Coracle, or choose another folder",
        path.display(), file::FORMAT_VERSION
    )]
    Newer { path: PathBuf, found: u64 },
    #[error("cannot use {} ({cause}); check its permissions and free space, or choose another folder", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
}

/// Why a transaction did not commit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommitError {
    /// A condition did not hold. Reads now show the write that broke it.
    #[error("another write came first")]
    Conflict,
    /// The backend failed, or is closed.
    #[error("the store cannot be written: {0}")]
    Backend(String),
}

/// Why a revision cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum RevisionError {
    /// History no longer reaches back to it.
    #[error("history starts at revision {oldest}")]
    Expired {
        /// The oldest revision that can be read.
        oldest: Revision,
    },
    /// It has not happened yet.
    #[error("the store is only at revision {current}")]
    Future {
        /// The newest revision.
        current: Revision,
    },
}

/// A store of `T`s. Reads come from memory and never wait for a disk.
pub struct Store<T> {
    cache: Arc<Cache<T>>,
    backend: Backend<T>,
}

enum Backend<T> {
    Memory,
    File(file::Writer<T>),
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
        }
    }

    /// Finishes the commits under way and closes the backend, as dropping does. Later commits may fail.
    pub fn close(&self) {
        if let Backend::File(writer) = &self.backend {
            writer.close();
        }
    }

    /// The newest revision.
    pub fn revision(&self) -> Revision {
        self.cache.revision()
    }

    /// A revision since which a collection has not changed. It moves only when the collection does.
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

    /// A collection as it was at `revision`.
    pub fn snapshot_at(&self, collection: &str, revision: Revision) -> Result<Snapshot<T>, RevisionError> {
        self.cache.snapshot_at(collection, revision)
    }

    /// Follows the changes to a collection after `revision`.
    pub fn watch(&self, collection: &Arc<str>, after: Revision) -> Watch<T> {
        Cache::watch(&self.cache, collection, after)
    }
}

/// New bytes for a key, or `None` to delete it.
type Write = (Key, Option<Bytes>);
