//! What is to be done about one item, given the graph as it is now.

use std::collections::HashSet;

use coracle_client::Propagation;

use super::{
    graph::{Finding, Graph},
    item::{Address, FOREGROUND, Item, Kinds, ORPHAN, Reference},
};

/// A change to an item. Each is conditional on the item's UID and version.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Write {
    Delete(Propagation),
    SetOwners(Vec<Reference>),
    RemoveFinalizer(&'static str),
}

pub(crate) enum Decision {
    /// Nothing, until the item, an owner or a dependent changes.
    Leave,
    Write(Write),
    /// The server must first be asked about these owners.
    LookUp(Vec<Address>),
    /// An owner is of a kind that the server does not have. That never counts as absent: the kind may come back.
    AwaitKind,
}

/// Where an owner stands, for one of its dependents.
enum Standing {
    /// It exists, even if it is terminating for a reason of its own.
    Solid,
    /// It is being deleted in the foreground.
    Waiting,
    Absent,
    Unasked(Address),
    UnknownKind,
    /// An answer is on its way, or the reference can never be resolved.
    Undecided,
}

pub(crate) struct Facts<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) kinds: &'a Kinds,
    /// Whether the watches have caught up since this UID was seen to be marked, so that its dependents are all known.
    pub(crate) is_settled: &'a dyn Fn(&str) -> bool,
}

impl Facts<'_> {
    /// `may_close_cycle` spares a walk of the graph when the item has not changed since the last.
    pub(crate) fn decide(&self, item: &Item, may_close_cycle: bool) -> Decision {
        let is_orphaning = |reference: &Reference| {
            self.graph.item(&reference.uid).is_some_and(|owner| owner.waits_on() == Some(ORPHAN))
        };
        if item.owners.iter().any(is_orphaning) {
            return Decision::Write(Write::SetOwners(
                item.owners.iter().filter(|owner| !is_orphaning(owner)).cloned().collect(),
            ));
        }
        match item.waits_on() {
            Some(finalizer) => self.finish(item, finalizer, may_close_cycle),
            None if item.marked || item.owners.is_empty() => Decision::Leave,
            None => self.collect(item),
        }
    }

    fn finish(&self, item: &Item, finalizer: &'static str, may_close_cycle: bool) -> Decision {
        let is_held = self.graph.owner(item.uid()).is_some_and(|owner| finalizer == ORPHAN || owner.blockers > 0);
        if !is_held && (self.is_settled)(item.uid()) {
            Decision::Write(Write::RemoveFinalizer(finalizer))
        } else if may_close_cycle && self.has_waiting_dependent(item) && self.waits_for_itself(item) {
            Decision::Write(unblocked(item))
        } else {
            Decision::Leave
        }
    }

    fn collect(&self, item: &Item) -> Decision {
        let (mut solid, mut unasked, mut is_awaited, mut is_undecided) = (Vec::new(), Vec::new(), false, false);
        for reference in &item.owners {
            match self.standing(item, reference) {
                Standing::Solid => solid.push(reference),
                Standing::Waiting => is_awaited = true,
                Standing::Absent => {}
                Standing::Unasked(address) => unasked.push(address),
                Standing::UnknownKind => return Decision::AwaitKind,
                Standing::Undecided => is_undecided = true,
            }
        }
        if !unasked.is_empty() {
            return Decision::LookUp(unasked);
        }
        if is_undecided || solid.len() == item.owners.len() {
            return Decision::Leave;
        }
        Decision::Write(if !solid.is_empty() {
            Write::SetOwners(solid.into_iter().cloned().collect())
        } else if is_awaited && self.graph.owner(item.uid()).is_some() {
            // A dependent that is waiting too may be waiting for this item's owner, and then none could ever go.
            let may_deadlock = item.owners.iter().any(Reference::blocks) && self.has_waiting_dependent(item);
            if may_deadlock { unblocked(item) } else { Write::Delete(Propagation::Foreground) }
        } else if item.holds(ORPHAN) {
            Write::Delete(Propagation::Orphan)
        } else if item.holds(FOREGROUND) {
            Write::Delete(Propagation::Foreground)
        } else {
            Write::Delete(Propagation::Background)
        })
    }

    fn standing(&self, item: &Item, reference: &Reference) -> Standing {
        let namespace = &item.address.namespace;
        let mut findings = self.graph.owner(&reference.uid).into_iter().flat_map(|owner| &owner.findings);
        // This comes first because an owner's kind may have gone with it.
        if findings.any(|(address, finding)| *finding == Finding::Absent && reference.leads_to(namespace, address)) {
            return Standing::Absent;
        }
        let Some(resource) = self.kinds.of(reference) else { return Standing::UnknownKind };
        if let Some(owner) =
            self.graph.item(&reference.uid).filter(|owner| reference.leads_to(namespace, &owner.address))
        {
            return match owner.waits_on() {
                Some(_) if (self.is_settled)(owner.uid()) => Standing::Waiting,
                Some(_) => Standing::Undecided,
                None => Standing::Solid,
            };
        }
        if resource.namespaced && namespace.is_empty() {
            return Standing::Undecided;
        }
        let namespace = if resource.namespaced { namespace.clone() } else { Box::default() };
        let address =
            Address { resource: resource.clone(), namespace, name: reference.name.clone(), uid: reference.uid.clone() };
        match self.graph.finding(&address) {
            None => Standing::Unasked(address),
            Some(Finding::Absent) => Standing::Absent,
            Some(Finding::Present) => Standing::Solid,
            Some(Finding::Unknown) => Standing::Undecided,
        }
    }

    fn waiting(&self, uid: &str) -> Option<&Item> {
        self.graph.item(uid).map(|item| &**item).filter(|item| item.waits_on() == Some(FOREGROUND))
    }

    fn has_waiting_dependent(&self, item: &Item) -> bool {
        self.graph.dependents(item.uid()).any(|uid| self.waiting(uid).is_some())
    }

    /// Whether it holds up an owner that, in the end, holds it up.
    fn waits_for_itself(&self, item: &Item) -> bool {
        let (mut ahead, mut visited) = (vec![item], HashSet::new());
        while let Some(dependent) = ahead.pop() {
            let held_up = dependent.owners.iter().filter(|reference| reference.blocks());
            ahead.extend(
                held_up
                    .filter_map(|reference| self.waiting(&reference.uid))
                    .filter(|owner| visited.insert(owner.uid())),
            );
        }
        visited.contains(item.uid())
    }

    /// A reference to an owner that exists, in a namespace where the item cannot reach it.
    pub(crate) fn misplaced<'i>(&self, item: &'i Item) -> Option<&'i Reference> {
        item.owners.iter().find(|reference| {
            let owner = self.graph.item(&reference.uid).map(|owner| &owner.address);
            owner.is_some_and(|owner| owner.resource.namespaced && owner.namespace != item.address.namespace)
        })
    }
}

fn unblocked(item: &Item) -> Write {
    let unblock = |reference: &Reference| Reference {
        block_owner_deletion: reference.block_owner_deletion.map(|_| false),
        ..reference.clone()
    };
    Write::SetOwners(item.owners.iter().map(unblock).collect())
}
