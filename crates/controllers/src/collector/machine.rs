//! The collector without I/O: [`Input`]s go in, [`Effect`]s come out, and a test can choose their order.
//!
//! It is level-triggered. An input only updates the graph and queues the items that it may bear on, and each is then
//! decided afresh, so a merged or repeated event does no harm.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use coracle_client::ResourceType;

use super::{
    decision::{Decision, Facts, Write},
    graph::{Finding, Graph},
    item::{Address, Item, Kinds, Reference, Uid},
};

pub(crate) enum Input {
    Kinds(Kinds),
    Seen(Arc<Item>),
    /// A watch reported that the object is gone.
    Removed(Address),
    /// The resource is no longer watched, which says nothing of whether its objects exist.
    Unwatched(Arc<ResourceType>),
    /// The write was made, or the item has changed or gone. Either way a watch will have more to say.
    Wrote(Arc<Item>),
    WriteFailed(Uid),
    /// `Unknown` if the lookup failed.
    LookedUp(Address, Finding),
    Settled,
    /// Whether a census, begun after this version of an owner was seen, found a dependent that should hold it.
    Counted {
        owner: Arc<Item>,
        is_held: bool,
    },
    Resume(Paused),
}

#[derive(Debug)]
pub(crate) enum Effect {
    Write(Arc<Item>, Write),
    /// Ask the server whether the address holds its UID.
    LookUp(Address),
    /// Let every watch catch up, and then give [`Input::Settled`].
    Settle,
    /// Ask the server whether anything holds this owner, and give [`Input::Counted`]. The watches may be behind.
    Count(Arc<Item>),
    /// Give [`Input::Resume`] after a delay that grows with the number of earlier pauses.
    Pause(Paused, u32),
    ReportMisplaced(Arc<Item>, Reference),
}

#[derive(Debug)]
pub(crate) enum Paused {
    Write(Uid),
    LookUp(Address),
}

/// Keeps the pause between two censuses of an owner under three seconds.
const MAX_CENSUS_BACKOFF: u32 = 7;

#[derive(Default)]
pub(crate) struct Machine {
    graph: Graph,
    kinds: Kinds,
    /// Only for the items of which there is something to remember.
    work: HashMap<Uid, Work>,
    /// How often each address that is being asked about has been paused.
    lookups: HashMap<Address, u32>,
    queue: Queue,
    awaiting_kind: BTreeSet<Uid>,
    /// The owners that began to wait, and the number of the first settling that covers each.
    unsettled: BTreeMap<Uid, u64>,
    settlings_begun: u64,
    is_settling: bool,
    effects: VecDeque<Effect>,
}

#[derive(Default)]
struct Work {
    /// A write or a census is under way, or paused after a failure.
    is_busy: bool,
    /// The version that has been written to, and so is out of date.
    spent: Option<Box<str>>,
    failures: u32,
    /// A census has found nothing that holds it, since it began to wait.
    is_counted: bool,
    may_close_cycle: bool,
    is_reported: bool,
}

#[derive(Default)]
struct Queue {
    order: VecDeque<Uid>,
    members: HashSet<Uid>,
}

impl Queue {
    fn add<'a>(&mut self, uids: impl IntoIterator<Item = &'a Uid>) {
        self.order.extend(uids.into_iter().filter(|&uid| self.members.insert(uid.clone())).cloned());
    }

    fn take(&mut self) -> Option<Uid> {
        self.order.pop_front().inspect(|uid| _ = self.members.remove(uid))
    }
}

impl Machine {
    pub(crate) fn take(&mut self, input: Input) {
        match input {
            Input::Kinds(kinds) => {
                self.kinds = kinds;
                self.queue.add(&std::mem::take(&mut self.awaiting_kind));
            }
            Input::Seen(item) => self.replace(&item.uid().clone(), Some(item)),
            Input::Removed(address) => {
                self.replace(&address.uid, None);
                self.find(&address, Some(Finding::Absent));
            }
            Input::Unwatched(resource) => {
                let items = self.graph.items().filter(|item| item.address.resource == resource);
                for uid in BTreeSet::from_iter(items.map(|item| item.uid().clone())) {
                    self.replace(&uid, None);
                }
            }
            Input::Wrote(item) => {
                if let Some(work) = self.work.get_mut(item.uid()) {
                    (work.is_busy, work.failures, work.spent) = (false, 0, Some(item.version.clone()));
                    self.queue.add([item.uid()]);
                }
            }
            Input::WriteFailed(uid) => {
                if let Some(work) = self.work.get_mut(&uid) {
                    self.effects.push_back(Effect::Pause(Paused::Write(uid), work.failures));
                    work.failures = work.failures.saturating_add(1);
                }
            }
            Input::Counted { owner, is_held } => self.counted(&owner, is_held),
            Input::Resume(Paused::Write(uid)) => {
                self.work.entry(uid.clone()).and_modify(|work| work.is_busy = false);
                self.queue.add([&uid]);
            }
            Input::LookedUp(address, finding) => self.looked_up(address, finding),
            Input::Resume(Paused::LookUp(address)) => self.look_again(address),
            Input::Settled => {
                self.is_settling = false;
                for (uid, _) in self.unsettled.extract_if(.., |_, covered_by| *covered_by <= self.settlings_begun) {
                    self.queue.add(self.graph.dependents(&uid).chain([&uid]));
                }
            }
        }
    }

