//! A cluster on paper: the collector's own machine, the server's rules of deletion, and the controllers that empty a
//! Namespace or a definition.
//!
//! The machine hears of every change at once, so the one thing left to chance is who acts next. An [`Order`] says.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use coracle_client::Propagation;

use super::holdings::{Holdings, is_a, is_definition, is_namespace, is_pod};
use crate::{
    collector::{
        decision::Write,
        graph::Finding,
        item::{Address, FOREGROUND, Item, Kinds, ORPHAN, Uid, is_collected},
        machine::{Effect, Input, Machine, Paused},
    },
    inspect::Survey,
};

pub(super) const CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";

pub(super) type Objects = HashMap<Uid, Arc<Item>>;

/// 0 is first come, first served, and 1 the reverse. The others are shuffles.
#[derive(Clone, Copy)]
pub(super) struct Order(pub(super) usize);

#[derive(Clone, Copy, Hash)]
enum Step {
    /// The collector has something to write.
    Collect,
    /// It is deleted because its holder is.
    Sweep(Option<Policy>),
    /// A controller of Kubernetes is done with it.
    Finish,
}

/// The finalizer that a propagation policy asks for.
type Policy = Option<&'static str>;

#[derive(Default)]
struct Remaining {
    objects: usize,
    pods: usize,
}

pub(super) struct Model<'a> {
    survey: &'a Survey,
    holdings: &'a Holdings,
    pub(super) objects: Objects,
    /// Those that an orphaning owner has let go.
    pub(super) orphans: HashSet<Uid>,
    /// Those that someone tried to delete, and the server would not.
    pub(super) refused: HashSet<Uid>,
    remaining: HashMap<Uid, Remaining>,
    /// The Namespaces whose `spec.finalizers` have been cleared.
    emptied: HashSet<Uid>,
    machine: Machine,
    agenda: BTreeMap<(u64, u64), (Step, Uid)>,
    order: Order,
    clock: u64,
}

impl<'a> Model<'a> {
    /// `items` must include all that a terminating holder among them holds.
    pub(super) fn new(survey: &'a Survey, holdings: &'a Holdings, items: &[Arc<Item>], order: Order) -> Self {
        let objects = items.iter().map(|item| (item.uid().clone(), item.clone())).collect();
        let (orphans, refused, remaining, emptied, machine, agenda, clock) = Default::default();
        let mut model =
            Self { survey, holdings, objects, orphans, refused, remaining, emptied, machine, agenda, order, clock };
        let versions: HashSet<_> =
            items.iter().flat_map(|item| &item.owners).map(|owner| &*owner.api_version).collect();
        let resources = survey.discovery.all().filter(|found| versions.contains(&*found.resource.api_version));
        model.machine.take(Input::Kinds(Kinds::new(resources.map(|found| found.resource.clone()))));
        for item in items {
            model.machine.take(Input::Seen(item.clone()));
            for holder in holdings.holders(item.uid()) {
                let remaining = model.remaining.entry(holder.clone()).or_default();
                remaining.objects += 1;
                remaining.pods += usize::from(is_pod(item));
            }
        }
        items.iter().filter(|item| item.marked).for_each(|item| model.begin_termination(item));
        model
    }

    pub(super) fn delete(&mut self, uid: &str, propagation: Propagation) {
        self.mark(uid, Some(policy(propagation)));
    }

    /// As if whoever set a finalizer had done its work.
    pub(super) fn release_finalizers(&mut self, uids: impl Iterator<Item = &'a Uid>) {
        for uid in uids {
            let Some(item) = self.objects.get(uid).filter(|item| !item.finalizers.is_empty()) else { continue };
            self.store(without(item, |name| ![ORPHAN, FOREGROUND, CLEANUP].contains(&name)));
        }
    }

