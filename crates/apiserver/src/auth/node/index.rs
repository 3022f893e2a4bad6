//! The references that the objects of one collection make, grouped by whom they make them for.
//!
//! Writes do nothing for it. Each reader brings it up to date from the store's history, so it is never stale, and it
//! stays empty until a node asks.

use std::{
    collections::{BTreeMap, HashMap, btree_map::Entry},
    sync::Arc,
};

use coracle_store::{Revision, RevisionError, Store};
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::references::{Kind, References};
use crate::stored::Stored;

type Reader = fn(&Value) -> Option<References>;

pub(super) struct Index {
    collection: Arc<str>,
    read: Reader,
    links: Mutex<Links>,
}

#[derive(Default)]
pub(super) struct Links {
    /// `None` before the first reader.
    as_of: Option<Revision>,
    /// How many times each holder refers to each object.
    by_holder: HashMap<String, BTreeMap<(Kind, String), usize>>,
}

impl Index {
    pub(super) fn new(collection: &str, read: Reader) -> Self {
        Self { collection: collection.into(), read, links: Mutex::default() }
    }

    /// It reflects every write that has been acknowledged.
    pub(super) fn current(&self, store: &Store<Stored>) -> MutexGuard<'_, Links> {
        let changed = store.last_change(&self.collection);
        let mut links = self.links.lock();
        if links.as_of.is_none_or(|as_of| self.catch_up(&mut links, store, as_of, changed).is_err()) {
            let snapshot = store.snapshot(&self.collection);
            *links = Links { as_of: Some(snapshot.revision()), ..Links::default() };
            snapshot.range("").filter_map(|(_, stored)| (self.read)(&stored.value())).for_each(|new| links.add(new));
        }
        links
    }

    /// Fails if the history no longer reaches back to `from`.
    fn catch_up(
        &self,
        links: &mut Links,
        store: &Store<Stored>,
        from: Revision,
        to: Revision,
    ) -> Result<(), RevisionError> {
        if from >= to {
            return Ok(());
        }
        let read = |stored: &Option<Arc<Stored>>| (self.read)(&stored.as_ref()?.value());
        let mut history = store.watch(&self.collection, from);
        while history.revision() < to {
            for change in history.ready()? {
                read(&change.current).into_iter().for_each(|new| links.add(new));
                read(&change.previous).into_iter().for_each(|old| links.remove(old));
            }
        }
        links.as_of = Some(history.revision());
        Ok(())
    }
}

impl Links {
    pub(super) fn has(&self, holder: &str, kind: Kind, key: &str) -> bool {
        self.by_holder.get(holder).is_some_and(|counts| counts.contains_key(&(kind, key.into())))
    }

    pub(super) fn all(&self, holder: &str, kind: Kind) -> impl Iterator<Item = &str> {
        let from_kind = self.by_holder.get(holder).map(|counts| counts.range((kind, String::new())..));
        from_kind.into_iter().flatten().map_while(move |((other, key), _)| (*other == kind).then_some(key.as_str()))
    }

    fn add(&mut self, References { holder, objects }: References) {
        for object in objects {
            *self.by_holder.entry(holder.clone()).or_default().entry(object).or_default() += 1;
        }
    }

    fn remove(&mut self, References { holder, objects }: References) {
        let Some(counts) = self.by_holder.get_mut(&holder) else { return };
        for object in objects {
            match counts.entry(object) {
                Entry::Occupied(mut count) if *count.get() > 1 => *count.get_mut() -= 1,
                Entry::Occupied(last) => drop(last.remove_entry()),
                Entry::Vacant(_) => {}
            }
        }
        if counts.is_empty() {
            self.by_holder.remove(&holder);
        }
    }
}
