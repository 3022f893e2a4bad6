use std::path::PathBuf;

use crate::{Revision, file};

/// Why a store did not open. Nothing in the folder was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum OpenError {
    #[error("{} is in use by another Coracle; stop that one, or choose another folder", .0.display())]
    Locked(PathBuf),
    #[error("{} is damaged ({cause}); restore it from a backup, or move its folder away to start empty", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "{} is missing, though {} shows that there should be one; restore it from a backup, or remove that file to start empty",
        path.display(), evidence.display()
    )]
    Missing { path: PathBuf, evidence: PathBuf },
    #[error("{} already holds data; restore into an empty folder", .0.display())]
    Occupied(PathBuf),
    #[error("nothing was restored: {0}")]
    Unrestorable(String),
    #[error(
        "{} has format version {found}, and this Coracle reads up to {}; upgrade Coracle, or choose another folder",
        path.display(), file::FORMAT_VERSION
    )]
    Newer { path: PathBuf, found: u64 },
    #[error("cannot use {} ({cause}); check its permissions and free space, or choose another folder", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("cannot use etcd: {0}")]
    Etcd(String),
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
    /// It exceeds what the backend takes at once. Nothing was written.
    #[error("the write is too large: {0}")]
    TooLarge(String),
    /// The backend has no room. Nothing was written.
    #[error("the store is full: {0}")]
    Full(String),
    /// The backend cannot be reached just now. Nothing was written.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// It may have been written, or may be yet. Read before trying again.
    #[error("the write may or may not have happened: {0}")]
    Unknown(String),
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

/// Why a read that may need the backend failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The revision is too old, or too new.
    #[error(transparent)]
    Revision(#[from] RevisionError),
    /// The backend cannot be reached just now, or has no quorum.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
}
