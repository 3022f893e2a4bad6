//! The present state of every collection, and its recent history.
//!
//! Watchers have no queues. Each holds a revision and reads the shared history from there, so a slow one costs no
//! memory and simply finds, in time, that its revision has expired.

#[cfg(test)]
mod tests;
mod views;

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, OnceLock},
    time::Instant,
};

use imbl::OrdMap;
use parking_lot::RwLock;
use tokio::sync::watch;
pub use views::{Snapshot, Watch};

use crate::{
    CommitError, Committed, HistoryLimits, Key, Named, Record, Revision, RevisionError, Transaction,
    transaction::Prepared,
};

/// Quiet collections are looked over this many times in the age limit of history.
const SWEEPS_PER_AGE: u32 = 10;

pub(crate) struct Cache<T> {
    state: RwLock<State<T>>,
    limits: HistoryLimits,
}

struct State<T> {
    revision: Revision,
    /// Changes up to this revision were never seen here.
    loaded_at: Revision,
    /// A collection that is not in `collections` has been empty since this revision.
    absent_since: Revision,
    swept_at: Instant,
    /// No snapshot or watch may start before this revision.
    forgotten_before: Revision,
    collections: HashMap<Arc<str>, Collection<T>>,
}

struct Collection<T> {
    values: OrdMap<Arc<str>, Arc<T>>,
    history: VecDeque<Arc<Change<T>>>,
    history_bytes: usize,
    /// Every change after this revision is in `history`.
    oldest: Revision,
    written: watch::Sender<()>,
}

/// One write to one key.
pub struct Change<T> {
    /// The key's name.
    pub name: Arc<str>,
    /// The revision of the write.
    pub revision: Revision,
    /// The value before, unless this created it.
    pub previous: Option<Arc<T>>,
    /// The value after, unless this deleted it.
    pub current: Option<Arc<T>>,
    departed: OnceLock<T>,
    at: Instant,
}

impl<T: Record> Change<T> {
    pub(crate) fn new(name: Arc<str>, revision: Revision, previous: Option<Arc<T>>, current: Option<Arc<T>>) -> Self {
        Self { name, revision, previous, current, departed: OnceLock::new(), at: Instant::now() }
    }

    /// The value before, stamped with this change's revision, as a watcher sees a deletion. Watchers share it.
    pub fn departed(&self) -> Option<&T> {
        self.previous.as_ref().map(|previous| self.departed.get_or_init(|| previous.at_revision(self.revision)))
    }

    fn retained_bytes(&self) -> usize {
        self.previous.as_ref().map_or(0, |previous| previous.size())
    }
}

impl<T: Record> Cache<T> {
    pub(crate) fn new(revision: Revision, records: impl IntoIterator<Item = (Key, T)>, limits: HistoryLimits) -> Self {
        let mut state = State::new(revision);
        for (key, record) in records {
            state.collection(&key.collection).values.insert(key.name, Arc::new(record));
        }
        Self { state: RwLock::new(state), limits }
    }

    pub(crate) fn fork(&self, limits: HistoryLimits) -> Self {
        let original = self.state.read();
        let mut state = State::new(original.revision);
        for (name, collection) in &original.collections {
            state.collection(name).values = collection.values.clone();
        }
        Self { state: RwLock::new(state), limits }
    }

    /// Jumps to a later state without the changes between, so that every open watch that needed them expires.
    pub(crate) fn replace(&self, revision: Revision, records: Vec<(Key, T)>) {
        let mut fresh = Self::new(revision, records, self.limits).state.into_inner();
        let mut state = self.state.write();
        for (name, old) in &state.collections {
            old.written.send_replace(());
            fresh.collection(name).written = old.written.clone();
        }
        fresh.forgotten_before = state.forgotten_before;
        let old = std::mem::replace(&mut *state, fresh);
        drop(state);
        drop(old);
    }

    pub(crate) fn sweep(&self) {
        self.state.write().sweep(Instant::now(), &self.limits);
    }

    pub(crate) fn was_told_to_forget(&self, revision: Revision) -> bool {
        self.state.read().remembers(revision).is_err()
    }

    pub(crate) fn limits(&self) -> HistoryLimits {
        self.limits
    }

