//! Drives the machine against a model of the server, with random graphs, lagging watches and failing requests.
//!
//! Each resource's watch keeps its own order, as a real one does. Everything else is reordered: watches against one
//! another, requests against watches, and replies against both.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use coracle_client::{Propagation, ResourceType};
use fastrand::Rng;

use super::{
    decision::Write,
    graph::Finding,
    item::{Address, FOREGROUND, Item, Kinds, ORPHAN, Reference, Uid},
    machine::{Effect, Input, Machine},
};

const SEEDS: u64 = 1500;
const USER_ACTIONS: usize = 40;
const MAX_STEPS: usize = 20_000;
const HOLD: &str = "example.com/hold";
const POLICIES: [Propagation; 3] = [Propagation::Background, Propagation::Foreground, Propagation::Orphan];

struct World {
    seed: u64,
    rng: Rng,
    resources: Vec<Arc<ResourceType>>,
    objects: BTreeMap<Uid, Item>,
    /// Every object that there has been, and some that there never were.
    addresses: Vec<Address>,
    revision: u64,
    /// What each resource's watch has yet to deliver.
    watches: Vec<VecDeque<Input>>,
    machine: Machine,
    requests: Vec<Effect>,
    replies: Vec<Input>,
    /// The objects whose dependents a user has given up.
    condemned: BTreeSet<Uid>,
    /// Dependents that must outlive an owner that orphans them.
    spared: BTreeSet<(Uid, Uid)>,
    is_calm: bool,
    collected: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let resources = [
            ResourceType::namespaced("v1", "Pod", "pods"),
            ResourceType::namespaced("apps/v1", "ReplicaSet", "replicasets"),
            ResourceType::cluster_scoped("v1", "Node", "nodes"),
        ];
        let mut machine = Machine::default();
        machine.take(Input::Kinds(Kinds::new(resources.clone())));
        let (objects, addresses, revision, requests, replies, condemned, spared, is_calm, collected) =
            Default::default();
        let (rng, watches) = (Rng::with_seed(seed), resources.iter().map(|_| VecDeque::new()).collect());
        let resources = resources.map(Arc::new).into();
        Self {
            seed,
            rng,
            resources,
            objects,
            addresses,
            revision,
            watches,
            machine,
            requests,
            replies,
            condemned,
            spared,
            is_calm,
            collected,
        }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn store(&mut self, mut item: Item) {
        self.revision += 1;
        item.version = self.revision.to_string().into();
        let watch = self.resources.iter().position(|resource| *resource == item.address.resource).unwrap();
        if item.marked && item.finalizers.is_empty() {
            self.objects.remove(item.uid());
            self.watches[watch].push_back(Input::Removed(item.address));
        } else {
            self.objects.insert(item.uid().clone(), item.clone());
            self.watches[watch].push_back(Input::Seen(item.into()));
        }
    }

    fn delete(&mut self, mut item: Item, propagation: Propagation) {
        let finalizer = match propagation {
            Propagation::Foreground => Some(FOREGROUND),
            Propagation::Orphan => Some(ORPHAN),
            _ => None,
        };
        let kept = Vec::from_iter(item.holds(HOLD).then_some(HOLD).into_iter().chain(finalizer).map(Box::from));
        (item.finalizers, item.marked) = (kept.into(), true);
        self.spared.retain(|(_, owner)| owner != item.uid());
        if finalizer == Some(FOREGROUND) {
            self.condemned.insert(item.uid().clone());
        } else if finalizer == Some(ORPHAN) && !self.condemned.contains(item.uid()) {
            let dependents =
                self.objects.values().filter(|other| self.owners(other).any(|owner| owner.uid() == item.uid()));
            let spared: Vec<_> = dependents.map(|dependent| (dependent.uid().clone(), item.uid().clone())).collect();
            self.spared.extend(spared);
        }
        self.store(item);
    }

