//! Follows an object's causes to the objects that they wait for. It does no I/O.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::{
    Question,
    chain::{Cause, Link, Reason, age, seconds_since},
    evidence::{Evidence, Seen, item_of},
    release::Kubectl,
};
use crate::collector::item::{FOREGROUND, Item, ORPHAN, Uid};

/// How many seconds a controller has to act before it is suspected.
pub(super) const PATIENCE: i64 = 60;
/// How many siblings of one kind, state and list of finalizers are looked into.
const EXAMINED: usize = 12;
const DEEPEST: usize = 40;

pub(super) struct Tracer<'a> {
    pub(super) evidence: &'a Evidence,
    pub(super) question: &'a Question,
    pub(super) kubectl: Kubectl<'a>,
    /// The objects from the one that was asked about to the present one.
    pub(super) path: Vec<Uid>,
    explained: HashSet<Uid>,
}

/// An object that is being deleted.
#[derive(Clone, Copy)]
pub(super) struct Marked<'a> {
    pub(super) item: &'a Item,
    /// Null if it could not be read.
    pub(super) object: &'a Value,
    /// Seconds since its deletion was asked for.
    pub(super) waited: Option<i64>,
}

impl Marked<'_> {
    pub(super) fn is_recent(&self) -> bool {
        self.waited.is_some_and(|waited| waited < PATIENCE)
    }
}

impl<'a> Tracer<'a> {
    pub(super) fn new(evidence: &'a Evidence, question: &'a Question) -> Self {
        let kubectl = Kubectl(&question.kubectl_flags);
        Self { evidence, question, kubectl, path: Vec::new(), explained: HashSet::new() }
    }

