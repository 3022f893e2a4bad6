//! Waits that are the garbage collector's to end.

use std::sync::Arc;

use super::{
    chain::{Cause, Link, Reason},
    evidence::{Evidence, Seen},
    trace::{Marked, Tracer},
};
use crate::{
    collector::item::{FOREGROUND, Item, ORPHAN, Reference},
    inspect::text::count,
};

const IDLE: &str = "the garbage collector seems not to run";

impl Tracer<'_> {
    pub(super) fn foreground(&mut self, marked: Marked<'_>, place: usize) -> Vec<Cause> {
        let (owner, evidence) = (marked.item, self.evidence);
        let Some(survey) = self.evidence.survey(&owner.address.namespace) else { return Vec::new() };
        let blocks = |reference: &Reference| reference.uid == *owner.uid() && reference.blocks();
        let blockers = survey.dependents(owner.uid()).map(Arc::as_ref).filter(|item| item.owners.iter().any(blocks));
        let (tried, untried): (Vec<_>, Vec<_>) =
            blockers.partition(|item| item.marked || uncollectable(item, evidence).is_some());
        let waiting = tried.len();
        let links = self.each(tried, |tracer, item| {
            let cause = if tracer.path.contains(item.uid()) {
                Cause::new(Reason::Cycle, "it is further up this chain, so they wait for each other")
            } else if item.marked {
                return tracer.explain(item);
            } else {
                uncollectable(item, evidence)?
            };
            let skips = format!("the wait of {} for {}, which is not deleted by this", named(owner), named(item));
            Some(Link::new(&item.address, vec![cause.released_by(tracer.kubectl.unblock(item, owner.uid(), skips))]))
        });
        let mut causes = Vec::new();
        if waiting > 0 {
            let message = format!("{FOREGROUND} waits for {}", count(waiting, "blocking dependent"));
            causes.push(Cause::new(Reason::BlockingDependents, message).waiting_for(links));
        }
        if untried.is_empty() && waiting > 0 {
            return causes;
        }
        let dependents = count(untried.len(), "blocking dependent");
        let (reason, message, skips) = match (untried.is_empty(), survey.is_complete()) {
            _ if marked.is_recent() => {
                causes.push(Cause::new(Reason::InProgress, format!("{FOREGROUND} waits for the garbage collector")));
                return causes;
            }
            (true, true) => (Reason::CollectorIdle, format!("no dependent blocks it, so {IDLE}"), "nothing"),
            (true, false) => (
                Reason::Unknown,
                format!("a dependent of a kind that was not read blocks it, or {IDLE}"),
                "the wait for any such dependent",
            ),
            (false, _) => (
                Reason::CollectorIdle,
                format!("nothing has deleted {dependents}, so {IDLE}, or its deletes are refused"),
                "deleting its dependents first: they stay until a collector deletes them",
            ),
        };
        let links = self.each(untried, |_, item| Some(Link::new(&item.address, Vec::new())));
        let release = self.kubectl.remove_finalizer(owner, place, skips);
        causes.push(Cause::new(reason, message).waiting_for(links).released_by(release));
        causes
    }

    /// Removing this finalizer early turns orphaning into deletion, so that is offered only once no dependent is left.
    pub(super) fn orphaning(&mut self, marked: Marked<'_>, place: usize) -> Cause {
        let owner = marked.item;
        let survey = self.evidence.survey(&owner.address.namespace);
        let Some(survey) = survey.filter(|_| !marked.is_recent()) else {
            return Cause::new(Reason::InProgress, format!("{ORPHAN} waits for the garbage collector"));
        };
        let dependents = Vec::from_iter(survey.dependents(owner.uid()).map(Arc::as_ref));
        if !dependents.is_empty() {
            let number = count(dependents.len(), "dependent");
            let message = format!("nothing has orphaned {number}, so {IDLE}, or its patches are refused");
            let links = self.each(dependents, |tracer, item| {
                let release = tracer.kubectl.disown(item, owner.uid(), "nothing; ask again for the next step");
                let cause = Cause::new(Reason::StillOwned, "it still names that owner").released_by(release);
                Some(Link::new(&item.address, vec![cause]))
            });
            return Cause::new(Reason::CollectorIdle, message).waiting_for(links);
        }
        if !survey.is_complete() {
            let message = format!("a dependent of a kind that was not read has yet to be orphaned, or {IDLE}");
            return Cause::new(Reason::Unknown, message);
        }
        Cause::new(Reason::CollectorIdle, format!("no dependent is left to orphan, so {IDLE}"))
            .released_by(self.kubectl.remove_finalizer(owner, place, "nothing"))
    }

    /// Why the collector has not deleted an object that is not marked.
    pub(super) fn uncollected(&self, item: &Item) -> Option<Cause> {
        let (kinds, namespace) = (&self.evidence.kinds, &*item.address.namespace);
        let mut is_unsure = false;
        for reference in &item.owners {
            let Some(resource) = kinds.of(reference).filter(|kind| !kind.namespaced || !namespace.is_empty()) else {
                is_unsure |= self.evidence.cannot_discover(reference);
                continue;
            };
            match self.evidence.object(resource, namespace, &reference.name) {
                Seen::Present(owner) if owner["metadata"]["uid"] == *reference.uid => {
                    let is_marked = owner["metadata"]["deletionTimestamp"].is_string();
                    let state = if is_marked { "is being deleted: ask about that" } else { "exists" };
                    let message = format!("its owner {}/{} {state}", reference.kind, reference.name);
                    return Some(Cause::new(Reason::LivingOwner, message));
                }
                Seen::Present(_) | Seen::Absent => {}
                Seen::Unknown => is_unsure = true,
            }
        }
        if is_unsure || item.owners.is_empty() {
            return None;
        }
        Some(match uncollectable(item, self.evidence) {
            Some(cause) => cause.released_by(self.kubectl.delete(&item.address, "the check that its owner is gone")),
            None => {
                Cause::new(Reason::CollectorIdle, format!("its owners are gone, so unless they have just gone, {IDLE}"))
                    .released_by(self.kubectl.delete(&item.address, "nothing"))
            }
        })
    }
}

/// The collector leaves an object alone for as long as it cannot look up one of its owners.
fn uncollectable(item: &Item, evidence: &Evidence) -> Option<Cause> {
    item.owners.iter().find_map(|reference| {
        let Reference { api_version, kind, name, .. } = reference;
        let (reason, fault) = match evidence.kinds.of(reference) {
            None if evidence.cannot_discover(reference) => {
                let message = format!(
                    "it is not collected while {api_version}, the API of its owner {kind}/{name}, fails discovery"
                );
                return Some(Cause::new(Reason::DiscoveryFailure, message));
            }
            None => (
                Reason::UnknownOwnerKind,
                format!("its owner {kind}/{name} is of a kind that {api_version} does not serve"),
            ),
            Some(resource) if resource.namespaced && !item.address.resource.namespaced => {
                (Reason::NamespacedOwner, format!("it is cluster-scoped and its owner {kind}/{name} is namespaced"))
            }
            Some(_) => return None,
        };
        Some(Cause::new(reason, format!("{fault}, so it is never collected")))
    })
}

fn named(item: &Item) -> String {
    format!("{}/{}", item.address.resource.kind, item.address.name)
}
