//! What readers hold: a collection at one revision, or a position in its history.

use std::{ops::Bound, sync::Arc};

use imbl::OrdMap;
use tokio::sync::watch;

use super::{Cache, Change};
use crate::{Record, Revision, RevisionError};

/// A watcher takes about this many changes at a time, which bounds how long it holds the lock.
const WATCH_BATCH: usize = 256;

/// A collection at one revision.
pub struct Snapshot<T> {
    pub(crate) revision: Revision,
    pub(crate) values: OrdMap<Arc<str>, Arc<T>>,
}

impl<T> Snapshot<T> {
    /// The revision that it shows.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The names and values from `start` on, in order of name.
    pub fn range<'a>(&'a self, start: &'a str) -> impl Iterator<Item = (&'a Arc<str>, &'a Arc<T>)> {
        self.values.range::<_, str>((Bound::Included(start), Bound::Unbounded))
    }
}

/// A position in the history of one collection.
pub struct Watch<T> {
    pub(super) cache: Arc<Cache<T>>,
    pub(super) collection: Arc<str>,
    pub(super) start: Result<(), RevisionError>,
    pub(super) seen: Revision,
    pub(super) written: watch::Receiver<()>,
}

impl<T: Record> Watch<T> {
    /// Waits for the next changes. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Vec<Arc<Change<T>>>, RevisionError> {
        loop {
            let changes = self.ready()?;
            if !changes.is_empty() {
                return Ok(changes);
            }
            // The sender lives in the cache, which this watch keeps alive.
            let _ = self.written.changed().await;
        }
    }

    /// The next changes that have already happened; none if the watch is up to date.
    pub fn ready(&mut self) -> Result<Vec<Arc<Change<T>>>, RevisionError> {
        self.start?;
        self.written.mark_unchanged();
        let state = self.cache.state.read();
        let mut batch = Vec::new();
        for change in state.changes_after(&self.collection, self.seen)? {
            if batch.len() >= WATCH_BATCH && change.revision > self.seen {
                return Ok(batch);
            }
            self.seen = change.revision;
            batch.push(change.clone());
        }
        self.seen = self.seen.max(state.revision);
        Ok(batch)
    }

    /// Passes over the changes up to `revision`, which the caller knows it has no use for.
    pub fn skip_to(&mut self, revision: Revision) {
        self.seen = self.seen.max(revision);
    }

    /// The store's newest revision, which this watch may not have reached.
    pub fn newest(&self) -> Revision {
        self.cache.revision()
    }

    /// A revision up to which every change has been returned, from which a new watch could go on.
    pub fn revision(&self) -> Revision {
        self.seen
    }
}
