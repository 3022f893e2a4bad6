//! Anomalies put into a true history, each as slight as it can be.

use fastrand::Rng;

use crate::torture::history::{EventKind, History, Operation, Outcome, Request, Revision};

/// Makes one get miss the last write that was acknowledged before it began. Also returns the key.
pub fn stale_read(history: &History, rng: &mut Rng) -> Option<(History, String)> {
    let stale_outcome = |get: &Operation| {
        let earlier = history.operations.iter().filter(|write| write.key == get.key && write.span.end < get.span.call);
        let mut writes: Vec<_> = earlier.filter(|write| write.acknowledged().is_some()).collect();
        writes.sort_by_key(|write| write.acknowledged());
        let [.., overwritten, _] = writes[..] else { return None };
        (!overwritten.request.is_delete()).then(|| overwritten.outcome.clone())
    };
    let is_answered = |get: &Operation| matches!(get.outcome, Outcome::Done(_) | Outcome::Missing);
    let gets = history.operations.iter().enumerate().filter(|(_, get)| get.request == Request::Get && is_answered(get));
    let (index, outcome) =
        rng.choice(gets.filter_map(|(index, get)| Some((index, stale_outcome(get)?))).collect::<Vec<_>>())?;
    let mut spoiled = history.clone();
    spoiled.operations[index].outcome = outcome;
    Some((spoiled, history.operations[index].key.clone()))
}

/// Takes an acknowledged modification out of one watch, whose other events still make sense. Also returns its revision.
pub fn dropped_event(history: &History, rng: &mut Rng) -> Option<(History, Revision)> {
    let mut candidates = Vec::new();
    for (watch, events) in history.watches.iter().map(|watch| &watch.events).enumerate() {
        // Without its last event a watch is only shorter.
        for (index, event) in events.iter().enumerate().rev().skip(1) {
            let is_acknowledged =
                || history.operations.iter().any(|write| write.acknowledged() == Some(event.revision));
            if matches!(event.change, Some((EventKind::Modified, ..))) && is_acknowledged() {
                candidates.push((watch, index));
            }
        }
    }
    let (watch, index) = rng.choice(candidates)?;
    let mut spoiled = history.clone();
    let dropped = spoiled.watches[watch].events.remove(index);
    Some((spoiled, dropped.revision))
}