    pub(super) fn come_to_rest(&mut self) {
        self.run_machine(None);
        while let Some((_, (step, uid))) = self.agenda.pop_first() {
            match step {
                // It decides afresh, since others have acted meanwhile.
                Step::Collect => self.machine.take(Input::Resume(Paused::Write(uid.clone()))),
                Step::Sweep(policy) => self.mark(&uid, policy),
                Step::Finish => self.finish(&uid),
            }
            self.run_machine(matches!(step, Step::Collect).then_some(&uid));
        }
    }

    /// Answers its questions, makes one write to the item whose `turn` it is, and puts the other writes off.
    fn run_machine(&mut self, mut turn: Option<&Uid>) {
        while let Some(effect) = self.machine.next_effect() {
            match effect {
                Effect::Write(item, write) if turn.take_if(|uid| *uid == item.uid()).is_some() => {
                    self.machine.take(Input::Wrote(item.clone()));
                    self.write(&item, write);
                }
                Effect::Write(item, _) => self.plan(Step::Collect, item.uid()),
                Effect::LookUp(address) => {
                    let finding = self.look_up(&address);
                    self.machine.take(Input::LookedUp(address, finding));
                }
                Effect::Settle => self.machine.take(Input::Settled),
                // It asks only when its graph shows no holder, and here its graph is never behind.
                Effect::Count(owner) => self.machine.take(Input::Counted { owner, is_held: false }),
                // Asking again would get the same answer.
                Effect::Pause(..) | Effect::ReportMisplaced(..) => {}
            }
        }
    }

    /// An owner of a kind that was not read is taken to exist.
    fn look_up(&self, Address { resource, .. }: &Address) -> Finding {
        let is_same = |other: &coracle_client::ResourceType| {
            (other.group(), &other.plural) == (resource.group(), &resource.plural)
        };
        let was_read = self.survey.discovery.all().any(|found| is_same(&found.resource) && is_collected(found))
            && !self.survey.unread.iter().any(|(unread, _)| is_same(unread));
        if was_read { Finding::Absent } else { Finding::Present }
    }

    fn plan(&mut self, step: Step, uid: &Uid) {
        let Some(Address { resource, name, .. }) = self.objects.get(uid).map(|item| &item.address) else { return };
        self.clock += 1;
        let rank = match self.order.0 {
            0 => 0,
            1 => u64::MAX - self.clock,
            // In every other shuffle an object keeps its rank, which lets it lag far behind.
            order => {
                let moment = if order.is_multiple_of(2) { 0 } else { self.clock };
                BuildHasherDefault::<DefaultHasher>::default().hash_one((order, &resource.plural, name, step, moment))
            }
        };
        self.agenda.insert((rank, self.clock), (step, uid.clone()));
    }

    fn write(&mut self, item: &Item, write: Write) {
        match write {
            Write::Delete(propagation) => self.delete(item.uid(), propagation),
            Write::SetOwners(owners) => {
                let mut former = item.owners.iter().filter_map(|reference| self.objects.get(&reference.uid));
                if former.any(|owner| owner.waits_on() == Some(ORPHAN)) {
                    self.orphans.insert(item.uid().clone());
                }
                self.store(Item { owners: owners.into(), ..item.clone() });
            }
            Write::RemoveFinalizer(finalizer) => self.store(without(item, |name| name == finalizer)),
        }
    }

    /// A DELETE. With no policy, the finalizers that are there decide.
    fn mark(&mut self, uid: &str, policy: Option<Policy>) {
        let Some(old) = self.objects.get(uid).cloned() else { return };
        if is_immortal(&old) {
            self.refused.insert(old.uid().clone());
            return;
        }
        let mut finalizers = old.finalizers.to_vec();
        match policy {
            _ if is_namespace(&old) && old.marked => return,
            _ if is_definition(&old) && !old.marked => finalizers.extend((!old.holds(CLEANUP)).then(|| CLEANUP.into())),
            Some(wanted) => {
                finalizers.retain(|name| ![ORPHAN, FOREGROUND].contains(&&**name) || wanted == Some(name));
                finalizers.extend(wanted.filter(|name| !old.holds(name)).map(Box::from));
            }
            None => {}
        }
        self.store(Item { finalizers: finalizers.into(), marked: true, ..(*old).clone() });
        if !old.marked && self.objects.contains_key(uid) {
            self.begin_termination(&old);
        }
    }