    /// Why a marked object is still there. `None` if it has gone since it was listed.
    pub(super) fn explain(&mut self, listed: &Item) -> Option<Link> {
        let address = &listed.address;
        let aside = |reason, message: &str| Some(Link::new(address, vec![Cause::new(reason, message)]));
        if self.path.len() >= DEEPEST {
            return aside(Reason::Unknown, "the chain goes on: ask about this object");
        }
        if !self.explained.insert(address.uid.clone()) {
            return aside(Reason::Repeated, "it is explained above");
        }
        let object = match self.evidence.object(&address.resource, &address.namespace, &address.name) {
            Seen::Present(object) if object["metadata"]["uid"] == *address.uid => object,
            Seen::Present(_) | Seen::Absent => return None,
            Seen::Unknown => &Value::Null,
        };
        let fresh = item_of(&address.resource, object);
        let grace = object["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap_or(0);
        let overdue = seconds_since(&object["metadata"]["deletionTimestamp"], self.question.now);
        let waited = overdue.map(|overdue| overdue.saturating_add(grace).max(0));
        self.path.push(address.uid.clone());
        let causes = self.causes(Marked { item: fresh.as_ref().unwrap_or(listed), object, waited }, grace);
        self.path.pop();
        Some(Link { waited_seconds: waited, ..Link::new(address, causes) })
    }

    /// Links for many objects, of which like ones are folded.
    pub(super) fn each<'i>(
        &mut self,
        items: impl IntoIterator<Item = &'i Item>,
        mut link: impl FnMut(&mut Self, &Item) -> Option<Link>,
    ) -> Vec<Link> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for item in items {
            groups.entry((&item.address.resource, item.marked, &item.finalizers)).or_default().push(item);
        }
        let (mut links, unfolded) = (Vec::new(), self.question.unfolded);
        for group in groups.into_values() {
            let mut rest = group.into_iter();
            let examined = rest.by_ref().filter_map(|item| link(self, item));
            if unfolded {
                links.extend(examined);
                continue;
            }
            let mut folded = Link::fold(examined.take(EXAMINED).collect());
            if let Some(last) = folded.last_mut() {
                last.unexamined = rest.map(|item| last.sibling(&item.address.namespace, &item.address.name)).collect();
            }
            links.extend(folded);
        }
        links
    }

    /// Links for objects that have to go, whether or not their deletion has begun.
    pub(super) fn remaining<'i>(&mut self, items: impl IntoIterator<Item = &'i Item>, skips: &str) -> Vec<Link> {
        self.each(items, |tracer, item| {
            if item.marked {
                return tracer.explain(item);
            }
            let cause = Cause::new(Reason::NotDeleted, "it has not been deleted");
            Some(Link::new(&item.address, vec![cause.released_by(tracer.kubectl.delete(&item.address, skips))]))
        })
    }

    fn causes(&mut self, marked: Marked<'_>, grace: i64) -> Vec<Cause> {
        let Marked { item, object, .. } = marked;
        let mut causes = Vec::new();
        if grace > 0 {
            causes.push(self.grace_period(marked));
        }
        if item.address.resource.to_string() == "namespaces" {
            causes.extend(self.namespace(marked));
        }
        // Many finalizers rightly stay until the containers have stopped.
        let is_stopping = causes.iter().any(|cause| cause.reason == Reason::GracePeriod);
        // Last first, so that no command moves the finalizer that the next one tests.
        for (place, name) in item.finalizers.iter().enumerate().rev().filter(|_| !is_stopping) {
            let found = self.finalizer(marked, place).into_iter();
            causes.extend(found.map(|cause| Cause { finalizer: Some(name.to_string()), ..cause }));
        }
        if causes.is_empty() {
            causes.push(if object.is_null() {
                Cause::new(Reason::Unknown, "it has no finalizer, and could not be read")
            } else if marked.is_recent() {
                Cause::new(Reason::InProgress, "nothing holds it any more")
            } else {
                Cause::new(Reason::Interrupted, "nothing holds it, but its deletion was never finished")
                    .released_by(self.kubectl.delete(&item.address, "nothing"))
            });
        }
        causes
    }

    fn finalizer(&mut self, marked: Marked<'_>, place: usize) -> Vec<Cause> {
        let known = match (&*marked.item.address.resource.to_string(), &*marked.item.finalizers[place]) {
            (_, FOREGROUND) => return self.foreground(marked, place),
            (_, ORPHAN) => Some(self.orphaning(marked, place)),
            ("persistentvolumeclaims", "kubernetes.io/pvc-protection") => self.claim(marked, place),
            ("persistentvolumes", "kubernetes.io/pv-protection") => self.volume(marked, place),
            ("customresourcedefinitions.apiextensions.k8s.io", "customresourcecleanup.apiextensions.k8s.io") => {
                self.definition(marked, place)
            }
            _ => None,
        };
        vec![known.unwrap_or_else(|| self.foreign_finalizer(marked, place))]
    }

    fn foreign_finalizer(&self, Marked { item, object, waited }: Marked<'_>, place: usize) -> Cause {
        let name = &*item.finalizers[place];
        let field = format!("v:{}", json!(name));
        let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        let entries = entries.filter(|entry| entry["fieldsV1"]["f:metadata"]["f:finalizers"].get(&field).is_some());
        let managers = Vec::from_iter(entries.filter_map(|entry| entry["manager"].as_str().map(String::from)));
        let setter = if managers.is_empty() { "an unknown manager".into() } else { managers.join(" and ") };
        let wait = waited.map_or("is waiting".into(), |waited| format!("has waited {}", age(waited)));
        let skips = match name {
            "kubernetes.io/pvc-protection" => "the check that no Pod uses the claim".into(),
            "kubernetes.io/pv-protection" => "the check that no claim is bound to the volume".into(),
            "customresourcecleanup.apiextensions.k8s.io" => "deleting its instances, which stay in storage".into(),
            "batch.kubernetes.io/job-tracking" => "counting this Pod in the status of its Job".into(),
            "service.kubernetes.io/load-balancer-cleanup" => {
                "deleting the load balancer, which may stay and cost".into()
            }
            _ => format!("the cleanup that {name} stands for"),
        };
        let cause = Cause::new(Reason::Finalizer, format!("finalizer {name}, set by {setter}, {wait}"));
        Cause { managers, ..cause }.released_by(self.kubectl.remove_finalizer(item, place, skips))
    }

    /// A finalizer with nothing left to wait for, which `controller` should have removed.
    pub(super) fn unattended(&self, marked: Marked<'_>, place: usize, finding: &str, controller: &str) -> Cause {
        if marked.is_recent() {
            return Cause::new(Reason::InProgress, format!("{finding}, so {controller} should let it go soon"));
        }
        Cause::new(Reason::ControllerIdle, format!("{finding}, so {controller} seems not to run"))
            .released_by(self.kubectl.remove_finalizer(marked.item, place, "nothing"))
    }
}