    /// The owners that exist where the item looks for them.
    fn owners<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = &'a Item> {
        item.owners.iter().filter_map(|reference| {
            let Address { namespace, name, .. } = &self.objects.get(&reference.uid)?.address;
            (*name == reference.name && (namespace.is_empty() || *namespace == item.address.namespace))
                .then(|| &self.objects[&reference.uid])
        })
    }

    fn new_address(&mut self) -> Address {
        let resource = self.resources[self.rng.usize(..self.resources.len())].clone();
        let namespace = if !resource.namespaced {
            ""
        } else if self.chance(90) {
            "one"
        } else {
            "two"
        };
        // Few names, so that they are used again.
        let (name, uid) = (format!("n{}", self.rng.u8(..8)).into(), format!("u{}", self.addresses.len()).into());
        self.addresses.push(Address { resource, namespace: namespace.into(), name, uid });
        self.addresses[self.addresses.len() - 1].clone()
    }

    fn new_references(&mut self, dependent: &Address) -> Box<[Reference]> {
        let mut references = BTreeMap::new();
        for _ in 0..self.rng.usize(..=3) {
            let owner = self.addresses[self.rng.usize(..self.addresses.len())].clone();
            // A cluster-scoped object with a namespaced owner is never collected.
            if dependent.resource.namespaced || !owner.resource.namespaced {
                let reference = Reference {
                    api_version: owner.resource.api_version.as_str().into(),
                    kind: owner.resource.kind.as_str().into(),
                    name: if self.chance(95) { owner.name } else { "misnamed".into() },
                    uid: owner.uid.clone(),
                    controller: None,
                    block_owner_deletion: Some(self.chance(60)),
                };
                references.insert(owner.uid, reference);
            }
        }
        references.into_values().collect()
    }

    fn act_as_user(&mut self) {
        let chosen = self.rng.choice(self.objects.values()).cloned();
        match (self.rng.u8(..10), chosen) {
            (0..=1, Some(item)) => {
                let propagation = POLICIES[self.rng.usize(..3)];
                self.delete(item, propagation);
            }
            (2..=3, Some(item)) => {
                let owners = self.new_references(&item.address);
                self.spared.retain(|(dependent, _)| dependent != item.uid());
                self.store(Item { owners, ..item });
            }
            (4, Some(item)) => self.store(item),
            _ => {
                let address = self.new_address();
                let finalizers = [(HOLD, 15), (ORPHAN, 5)].into_iter().filter(|(_, percent)| self.chance(*percent));
                let finalizers = finalizers.map(|(name, _)| name.into()).collect();
                let owners = self.new_references(&address);
                if !self.objects.values().any(|other| other.address.is_at(&address)) {
                    self.store(Item { address, version: "".into(), owners, finalizers, marked: false });
                }
            }
        }
    }

    fn serve(&mut self, effect: Effect) {
        let fails = !self.is_calm && self.chance(10);
        let reply = match effect {
            Effect::Write(item, write) => {
                // A failed request may still have been carried out.
                if self.objects.get(item.uid()).is_some_and(|stored| stored.version == item.version)
                    && (!fails || self.chance(50))
                {
                    self.write((*item).clone(), write);
                }
                if fails { Input::WriteFailed(item.uid().clone()) } else { Input::Wrote(item) }
            }
            Effect::LookUp(address) => {
                let exists = self.objects.get(&address.uid).is_some_and(|item| item.address.is_at(&address));
                Input::LookedUp(
                    address,
                    if fails {
                        Finding::Unknown
                    } else if exists {
                        Finding::Present
                    } else {
                        Finding::Absent
                    },
                )
            }
            Effect::Settle => {
                // Over a network, a watch that seems idle may still be behind.
                if self.seed.is_multiple_of(3) {
                    self.watches.iter_mut().flat_map(std::mem::take).for_each(|input| self.machine.take(input));
                }
                Input::Settled
            }
            Effect::Count(owner) => {
                let mut references = self.objects.values().flat_map(|item| &item.owners);
                let is_held = references.any(|reference| reference.uid == *owner.uid() && owner.is_held_by(reference));
                Input::Counted { owner, is_held }
            }
            Effect::Pause(paused, _) => Input::Resume(paused),
            Effect::ReportMisplaced(..) => return,
        };
        self.replies.push(reply);
    }

    fn write(&mut self, item: Item, write: Write) {
        let (seed, uid) = (self.seed, item.uid());
        match write {
            Write::Delete(propagation) => {
                let living = self.owners(&item).find(|owner| !self.condemned.contains(owner.uid()));
                assert!(living.is_none(), "seed {seed}: {item:?} was deleted although {living:?} lives");
                let orphaned = |reference: &Reference| self.spared.contains(&(uid.clone(), reference.uid.clone()));
                assert!(!item.owners.iter().any(orphaned), "seed {seed}: {item:?} was deleted and not orphaned");
                self.collected += 1;
                self.delete(item, propagation);
            }
            Write::SetOwners(owners) => {
                let is_dropped = |owner: &Item| owners.iter().all(|kept| kept.uid != *owner.uid());
                let lost = self.owners(&item).any(|owner| !owner.marked && is_dropped(owner));
                assert!(!lost, "seed {seed}: {item:?} lost a living owner");
                self.store(Item { owners: owners.into(), ..item });
            }
            Write::RemoveFinalizer(finalizer) => {
                let finalizers = item.finalizers.iter().filter(|name| ***name != *finalizer).cloned().collect();
                self.store(Item { finalizers, ..item });
            }
        }
    }

    /// Returns whether anything is left to do.
    fn step(&mut self) -> bool {
        self.requests.extend(self.machine.next_effect());
        let watch = self.rng.usize(..self.watches.len());
        match self.rng.u8(..3) {
            0 if !self.requests.is_empty() => {
                let effect = self.requests.swap_remove(self.rng.usize(..self.requests.len()));
                self.serve(effect);
            }
            1 if !self.replies.is_empty() => {
                self.machine.take(self.replies.swap_remove(self.rng.usize(..self.replies.len())))
            }
            // One watch lags far behind the others.
            2 if watch as u64 != self.seed % 4 || self.chance(10) => {
                self.watches[watch].pop_front().into_iter().for_each(|input| self.machine.take(input));
            }
            _ => {}
        }
        self.requests.extend(self.machine.next_effect());
        !self.requests.is_empty() || !self.replies.is_empty() || self.watches.iter().any(|watch| !watch.is_empty())
    }

    fn come_to_rest(&mut self) {
        self.is_calm = true;
        assert!((0..MAX_STEPS).any(|_| !self.step()), "seed {}: the collector never rests", self.seed);
    }
}

#[test]
fn nothing_with_a_living_owner_is_deleted_and_no_garbage_is_left() {
    let mut collected = 0;
    for seed in 0..SEEDS {
        let mut world = World::new(seed);
        for _ in 0..USER_ACTIONS {
            world.act_as_user();
            (0..world.rng.usize(..=seed as usize % 20)).for_each(|_| _ = world.step());
        }
        world.come_to_rest();
        while let Some(item) = world.objects.values().find(|item| item.holds(HOLD)).cloned() {
            world.write(item, Write::RemoveFinalizer(HOLD));
        }
        world.come_to_rest();
        for item in world.objects.values() {
            assert!(!item.marked, "seed {seed}: {item:?} is stuck");
            assert_eq!(world.owners(item).count(), item.owners.len(), "seed {seed}: {item:?} has a dangling reference");
        }
        collected += world.collected;
    }
    assert!(collected > SEEDS as usize * 3, "the graphs have too little garbage to prove anything: {collected}");
}
