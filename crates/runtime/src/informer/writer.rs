//! Carries a feed's steps into one cache.

use std::{
    collections::{HashMap, HashSet},
    sync::Weak,
};

use super::{
    cache::{Cache, FeedProgress, Update},
    feed::Step,
};
use crate::Key;

pub(super) trait Sink: Send {
    /// Returns whether anyone still wants the cache.
    fn take(&mut self, feed: &str, step: &Step) -> bool;
    fn wake(&self);
}

pub(super) struct Writer<K> {
    cache: Weak<Cache<K>>,
    lists: HashMap<String, Staged<K>>,
}

/// A list under way. Readers see none of it until it is whole.
struct Staged<K> {
    seen: HashSet<Key>,
    updates: Vec<(Key, Update<K>)>,
    /// How many of the program's own writes came before the list was asked for, and so are in it.
    covered_writes: u64,
}

impl<K> Writer<K> {
    pub(super) fn new(cache: Weak<Cache<K>>) -> Self {
        Self { cache, lists: HashMap::new() }
    }
}

impl<K> Staged<K> {
    fn new(covered_writes: u64) -> Self {
        Self { seen: HashSet::new(), updates: Vec::new(), covered_writes }
    }

    fn commit(self, cache: &Cache<K>, feed: &str) {
        let initial = !cache.progress.borrow().0.get(feed).is_some_and(|progress| progress.listed);
        let missed = cache.keys(feed).into_iter().filter(|key| !self.seen.contains(key));
        cache.apply(missed.map(|key| (key, Update::Remove(None))).chain(self.updates), initial);
        cache.own_writes.lock().cover(feed, self.covered_writes);
    }
}

impl<K: Send + Sync> Sink for Writer<K> {
    fn take(&mut self, feed: &str, step: &Step) -> bool {
        let Some(cache) = self.cache.upgrade() else { return false };
        let report = |change: &dyn Fn(&mut FeedProgress)| {
            cache.progress.send_modify(|progress| change(progress.0.entry(feed.into()).or_default()));
        };
        // Versions are numbers on every server that keeps to Kubernetes 1.35's promise. Any other makes no one wait.
        let reach = |version: &str| {
            report(&|progress| {
                (progress.listed, progress.version, progress.error) = (true, version.parse().unwrap_or(u64::MAX), None);
            });
        };
        match step {
            Step::Listing => drop(self.lists.insert(feed.into(), Staged::new(cache.own_writes.lock().count()))),
            Step::Listed(raw) => {
                let list = self.lists.entry(feed.into()).or_insert_with(|| Staged::new(0));
                list.seen.insert(raw.key.clone());
                list.updates.extend(cache.update_for(raw).map(|update| (raw.key.clone(), update)));
            }
            Step::Complete(version) => {
                self.lists.remove(feed).unwrap_or_else(|| Staged::new(0)).commit(&cache, feed);
                reach(version);
            }
            Step::Changed(raw) => {
                cache.apply(cache.update_for(raw).map(|update| (raw.key.clone(), update)), false);
                reach(&raw.version);
            }
            Step::Removed(raw) => {
                cache.apply([(raw.key.clone(), Update::Remove(cache.hold(raw).ok()))], false);
                reach(&raw.version);
            }
            Step::Advanced(version) => reach(version),
            Step::Idle(ping) => report(&|progress| progress.answered = *ping),
            Step::Failed(error) => {
                self.lists.remove(feed);
                report(&|progress| progress.error = Some(error.clone()));
            }
            Step::Dropped => {
                self.lists.remove(feed);
                Staged::new(u64::MAX).commit(&cache, feed);
                cache.progress.send_modify(|progress| drop(progress.0.remove(feed)));
            }
        }
        true
    }

    fn wake(&self) {
        self.cache.upgrade().inspect(|cache| cache.progress.send_modify(|_| {}));
    }
}
