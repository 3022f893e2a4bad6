//! Choosing the objects of one kind.
//!
//! Guessing alone would hardly ever give a large valid object. So an object grows a field at a time, and keeps each
//! one that the reference accepts. A near miss is that object with one more change, which the reference refuses.
//! Coracle's answers play no part in the choice.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    answer::Difference,
    grow::{Grower, Manner},
    kinds::{Kind, Route},
    pair::{Case, Pair},
    places::{FieldId, places, remove},
    samples::Samples,
    spoil::spoil,
};

const GRAFTS_PER_OBJECT: usize = 8;
/// With fewer objects of a kind than this, two huge ones would skew its figures.
const SWEEP_FROM: usize = 20;
const TRIES_PER_BASE: usize = 4;
const TRIES_PER_NEAR_MISS: usize = 12;
/// An object with fewer values than this may go on growing after it has been compared.
const ROOM_TO_GROW: usize = 80;

/// Subresources that take the whole object, and the part of it that each may change.
const SUBRESOURCES: [(&str, &[&str]); 3] = [
    ("status", &["status"]),
    ("ephemeralcontainers", &["spec", "ephemeralContainers"]),
    ("resize", &["spec", "containers", "resources"]),
];

/// What became of the objects of one kind.
pub struct Findings<'a> {
    pub kind: &'a Kind,
    pub compared: usize,
    pub updates: usize,
    /// By the reference.
    pub accepted: usize,
    /// The fields of the compared objects that the reference accepted.
    pub set: BTreeSet<FieldId>,
    /// The fields that the reference refused a change to, in a compared object.
    pub broken: BTreeSet<FieldId>,
    /// The fields of the compared objects that the reference refused.
    pub refused: BTreeSet<FieldId>,
    pub disagreements: Vec<(Case, Vec<Difference>)>,
}

pub struct Explorer<'a> {
    kind: &'a Kind,
    samples: &'a Samples,
    pair: &'a Pair<'a>,
    rng: Rng,
    grafts: BTreeMap<FieldId, usize>,
    spoilings: BTreeMap<FieldId, usize>,
    findings: Findings<'a>,
}

impl<'a> Explorer<'a> {
    pub fn new(kind: &'a Kind, samples: &'a Samples, pair: &'a Pair<'a>, seed: u64) -> Self {
        let [set, broken, refused] = Default::default();
        let findings =
            Findings { kind, compared: 0, updates: 0, accepted: 0, set, broken, refused, disagreements: Vec::new() };
        let rng = Rng::with_seed(seed ^ kind.fingerprint());
        Self { kind, samples, pair, rng, grafts: BTreeMap::new(), spoilings: BTreeMap::new(), findings }
    }

