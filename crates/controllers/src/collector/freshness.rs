//! Which kinds a census need not list.
//!
//! The collector has usually just written to an owner's dependents. Once a watch has reported such a write, it has
//! reported everything up to the owner's deletion too. That spares the largest kind, which is mostly Pods.

use std::{collections::HashMap, sync::Arc, time::Instant};

use coracle_client::ResourceType;
use parking_lot::Mutex;

use super::{
    item::{Item, Uid},
    machine::Input,
};

#[derive(Default)]
pub(super) struct Freshness {
    /// What each owner waits on, and a moment after it began to.
    waiting: Mutex<HashMap<Uid, (&'static str, Instant)>>,
    witnesses: Mutex<HashMap<Arc<ResourceType>, Witness>>,
}

/// An object that was still at this version at this moment, and has been written to since.
type Witness = (Instant, Arc<Item>);

impl Freshness {
    pub(super) fn observe(&self, input: &Input) {
        let mut waiting = self.waiting.lock();
        match input {
            Input::Seen(item) => match item.waits_on() {
                Some(new) if waiting.get(item.uid()).is_some_and(|(old, _)| *old == new) => {}
                Some(new) => _ = waiting.insert(item.uid().clone(), (new, Instant::now())),
                None => _ = waiting.remove(item.uid()),
            },
            Input::Removed(address) => _ = waiting.remove(&address.uid),
            Input::Unwatched(resource) => _ = self.witnesses.lock().remove(resource),
            _ => {}
        }
    }

    /// A write that was sent after `began` has succeeded on exactly this version.
    pub(super) fn wrote(&self, item: &Arc<Item>, began: Instant) {
        self.witnesses.lock().insert(item.address.resource.clone(), (began, item.clone()));
    }

    /// Objects whose next versions come after the deletions of all these owners.
    pub(super) fn witnesses<'a>(&self, owners: impl Iterator<Item = &'a Uid>) -> Vec<Arc<Item>> {
        let waiting = self.waiting.lock();
        let latest = owners.map(|uid| waiting.get(uid).map_or_else(Instant::now, |(_, since)| *since)).max();
        let witnesses = self.witnesses.lock();
        witnesses.values().filter(|(began, _)| Some(*began) > latest).map(|(_, item)| item.clone()).collect()
    }
}
