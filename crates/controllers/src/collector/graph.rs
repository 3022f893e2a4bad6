//! Who owns whom, by UID, as far as the watches have told.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::item::{Address, Item, Uid};

#[derive(Default)]
pub(crate) struct Graph {
    items: HashMap<Uid, Arc<Item>>,
    /// Every UID that some item names as an owner, whether or not it is an item itself.
    owners: HashMap<Uid, Owner>,
}

#[derive(Default)]
pub(crate) struct Owner {
    pub(crate) dependents: BTreeSet<Uid>,
    /// The number of references to it that have `blockOwnerDeletion`.
    pub(crate) blockers: usize,
    /// What the server has said of the places where dependents expect it. They can disagree about its kind and name.
    pub(crate) findings: Vec<(Address, Finding)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Finding {
    /// This is final, since a UID is never used again.
    Absent,
    /// It was there when last asked about, and will be asked about again unless a watch reports it.
    Present,
    /// It is being asked about.
    Unknown,
}

impl Graph {
    pub(crate) fn item(&self, uid: &str) -> Option<&Arc<Item>> {
        self.items.get(uid)
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = &Arc<Item>> {
        self.items.values()
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    pub(crate) fn owner(&self, uid: &str) -> Option<&Owner> {
        self.owners.get(uid)
    }

    pub(crate) fn dependents(&self, uid: &str) -> impl Iterator<Item = &Uid> + use<'_> {
        self.owners.get(uid).into_iter().flat_map(|owner| &owner.dependents)
    }

    /// Puts `item` in the place of what the UID had, and returns that.
    pub(crate) fn replace(&mut self, uid: &Uid, item: Option<Arc<Item>>) -> Option<Arc<Item>> {
        let old = self.items.remove(uid);
        let old_references = || old.iter().flat_map(|old| &old.owners);
        for reference in old_references() {
            if let Some(owner) = self.owners.get_mut(&reference.uid) {
                owner.dependents.remove(uid);
                owner.blockers -= usize::from(reference.blocks());
            }
        }
        for reference in item.iter().flat_map(|item| &item.owners) {
            let owner = self.owners.entry(reference.uid.clone()).or_default();
            owner.dependents.insert(uid.clone());
            owner.blockers += usize::from(reference.blocks());
        }
        for reference in old_references() {
            if self.dependents(&reference.uid).next().is_none() {
                self.owners.remove(&reference.uid);
            }
        }
        self.items.extend(item.map(|item| (uid.clone(), item)));
        old
    }

    pub(crate) fn finding(&self, address: &Address) -> Option<Finding> {
        self.owner(&address.uid)?.findings.iter().find(|(other, _)| other == address).map(|(_, finding)| *finding)
    }

    /// Kept only while the UID has dependents.
    pub(crate) fn set_finding(&mut self, address: &Address, finding: Option<Finding>) {
        if let Some(Owner { findings, .. }) = self.owners.get_mut(&address.uid) {
            findings.retain(|(other, _)| other != address);
            findings.extend(finding.map(|finding| (address.clone(), finding)));
        }
    }
}