    pub async fn run(mut self, count: usize) -> Result<Findings<'a>> {
        let mut valid = Value::Null;
        let sweeps = count >= SWEEP_FROM;
        for turn in 0..count - if sweeps { 2 } else { 0 } {
            if turn % 5 == 4 && self.kind.may_be_stored() {
                let (case, changed) = self.update(&valid);
                self.compare(case, changed).await?;
            } else if self.findings.accepted * 2 <= self.findings.compared || valid.is_null() {
                valid = self.grown(valid).await?;
                let object = self.with_oddity(&valid).await?;
                self.compare(Case::create(object), None).await?;
            } else {
                let (object, changed) = self.near_miss(&valid).await?;
                self.compare(Case::create(object), changed).await?;
            }
        }
        if sweeps {
            self.sweep(valid, count * 2).await?;
        }
        Ok(self.findings)
    }

    /// Two last objects, so that chance leaves no field out: one with those that the reference accepts within
    /// `tries`, and one with all the rest.
    async fn sweep(&mut self, mut object: Value, tries: usize) -> Result<()> {
        for target in self.never_set().into_iter().take(tries) {
            let larger = self.grafted(&object, (target, Part::Body), Manner::Plain);
            if self.pair.reference_accepts(self.kind, &larger).await? {
                object = larger;
            }
        }
        self.compare(Case::create(object.clone()), None).await?;
        for target in self.never_set() {
            object = self.grafted(&object, (target, Part::Body), Manner::Plain);
        }
        self.compare(Case::create(object), None).await
    }

    /// Outermost first, since setting a struct replaces what is in it.
    fn never_set(&self) -> Vec<FieldId> {
        let mut fields: Vec<_> =
            self.kind.routes.keys().filter(|id| !self.findings.set.contains(id)).copied().collect();
        fields.sort_by_key(|id| self.kind.routes[id].iter().map(Vec::len).min());
        fields
    }

    async fn compare(&mut self, case: Case, changed: Option<FieldId>) -> Result<()> {
        let Some(answers) = self.pair.ask(self.kind, &case).await? else { return Ok(()) };
        let findings = &mut self.findings;
        findings.compared += 1;
        findings.updates += usize::from(case.patch.is_some());
        let sent = [&case.object].into_iter().chain(&case.patch);
        let fields = sent.flat_map(|value| places(self.kind.message, value)).map(|place| place.id);
        if answers.reference.is_accepted() {
            findings.accepted += 1;
            findings.set.extend(fields);
        } else {
            findings.refused.extend(fields);
            findings.broken.extend(changed);
        }
        if !answers.differences.is_empty() {
            findings.disagreements.push((case, answers.differences));
        }
        Ok(())
    }

    async fn grown(&mut self, last: Value) -> Result<Value> {
        let goes_on = !last.is_null() && places(self.kind.message, &last).len() < ROOM_TO_GROW && self.rng.bool();
        let mut object = if goes_on { last } else { self.accepted_base().await? };
        for _ in 0..(self.kind.routes.len() / 16).clamp(2, GRAFTS_PER_OBJECT) {
            let target = self.next_target(&object);
            for manner in [Manner::Generous, Manner::Afresh, Manner::Plain] {
                let larger = self.grafted(&object, target, manner);
                if self.pair.reference_accepts(self.kind, &larger).await? {
                    object = larger;
                    break;
                }
            }
        }
        Ok(object)
    }

    /// Not every mix of samples is valid.
    async fn accepted_base(&mut self) -> Result<Value> {
        for _ in 1..TRIES_PER_BASE {
            let base = self.base();
            if self.pair.reference_accepts(self.kind, &base).await? {
                return Ok(base);
            }
        }
        Ok(self.base())
    }

    /// Adds a value that looks wrong and is not, which catches a rule that is too strict.
    async fn with_oddity(&mut self, valid: &Value) -> Result<Value> {
        let (odd, _) = self.spoiled(valid);
        Ok(if self.rng.bool() && self.pair.reference_accepts(self.kind, &odd).await? { odd } else { valid.clone() })
    }

    async fn near_miss(&mut self, valid: &Value) -> Result<(Value, Option<FieldId>)> {
        for _ in 1..TRIES_PER_NEAR_MISS {
            let (object, changed) = self.changed(valid, 4);
            if !self.pair.reference_accepts(self.kind, &object).await? {
                return Ok((object, changed));
            }
        }
        Ok(self.changed(valid, 4))
    }

    fn update(&mut self, valid: &Value) -> (Case, Option<FieldId>) {
        // Outside a namespace, a field such as `globalDefault` would reach other requests.
        let mut object = if self.kind.facts.namespaced { valid.clone() } else { self.base() };
        // Controllers would race the update to delete an object whose owner or service account does not exist.
        remove(&mut object, "/metadata/ownerReferences");
        if object["type"] == "kubernetes.io/service-account-token" {
            remove(&mut object, "/type");
        }
        let (subresource, path) = SUBRESOURCES[self.rng.usize(..SUBRESOURCES.len())];
        let served = self.kind.facts.subresources.iter().any(|facts| facts.name == subresource);
        let subresource = (served && self.rng.u8(..3) > 0).then_some(subresource);
        let (after, changed) =
            if subresource.is_some() { self.changed_below(&object, path) } else { self.changed(&object, 2) };
        (Case { patch: Some(merge_patch(&object, &after)), subresource, object }, changed)
    }

    /// Sets a few fields under `path`, and half the time spoils one of them.
    fn changed_below(&mut self, before: &Value, path: &[&str]) -> (Value, Option<FieldId>) {
        let leads_there = |route: &&Route| route.iter().map(|field| field.name()).take(path.len()).eq(path.to_vec());
        let routes: Vec<_> = self.kind.routes.values().flatten().filter(leads_there).collect();
        let mut after = before.clone();
        for _ in 0..self.rng.usize(1..=3) {
            // The shorter of two, as there are many more deep fields than shallow ones.
            let route = [(); 2].map(|()| self.rng.choice(&routes)).into_iter().flatten().min_by_key(|it| it.len());
            if let Some(route) = route {
                let mut grower = Grower { samples: self.samples, rng: &mut self.rng };
                grower.graft(self.kind.message, &mut after, route, Manner::Plain);
            }
        }
        let mut new = places(self.kind.message, &after);
        new.retain(|place| before.pointer(&place.pointer).is_none());
        let place = self.rng.choice(new).filter(|_| self.rng.bool());
        if let Some(place) = &place {
            spoil(&mut after, place, &mut self.rng);
        }
        (after, place.map(|place| place.id))
    }

    /// One time in `rarity` it gets a plausible value, which may clash with the others; else an odd one.
    fn changed(&mut self, object: &Value, rarity: u8) -> (Value, Option<FieldId>) {
        if self.rng.u8(..rarity) > 0 {
            return self.spoiled(object);
        }
        let target = self.next_target(object);
        (self.grafted(object, target, Manner::Plain), Some(target.0))
    }

    fn base(&mut self) -> Value {
        Grower { samples: self.samples, rng: &mut self.rng }.base(self.kind)
    }

    fn grafted(&mut self, object: &Value, (target, part): (FieldId, Part), manner: Manner) -> Value {
        let mut object = object.clone();
        let routes = self.kind.routes[&target].iter();
        if let Some(route) = routes.min_by_key(|route| (Part::of(route[0].name()) != part, self.rng.u32(..))) {
            Grower { samples: self.samples, rng: &mut self.rng }.graft(self.kind.message, &mut object, route, manner);
        }
        object
    }

    /// Mostly a field that has not been set yet. Otherwise one near the top, or the few fields that make a
    /// Deployment would be lost among those of its Pods.
    fn next_target(&mut self, object: &Value) -> (FieldId, Part) {
        let present: BTreeSet<_> = places(self.kind.message, object).iter().map(|place| place.id).collect();
        let (part, near_top) = (Part::choose(&mut self.rng), self.rng.u8(..3) == 0);
        let cost = |(id, routes): &(&FieldId, &Vec<Route>)| {
            let tries = self.grafts.get(id).copied().unwrap_or_default();
            let done = self.findings.set.contains(id) || present.contains(id);
            let depth = routes.iter().filter(|route| Part::of(route[0].name()) == part).map(Vec::len).min();
            let distance = if near_top { depth.unwrap_or_default() * 2 } else { usize::from(done) * 4 };
            (depth.is_none(), distance + tries, self.rng.u32(..))
        };
        let (&target, _) = self.kind.routes.iter().min_by_key(cost).expect("every kind has fields");
        *self.grafts.entry(target).or_default() += 1;
        (target, part)
    }

    /// Prefers the fields that have been spoiled least.
    fn spoiled(&mut self, object: &Value) -> (Value, Option<FieldId>) {
        let (mut object, part) = (object.clone(), Part::choose(&mut self.rng));
        let place = places(self.kind.message, &object).into_iter().min_by_key(|place| {
            let elsewhere = place.pointer.split('/').nth(1).map(Part::of) != Some(part);
            (elsewhere, self.spoilings.get(&place.id).copied().unwrap_or_default(), self.rng.u32(..))
        });
        if let Some(place) = &place {
            *self.spoilings.entry(place.id).or_default() += 1;
            spoil(&mut object, place, &mut self.rng);
        }
        (object, place.map(|place| place.id))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Metadata,
    Status,
    Body,
}

impl Part {
    fn of(top_field: &str) -> Self {
        match top_field {
            "metadata" => Self::Metadata,
            "status" => Self::Status,
            _ => Self::Body,
        }
    }

    /// Metadata has the same rules in every kind, and status is mostly ignored, so agreement there is cheap.
    fn choose(rng: &mut Rng) -> Self {
        match rng.u8(..10) {
            0 => Self::Metadata,
            1 => Self::Status,
            _ => Self::Body,
        }
    }
}

/// The JSON merge patch that leads from one value to the other.
fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Some(old), Some(new)) = (before.as_object(), after.as_object()) else { return after.clone() };
    let changed = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
    changed.fold(json!({}), |mut patch, key| {
        patch[key] = merge_patch(&before[key], &after[key]);
        patch
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_patch_holds_only_what_changed() {
        let before = json!({"same": 1, "gone": 2, "inner": {"same": 3, "list": [4]}});
        let after = json!({"same": 1, "new": {"a": 5}, "inner": {"same": 3, "list": [4, 6]}});
        assert_eq!(merge_patch(&before, &after), json!({"gone": null, "new": {"a": 5}, "inner": {"list": [4, 6]}}));
    }
}
