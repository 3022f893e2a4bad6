//! Snapshots: a cluster's objects in one file, from which any store can be filled.
//!
//! [`Writer`] and [`Reader`] know the format. A [`Snapshot`] is a file that has been checked and can be restored.

mod adapt;
mod export;
mod format;
mod restore;

pub(crate) use export::export;
pub use format::{Entry, Header, ReadError, Reader, Source, Summary, Writer};
pub use restore::{RestoreError, Snapshot};

/// Where a server gives its administrators a snapshot of its store.
pub const PATH: &str = "/coracle/v1/snapshot";
/// The content type of that answer.
pub const MEDIA_TYPE: &str = "application/vnd.coracle.snapshot";
