//! What deleting an object does, for every kind. These are pure functions, which run again after a lost race.

use coracle_schema::time;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{
    kinds::{Dependents, Rules, Traits},
    object::{Json, Object},
};

pub(crate) const ORPHAN: &str = "orphan";
pub(crate) const FOREGROUND: &str = "foregroundDeletion";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Propagation {
    Orphan,
    Background,
    Foreground,
}

/// What a client asked of a deletion.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wishes {
    pub(crate) grace_period: Option<i64>,
    pub(crate) propagation: Option<Propagation>,
    /// The request used `orphanDependents: false`, which some kinds read differently from `Background`.
    pub(crate) legacy_cascade: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Plan {
    /// A deletion is under way, and this request adds nothing to it.
    Keep,
    /// As `Keep`, but only finalizers hold the object, and admission still has its say.
    Repeat,
    /// Store this, and leave the rest to finalizers or to the grace period.
    Mark(Value),
    /// Store this and then remove it. Watchers of a Pod see both steps.
    MarkAndRemove(Value),
    Remove,
}

pub(crate) struct Policy<'a> {
    pub(crate) rules: &'a dyn Rules,
    pub(crate) traits: &'a Traits,
    /// Without a collector, nothing would ever clear its finalizers.
    pub(crate) garbage_collection: bool,
}

impl Policy<'_> {
    pub(crate) fn plan(&self, stored: &Value, wishes: &Wishes, now: Timestamp) -> Plan {
        let mut wishes = wishes.clone();
        if stored.is_marked() && self.rules.holds_itself(stored) {
            return Plan::Keep;
        }
        let mut object = stored.clone();
        if !stored.is_marked() && self.rules.start_teardown(&mut object, &mut wishes, now) {
            object.meta_mut().set("deletionTimestamp", time::format(now));
            self.propagate(&mut object, wishes.propagation);
            return Plan::Mark(object);
        }
        let grace = match self.grace(stored, wishes.grace_period, now) {
            Grace::Pending => return Plan::Keep,
            Grace::Until(deadline, seconds) => Some((deadline, seconds)),
            Grace::None => None,
        };
        self.propagate(&mut object, wishes.propagation);
        let finalized = object.finalizers().is_empty();
        match grace {
            None if finalized => return Plan::Remove,
            None => mark(&mut object, deadline(stored).map_or(now, |earlier| earlier.min(now)), 0),
            Some((deadline, seconds)) => mark(&mut object, deadline, seconds),
        }
        match grace {
            Some((_, 0)) if finalized => Plan::MarkAndRemove(object),
            _ if object == *stored => Plan::Repeat,
            _ => Plan::Mark(object),
        }
    }

    /// Whether an update finishes a deletion. `stored` need not have had finalizers, so that a client's retry
    /// completes a removal that a crash cut short.
    pub(crate) fn update_removes(&self, stored: &Value, updated: &Value) -> bool {
        let due = stored.is_marked() && stored.meta()["deletionGracePeriodSeconds"].int() == 0;
        due && updated.finalizers().is_empty() && !self.rules.holds_itself(updated)
    }

    /// Turns the policy into a finalizer: the one asked for, else the one already there, else the kind's.
    fn propagate(&self, object: &mut Value, asked: Option<Propagation>) {
        if !self.garbage_collection || self.traits.dependents == Dependents::Never {
            return;
        }
        let propagation = asked.unwrap_or(match self.traits.dependents {
            _ if object.has_finalizer(FOREGROUND) => Propagation::Foreground,
            _ if object.has_finalizer(ORPHAN) => Propagation::Orphan,
            Dependents::Orphaned => Propagation::Orphan,
            _ => Propagation::Background,
        });
        object.set_finalizer(ORPHAN, propagation == Propagation::Orphan);
        object.set_finalizer(FOREGROUND, propagation == Propagation::Foreground);
    }

    fn grace(&self, stored: &Value, asked: Option<i64>, now: Timestamp) -> Grace {
        let asked = asked.map(|seconds| if seconds < 0 { 1 } else { seconds });
        let Some(seconds) = self.rules.grace_period(stored, asked) else { return Grace::None };
        let Some(deadline) = deadline(stored) else { return Grace::Until(after(now, seconds), seconds) };
        match (stored.meta()["deletionGracePeriodSeconds"].int(), asked) {
            (0, _) => Grace::None,
            (granted, Some(shorter)) if shorter < granted => match after(deadline, shorter - granted) {
                past if past < now => Grace::Until(now, shorter.min(1)),
                sooner => Grace::Until(sooner, shorter),
            },
            _ => Grace::Pending,
        }
    }
}

enum Grace {
    None,
    Pending,
    Until(Timestamp, i64),
}

fn deadline(object: &Value) -> Option<Timestamp> {
    time::parse(object.meta()["deletionTimestamp"].text())
}

fn after(start: Timestamp, seconds: i64) -> Timestamp {
    let limit = if seconds < 0 { Timestamp::UNIX_EPOCH } else { Timestamp::MAX };
    start.checked_add(SignedDuration::from_secs(seconds)).unwrap_or(limit)
}

fn mark(object: &mut Value, deadline: Timestamp, grace_period: i64) {
    if !object.is_marked() && object.meta()["generation"].int() > 0 {
        object.bump_generation();
    }
    object.meta_mut().set("deletionTimestamp", time::format(deadline));
    object.meta_mut().set("deletionGracePeriodSeconds", grace_period);
}
