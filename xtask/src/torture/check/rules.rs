//! What must hold across keys, and of lists and watches.

use anyhow::{Result, bail, ensure};

use super::Changes;
use crate::torture::history::{EventKind, Expiry, History, List, Outcome, Revision, Time, Version, Watch};

pub fn check(history: &History, changes: &Changes) -> Result<()> {
    revisions_follow_time(history)?;
    history.lists.iter().try_for_each(|list| list_is_the_state(list, history, changes))?;
    history.watches.iter().try_for_each(|watch| watch_is_whole(watch, changes))?;
    history.expiries.iter().try_for_each(|expiry| expiry_has_a_cause(expiry, history))
}

/// Once anyone has seen a revision, a new write gets a higher one, and a new list none lower.
fn revisions_follow_time(history: &History) -> Result<()> {
    let mut seen = Vec::new();
    for operation in &history.operations {
        if let Outcome::Done(version) = operation.outcome {
            seen.push((operation.span.end, version.revision));
        }
    }
    seen.extend(history.lists.iter().map(|list| (list.span.end, list.revision)));
    seen.extend(history.watches.iter().flat_map(|watch| &watch.events).map(|event| (event.at, event.revision)));
    let reached = |time: Time| {
        seen.iter().filter(|(at, _)| *at < time).map(|(_, revision)| *revision).fold(history.floor, Revision::max)
    };
    for operation in &history.operations {
        if let Some(revision) = operation.acknowledged() {
            let reached = reached(operation.span.call);
            ensure!(revision > reached, "revision {reached} had been seen before {operation:?}");
        }
    }
    for list in history.lists.iter().filter(|list| list.is_current) {
        let reached = reached(list.span.call);
        ensure!(list.revision >= reached, "revision {reached} had been seen before {list:?}");
    }
    Ok(())
}

fn list_is_the_state(list: &List, history: &History, changes: &Changes) -> Result<()> {
    ensure!(list.items.values().all(|item| item.revision <= list.revision), "an item is newer than {list:?}");
    for (key, (revision, change)) in changes.latest(list.revision) {
        let is_right = match list.items.get(key) {
            Some(item) => item.revision == revision,
            None => change.is_deletion || may_hide_deletion(key, revision, list, history, changes),
        };
        ensure!(is_right, "revision {revision} is {change:?}, which is not shown by {list:?}");
    }
    Ok(())
}

/// Whether a delete of unknown outcome may have removed the value of `revision` in time for the list, unseen.
fn may_hide_deletion(key: &str, revision: Revision, list: &List, history: &History, changes: &Changes) -> bool {
    let covers = |watch: &Watch| {
        watch.from <= revision && watch.events.last().is_some_and(|last| last.revision >= list.revision)
    };
    let removed = changes.latest(revision)[key].1.write;
    let is_deleted_later = changes.after(list.revision).any(|(_, later)| later.is_deletion && later.write == removed);
    let mut unknown =
        history.operations.iter().filter(|operation| operation.key == key && operation.is_unknown_write());
    !is_deleted_later
        && !history.watches.iter().any(covers)
        && unknown.any(|operation| operation.request.is_delete() && operation.span.call <= list.span.end)
}

fn watch_is_whole(watch: &Watch, changes: &Changes) -> Result<()> {
    let (mut position, mut state) = (watch.from, watch.state.clone());
    for event in &watch.events {
        // A bookmark may repeat the position, and vouches for its own revision as well.
        let is_bookmark = event.change.is_none();
        let is_in_order = event.revision > position || is_bookmark && event.revision == position;
        ensure!(is_in_order, "a watch that had reached revision {position} went back to {event:?}");
        if let Some((&revision, change)) = changes.after(position).next()
            && (revision < event.revision || is_bookmark && revision == event.revision)
        {
            bail!("a watch skipped revision {revision}, {change:?}, before {event:?}");
        }
        position = event.revision;
        let Some((kind, key, write)) = &event.change else { continue };
        let before = match kind {
            EventKind::Deleted => state.remove(key),
            _ => state.insert(key.clone(), Version { write: *write, revision: position }),
        };
        let follows = match kind {
            EventKind::Added => before.is_none(),
            EventKind::Modified => before.is_some(),
            EventKind::Deleted => before.is_some_and(|before| before.write == *write),
        };
        ensure!(follows, "a watch that had {before:?} was sent {event:?}");
    }
    Ok(())
}

/// A round is too short for history to age out. Only a fault loses any, and only of what was written before its end.
fn expiry_has_a_cause(expiry: &Expiry, history: &History) -> Result<()> {
    let Some(fault) = history.faults.iter().rfind(|fault| fault.start <= expiry.at) else {
        bail!("no fault came before {expiry:?}");
    };
    let later = history.operations.iter().filter(|operation| operation.span.call > fault.end);
    let is_kept = later.filter_map(|operation| operation.acknowledged()).any(|revision| revision <= expiry.revision);
    ensure!(!is_kept, "{expiry:?} is of a revision that was written after {fault:?}");
    Ok(())
}