    /// Where a collection's history starts, if that is later than `after` only because the cache was loaded later.
    pub(crate) fn unseen_until(&self, collection: &str, after: Revision) -> Option<Revision> {
        let state = self.state.read();
        let oldest = state.collections.get(collection).map_or(state.absent_since, |found| found.oldest);
        (after < oldest && oldest <= state.loaded_at && state.remembers(after).is_ok()).then_some(oldest)
    }

    /// Adds the changes after `after` and up to `until`, if that is still where the history starts.
    pub(crate) fn prepend(&self, collection: &Arc<str>, after: Revision, changes: Vec<Change<T>>, until: Revision) {
        let mut state = self.state.write();
        let collection = state.collection(collection);
        if collection.oldest == until {
            collection.oldest = after;
            collection.history_bytes += changes.iter().map(Change::retained_bytes).sum::<usize>();
            changes.into_iter().rev().for_each(|change| collection.history.push_front(change.into()));
        }
    }

    /// False, too, if history no longer tells.
    pub(crate) fn is_unchanged_since(&self, key: &Key, revision: Revision) -> bool {
        let state = self.state.read();
        state.changes_after(&key.collection, revision).is_ok_and(|mut all| all.all(|change| change.name != key.name))
    }

    pub(crate) fn forget_history(&self) {
        let mut state = self.state.write();
        state.forgotten_before = state.revision;
        for collection in state.collections.values_mut() {
            collection.oldest = collection.last_change();
            (collection.history, collection.history_bytes) = Default::default();
        }
    }

    pub(crate) fn revision(&self) -> Revision {
        self.state.read().revision
    }

    pub(crate) fn get(&self, collection: &str, name: &str) -> Option<Arc<T>> {
        self.state.read().get(collection, name).cloned()
    }

    pub(crate) fn last_change(&self, collection: &str) -> Revision {
        let state = self.state.read();
        state.collections.get(collection).map_or(state.absent_since, Collection::last_change).max(state.loaded_at)
    }

    pub(crate) fn snapshot(&self, collection: &str) -> Snapshot<T> {
        let state = self.state.read();
        let values = state.collections.get(collection).map(|found| found.values.clone()).unwrap_or_default();
        Snapshot { revision: state.revision, values }
    }

    pub(crate) fn snapshots(&self) -> (Revision, Vec<Named<T>>) {
        let state = self.state.read();
        let revision = state.revision;
        let mut all: Vec<_> = (state.collections.iter().filter(|(_, found)| !found.values.is_empty()))
            .map(|(name, found)| (name.clone(), Snapshot { revision, values: found.values.clone() }))
            .collect();
        all.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        (revision, all)
    }

    /// Undoes the later changes on a copy, so no snapshot has to be kept for a page token that may never return.
    pub(crate) fn snapshot_at(&self, collection: &str, revision: Revision) -> Result<Snapshot<T>, RevisionError> {
        let state = self.state.read();
        if revision > state.revision {
            return Err(RevisionError::Future { current: state.revision });
        }
        state.remembers(revision)?;
        let later: Vec<_> = state.changes_after(collection, revision)?.cloned().collect();
        let mut values = state.collections.get(collection).map(|found| found.values.clone()).unwrap_or_default();
        drop(state);
        for change in later.iter().rev() {
            set(&mut values, &change.name, change.previous.clone());
        }
        Ok(Snapshot { revision, values })
    }

    pub(crate) fn watch(cache: &Arc<Self>, collection: &Arc<str>, after: Revision) -> Watch<T> {
        let mut state = cache.state.write();
        state.sweep(Instant::now(), &cache.limits);
        let (start, written) = (state.remembers(after), state.collection(collection).written.subscribe());
        Watch { cache: cache.clone(), collection: collection.clone(), start, seen: after, written }
    }

    pub(crate) fn commit_in_memory(&self, transaction: &Transaction) -> Result<Committed<T>, CommitError> {
        let mut state = self.state.write();
        let last_written = |key: &Key| state.get(&key.collection, &key.name).map(|record| record.revision());
        let prepared = transaction.prepare(state.revision + 1, last_written)?;
        state.apply(&prepared, &self.limits);
        Ok(prepared.committed())
    }