    fn begin_termination(&mut self, item: &Item) {
        if self.remaining.get(item.uid()).is_some_and(|remaining| remaining.objects > 0) {
            self.sweep(item);
        } else {
            self.plan(Step::Finish, item.uid());
        }
    }

    /// A Namespace loses its Pods first, and nothing else while one is left.
    fn sweep(&mut self, holder: &Item) {
        let has_pods = self.remaining.get(holder.uid()).is_some_and(|remaining| remaining.pods > 0);
        for uid in self.holdings.contents(holder.uid()) {
            if self.objects.get(uid).is_some_and(|item| is_pod(item) || !has_pods) {
                self.plan(Step::Sweep(is_namespace(holder).then_some(None)), uid);
            }
        }
    }

    /// A kubelet is taken to end a Pod's grace period, and what is protected to fall out of use.
    fn finish(&mut self, uid: &Uid) {
        let Some(item) = self.objects.get(uid) else { return };
        let item = without(item, |name| name == CLEANUP && is_definition(item) || protection(item, name).is_some());
        self.emptied.insert(uid.clone());
        self.store(item);
    }

    fn store(&mut self, mut item: Item) {
        let uid = item.uid().clone();
        if !item.marked || !item.finalizers.is_empty() || is_namespace(&item) && !self.emptied.contains(&uid) {
            // Each event for a waiting item makes the machine walk up its owners in search of a cycle.
            if self.objects.get(&uid).is_some_and(|stored| stored.is_alike(&item)) {
                return;
            }
            item.version = format!("{}+", item.version).into();
            let item = Arc::new(item);
            self.objects.insert(uid, item.clone());
            return self.machine.take(Input::Seen(item));
        }
        self.objects.remove(&uid);
        for holder in self.holdings.holders(&uid) {
            let Some(remaining) = self.remaining.get_mut(holder) else { continue };
            remaining.objects -= 1;
            remaining.pods -= usize::from(is_pod(&item));
            let ends_a_stage = remaining.objects == 0 || is_pod(&item) && remaining.pods == 0;
            if let Some(holder) = self.objects.get(holder).filter(|holder| ends_a_stage && holder.marked).cloned() {
                self.begin_termination(&holder);
            }
        }
        self.machine.take(Input::Removed(item.address));
    }
}

fn policy(propagation: Propagation) -> Policy {
    match propagation {
        Propagation::Foreground => Some(FOREGROUND),
        Propagation::Orphan => Some(ORPHAN),
        _ => None,
    }
}

fn without(item: &Item, is_cleared: impl Fn(&str) -> bool) -> Item {
    Item { finalizers: item.finalizers.iter().filter(|name| !is_cleared(name)).cloned().collect(), ..item.clone() }
}

/// When Kubernetes clears this finalizer from this item, if it ever does.
pub(super) fn protection(item: &Item, finalizer: &str) -> Option<&'static str> {
    let (group, plural, when) = match finalizer {
        "kubernetes.io/pvc-protection" => ("", "persistentvolumeclaims", "once no Pod uses it"),
        "kubernetes.io/pv-protection" => ("", "persistentvolumes", "once no claim is bound to it"),
        "kubernetes.io/vac-protection" => ("storage.k8s.io", "volumeattributesclasses", "once no volume uses it"),
        _ => return None,
    };
    is_a(item, group, plural).then_some(when)
}

fn is_immortal(item: &Item) -> bool {
    match &*item.address.name {
        "default" | "kube-system" | "kube-public" => is_namespace(item),
        "system-node-critical" | "system-cluster-critical" => is_a(item, "scheduling.k8s.io", "priorityclasses"),
        _ => false,
    }
}