    pub(crate) fn next_effect(&mut self) -> Option<Effect> {
        if !self.is_settling && !self.unsettled.is_empty() {
            (self.is_settling, self.settlings_begun) = (true, self.settlings_begun + 1);
            return Some(Effect::Settle);
        }
        while self.effects.is_empty() {
            let uid = self.queue.take()?;
            self.consider(&uid);
        }
        self.effects.pop_front()
    }

    pub(crate) fn objects(&self) -> usize {
        self.graph.len()
    }

    pub(crate) fn backlog(&self) -> usize {
        self.queue.order.len()
    }

    fn counted(&mut self, owner: &Item, is_held: bool) {
        let (uid, present) = (owner.uid(), self.graph.item(owner.uid()));
        let Some(work) = self.work.get_mut(uid) else { return };
        if is_held {
            self.effects.push_back(Effect::Pause(Paused::Write(uid.clone()), work.failures.min(MAX_CENSUS_BACKOFF)));
            work.failures = work.failures.saturating_add(1);
        } else {
            // A second delete may have changed its policy meanwhile.
            work.is_counted = present.is_some_and(|present| present.waits_on() == owner.waits_on());
            (work.is_busy, work.failures) = (false, 0);
            self.queue.add([uid]);
        }
    }

    fn replace(&mut self, uid: &Uid, new: Option<Arc<Item>>) {
        let old = self.graph.replace(uid, new.clone());
        let [was, is] = [&old, &new].map(|item| item.as_ref().map(|item| item.waits_on()));
        if was != is {
            self.queue.add(self.graph.dependents(uid));
            self.work.entry(uid.clone()).and_modify(|work| work.is_counted = false);
            self.unsettled.remove(uid);
            self.unsettled.extend(is.flatten().map(|_| (uid.clone(), self.settlings_begun + 1)));
        }
        let is_waiting = |owner: &&Uid| self.graph.item(owner).is_some_and(|owner| owner.waits_on().is_some());
        self.queue.add(old.iter().flat_map(|old| &old.owners).map(|reference| &reference.uid).filter(is_waiting));
        match new {
            Some(item) if item.waits_on().is_some() => self.work.entry(uid.clone()).or_default().may_close_cycle = true,
            Some(item) if item.owners.is_empty() => return,
            Some(_) => {}
            None => {
                self.work.remove(uid);
                self.awaiting_kind.remove(uid);
                return;
            }
        }
        self.queue.add([uid]);
    }

    fn consider(&mut self, uid: &Uid) {
        let Some(item) = self.graph.item(uid).cloned() else { return };
        let idle = Work::default();
        let work = self.work.get(uid).unwrap_or(&idle);
        if work.is_busy || work.spent.as_ref() == Some(&item.version) {
            return;
        }
        let facts =
            Facts { graph: &self.graph, kinds: &self.kinds, is_settled: &|uid| !self.unsettled.contains_key(uid) };
        let decision = facts.decide(&item, work.may_close_cycle);
        if let Some(reference) = facts.misplaced(&item).filter(|_| !work.is_reported) {
            self.effects.push_back(Effect::ReportMisplaced(item.clone(), reference.clone()));
            self.work.entry(uid.clone()).or_default().is_reported = true;
        }
        match decision {
            Decision::Leave => _ = self.work.entry(uid.clone()).and_modify(|work| work.may_close_cycle = false),
            Decision::AwaitKind => _ = self.awaiting_kind.insert(uid.clone()),
            Decision::LookUp(addresses) => addresses.into_iter().for_each(|address| self.look_up(address)),
            Decision::Write(write) => {
                let work = self.work.entry(uid.clone()).or_default();
                work.is_busy = true;
                self.effects.push_back(match write {
                    Write::RemoveFinalizer(_) if !work.is_counted => Effect::Count(item),
                    write => Effect::Write(item, write),
                });
            }
        }
    }

    /// One lookup serves every dependent.
    fn look_up(&mut self, address: Address) {
        self.graph.set_finding(&address, Some(Finding::Unknown));
        if !self.lookups.contains_key(&address) {
            self.lookups.insert(address.clone(), 0);
            self.effects.push_back(Effect::LookUp(address));
        }
    }

    fn looked_up(&mut self, address: Address, finding: Finding) {
        // An answer that was overtaken by a watch must not bring the owner back.
        if finding != Finding::Unknown && self.graph.finding(&address) != Some(Finding::Absent) {
            self.find(&address, Some(finding));
        }
        match self.lookups.get_mut(&address).filter(|_| finding != Finding::Absent) {
            Some(pauses) => {
                self.effects.push_back(Effect::Pause(Paused::LookUp(address), *pauses));
                *pauses = pauses.saturating_add(1);
            }
            None => _ = self.lookups.remove(&address),
        }
    }

    /// An owner that no watch reports is polled, since nothing else would tell of its end.
    fn look_again(&mut self, address: Address) {
        let is_watched = self.graph.item(&address.uid).is_some_and(|item| item.address.is_at(&address));
        match self.graph.finding(&address) {
            Some(Finding::Present | Finding::Unknown) if !is_watched && self.kinds.has(&address.resource) => {
                return self.effects.push_back(Effect::LookUp(address));
            }
            Some(Finding::Present | Finding::Unknown) => self.find(&address, None),
            Some(Finding::Absent) | None => {}
        }
        self.lookups.remove(&address);
    }

    fn find(&mut self, address: &Address, finding: Option<Finding>) {
        if self.graph.finding(address) != finding {
            self.graph.set_finding(address, finding);
            self.queue.add(self.graph.dependents(&address.uid));
        }
    }
}