    /// Shows transactions that the backend has made durable.
    pub(crate) fn apply<'a>(&self, committed: impl IntoIterator<Item = &'a Prepared<T>>) {
        let mut state = self.state.write();
        committed.into_iter().for_each(|prepared| state.apply(prepared, &self.limits));
    }
}

fn set<T>(values: &mut OrdMap<Arc<str>, Arc<T>>, name: &Arc<str>, value: Option<Arc<T>>) -> Option<Arc<T>> {
    match value {
        Some(value) => values.insert(name.clone(), value),
        None => values.remove(name),
    }
}

impl<T: Record> State<T> {
    fn new(revision: Revision) -> Self {
        Self {
            revision,
            loaded_at: revision,
            absent_since: revision,
            swept_at: Instant::now(),
            forgotten_before: 0,
            collections: HashMap::new(),
        }
    }

    fn remembers(&self, revision: Revision) -> Result<(), RevisionError> {
        let oldest = self.forgotten_before;
        if revision < oldest { Err(RevisionError::Expired { oldest }) } else { Ok(()) }
    }

    fn get(&self, collection: &str, name: &str) -> Option<&Arc<T>> {
        self.collections.get(collection)?.values.get(name)
    }

    fn collection(&mut self, name: &Arc<str>) -> &mut Collection<T> {
        self.collections.entry(name.clone()).or_insert_with(|| Collection {
            values: OrdMap::new(),
            history: VecDeque::new(),
            history_bytes: 0,
            oldest: self.absent_since,
            written: watch::Sender::new(()),
        })
    }

    fn changes_after(
        &self,
        collection: &str,
        revision: Revision,
    ) -> Result<impl Iterator<Item = &Arc<Change<T>>>, RevisionError> {
        let collection = self.collections.get(collection);
        let oldest = collection.map_or(self.absent_since, |found| found.oldest);
        if revision < oldest {
            return Err(RevisionError::Expired { oldest });
        }
        Ok(collection.into_iter().flat_map(move |Collection { history, .. }| {
            history.range(history.partition_point(|change| change.revision <= revision)..)
        }))
    }

    fn apply(&mut self, prepared: &Prepared<T>, limits: &HistoryLimits) {
        let (revision, at) = (prepared.revision, Instant::now());
        self.revision = revision;
        for (key, current) in &prepared.records {
            let collection = self.collection(&key.collection);
            let previous = set(&mut collection.values, &key.name, current.clone());
            if previous.is_some() || current.is_some() {
                let (name, current) = (key.name.clone(), current.clone());
                collection.record(Change { name, revision, previous, current, departed: OnceLock::new(), at }, limits);
            }
        }
        self.sweep(at, limits);
    }

    /// Now and then, drops the old history of quiet collections, and the collections of which nothing is left.
    fn sweep(&mut self, now: Instant, limits: &HistoryLimits) {
        if now - self.swept_at < limits.age / SWEEPS_PER_AGE {
            return;
        }
        self.swept_at = now;
        self.collections.retain(|_, collection| {
            collection.trim(now, limits);
            collection.history.shrink_to(2 * collection.history.len());
            let unused =
                collection.values.is_empty() && collection.history.is_empty() && collection.written.is_closed();
            if unused {
                self.absent_since = self.absent_since.max(collection.oldest);
            }
            !unused
        });
    }
}

impl<T: Record> Collection<T> {
    fn last_change(&self) -> Revision {
        self.history.back().map_or(self.oldest, |change| change.revision)
    }

    fn record(&mut self, change: Change<T>, limits: &HistoryLimits) {
        let now = change.at;
        self.history_bytes += change.retained_bytes();
        self.history.push_back(Arc::new(change));
        self.trim(now, limits);
        self.written.send_replace(());
    }

    fn trim(&mut self, now: Instant, limits: &HistoryLimits) {
        while let Some(first) = self.history.front()
            && (self.history.len() > limits.changes || self.history_bytes > limits.bytes || now - first.at > limits.age)
        {
            self.oldest = first.revision;
            self.history_bytes -= first.retained_bytes();
            self.history.pop_front();
        }
    }
}
