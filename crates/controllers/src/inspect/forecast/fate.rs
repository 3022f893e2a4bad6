//! Reads off a played delete what became of one object, and why.

use super::{
    Forecast, Remains,
    holdings::is_pod,
    model::{CLEANUP, protection},
};
use crate::collector::item::{FOREGROUND, Item, Uid};

pub(super) enum Fate<'a> {
    /// With what must happen first, if the cluster sees to that by itself.
    Deleted(Option<&'static str>),
    /// It is garbage, or its deletion is under way.
    GoingAnyway,
    Waiting {
        finalizers: Vec<&'a str>,
        dependents: Vec<&'a Uid>,
        contents: Vec<&'a Uid>,
    },
    /// It is deleted only after a finalizer elsewhere is cleared. These are its owners, or else its holders.
    Later(Vec<&'a Uid>),
    Orphaned,
    /// By these owners. With none, it has a reference that the collector cannot follow.
    Kept(Vec<&'a Uid>),
    Refused,
}

impl Forecast<'_> {
    /// `None` if the delete has no bearing on it.
    pub(super) fn fate(&self, item: &Item) -> Option<Fate<'_>> {
        let uid = item.uid();
        let Some(before) = self.before.get(uid) else { return self.below.contains(uid).then_some(Fate::GoingAnyway) };
        let Some(after) = self.after.get(uid) else {
            let protected = before.finalizers.iter().find_map(|name| protection(before, name));
            return Some(Fate::Deleted(protected.or(is_pod(item).then_some("after any grace period"))));
        };
        if self.refused.contains(uid) {
            return Some(Fate::Refused);
        }
        let is_going = |uid: &Uid| {
            self.involved.contains(uid)
                && !(self.in_the_end.contains_key(uid) && self.after.get(uid).is_some_and(|item| !item.marked))
        };
        let mut above = item.owners.iter().map(|reference| &reference.uid).chain(self.holdings.holders(uid));
        let is_touched = uid == self.target
            || self.below.contains(uid) && above.any(|other| self.below.contains(other) && is_going(other))
            || self.otherwise.contains_key(uid)
            || Remains::of(&self.before, uid) != Remains::of(&self.after, uid);
        if !is_touched {
            return None;
        }
        let owners = after.owners.iter().map(|reference| &reference.uid);
        Some(if after.marked {
            self.waiting(after)
        } else if !self.in_the_end.contains_key(uid) {
            let holders = self.holdings.holders(uid).iter().filter(|holder| is_going(holder));
            let is_owned_for_good = after.owners.is_empty() || owners.clone().any(|owner| !is_going(owner));
            Fate::Later(if is_owned_for_good { holders.collect() } else { owners.collect() })
        } else if self.orphans.contains(uid) {
            Fate::Orphaned
        } else {
            let owners = owners.filter(|owner| self.after.contains_key(*owner) || !self.involved.contains(owner));
            let (going, staying): (Vec<_>, Vec<_>) = owners.partition(|owner| is_going(owner));
            Fate::Kept(if staying.is_empty() { going } else { staying })
        })
    }

    fn waiting<'a>(&'a self, item: &'a Item) -> Fate<'a> {
        let blocks = |dependent: &Item| {
            dependent.owners.iter().any(|reference| reference.uid == *item.uid() && item.is_held_by(reference))
        };
        let dependents = self.survey.dependents(item.uid()).filter_map(|dependent| self.after.get(dependent.uid()));
        let dependents = Vec::from_iter(dependents.filter(|dependent| blocks(dependent)).map(|other| other.uid()));
        // What is not terminating yet is waiting its turn, and holds nothing up.
        let is_stuck = |uid: &&Uid| self.after.get(*uid).is_some_and(|held| held.marked);
        let contents = Vec::from_iter(self.holdings.contents(item.uid()).iter().filter(is_stuck));
        let is_explained = |name: &str| match name {
            FOREGROUND => !dependents.is_empty(),
            CLEANUP => !contents.is_empty(),
            _ => false,
        };
        let finalizers = item.finalizers.iter().map(|name| &**name).filter(|name| !is_explained(name)).collect();
        Fate::Waiting { finalizers, dependents, contents }
    }
}
