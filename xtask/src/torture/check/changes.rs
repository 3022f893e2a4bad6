//! Every change that anyone saw, by revision. A restart can hide some from all, so there may have been more.

use std::{
    collections::BTreeMap,
    ops::Bound::{Excluded, Unbounded},
};

use anyhow::{Context, Result, ensure};

use crate::torture::history::{EventKind, History, Outcome, Revision, Time, Version, WriteId};

#[derive(Debug, PartialEq)]
pub struct Change {
    pub key: String,
    /// The one that it stored, or that it removed.
    pub write: WriteId,
    pub is_deletion: bool,
}

/// What shows that a write took effect.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub first: Time,
    /// Not known if it was seen only as it was deleted.
    pub revision: Option<Revision>,
}

#[derive(Default)]
pub struct Changes {
    by_revision: BTreeMap<Revision, Change>,
    sightings: BTreeMap<WriteId, Sighting>,
}

impl Changes {
    /// Fails if witnesses disagree, or saw what nobody asked for.
    pub fn of(history: &History) -> Result<Self> {
        let mut changes = Self::default();
        for operation in &history.operations {
            if let Outcome::Done(version) = operation.outcome {
                let is_own = operation.request.write().is_none_or(|write| write == version.write);
                ensure!(is_own, "a write was answered with another's value: {operation:?}");
                changes.witness(operation.span.end, &operation.key, version, operation.request.is_delete())?;
            }
        }
        for list in &history.lists {
            list.items.iter().try_for_each(|(key, version)| changes.witness(list.span.end, key, *version, false))?;
        }
        for event in history.watches.iter().flat_map(|watch| &watch.events) {
            if let Some((kind, key, write)) = &event.change {
                let version = Version { write: *write, revision: event.revision };
                changes.witness(event.at, key, version, *kind == EventKind::Deleted)?;
            }
        }
        changes.ensure_asked_for(history)?;
        Ok(changes)
    }

    fn witness(&mut self, at: Time, key: &str, Version { write, revision }: Version, is_deletion: bool) -> Result<()> {
        let change = || Change { key: key.into(), write, is_deletion };
        let known = self.by_revision.entry(revision).or_insert_with(change);
        ensure!(*known == change(), "revision {revision} is both {known:?} and {:?}", change());
        let sighting = self.sightings.entry(write).or_insert(Sighting { first: at, revision: None });
        sighting.first = sighting.first.min(at);
        if !is_deletion {
            let known = *sighting.revision.get_or_insert(revision);
            ensure!(known == revision, "write {write} took effect twice, at revisions {known} and {revision}");
        }
        Ok(())
    }

    fn ensure_asked_for(&self, history: &History) -> Result<()> {
        let possible =
            history.operations.iter().filter(|write| write.acknowledged().is_some() || write.is_unknown_write());
        let (mut deletes, writes): (Vec<_>, Vec<_>) = possible.partition(|write| write.request.is_delete());
        let writes: BTreeMap<_, _> = writes.into_iter().map(|write| (write.request.write(), write)).collect();
        for (revision, change) in &self.by_revision {
            let unasked = || format!("no request that may have succeeded explains revision {revision}, {change:?}");
            let first_seen = self.sightings[&change.write].first;
            let write = writes.get(&Some(change.write));
            write.filter(|write| write.key == change.key && write.span.call <= first_seen).with_context(unasked)?;
            if change.is_deletion {
                let acknowledged = deletes.iter().position(|delete| delete.acknowledged() == Some(*revision));
                let unknown =
                    || deletes.iter().position(|delete| delete.key == change.key && delete.is_unknown_write());
                let cause = acknowledged.or_else(unknown).with_context(unasked)?;
                deletes.swap_remove(cause);
            }
        }
        Ok(())
    }

    pub fn sighting(&self, write: WriteId) -> Option<Sighting> {
        self.sightings.get(&write).copied()
    }

    pub fn after(&self, revision: Revision) -> impl Iterator<Item = (&Revision, &Change)> {
        self.by_revision.range((Excluded(revision), Unbounded))
    }

    /// The last change to each key, up to and including a revision.
    pub fn latest(&self, revision: Revision) -> BTreeMap<&str, (Revision, &Change)> {
        self.by_revision.range(..=revision).map(|(revision, change)| (&*change.key, (*revision, change))).collect()
    }
}
