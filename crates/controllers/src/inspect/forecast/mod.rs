//! What a delete would do, found by playing it through on a model of the cluster.

mod fate;
mod holdings;
mod model;
mod report;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use coracle_client::Propagation;
use serde::Serialize;

use self::{
    holdings::Holdings,
    model::{Model, Objects, Order},
};
use super::{Survey, Target, Tree};
use crate::collector::item::{Item, Uid};

/// The collector's workers act in no fixed order, so a delete is played in several: as many as this number of objects,
/// summed over the plays, allows.
const PLAYED_OBJECTS: usize = 20_000;
const FEWEST_ORDERS: usize = 2;
const MOST_ORDERS: usize = 200;

impl Tree {
    /// What would become of each object that deleting `target` bears on. It sends no request.
    pub fn if_deleted(survey: &Survey, target: &Target, propagation: Propagation) -> Self {
        let holdings = Holdings::of(survey);
        let forecast = Forecast::new(survey, &holdings, target.item.uid(), propagation);
        Self::with_overlay(survey, target, report::overlay(&forecast))
    }
}

struct Forecast<'a> {
    survey: &'a Survey,
    holdings: &'a Holdings,
    target: &'a Uid,
    propagation: Propagation,
    /// The target, what it owns or holds, and so on down.
    below: HashSet<&'a Uid>,
    /// Those, and whatever else has a part in what becomes of them.
    involved: HashSet<&'a Uid>,
    /// The cluster at rest, had nothing been deleted.
    before: Objects,
    /// The involved objects, once the delete has gone as far as it can.
    after: Objects,
    /// And once every finalizer is cleared too.
    in_the_end: Objects,
    orphans: HashSet<Uid>,
    refused: HashSet<Uid>,
    /// What other orders leave of an object, where that differs from `after`.
    otherwise: HashMap<Uid, BTreeSet<Option<Remains>>>,
}

/// What is left of an object that has not gone.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Remains {
    terminating: bool,
    finalizers: BTreeSet<Box<str>>,
    owners: BTreeSet<Uid>,
}

impl Remains {
    fn of(objects: &Objects, uid: &str) -> Option<Self> {
        objects.get(uid).map(|item| Self {
            terminating: item.marked,
            finalizers: item.finalizers.iter().cloned().collect(),
            owners: item.owners.iter().map(|reference| reference.uid.clone()).collect(),
        })
    }
}

impl<'a> Forecast<'a> {
    fn new(survey: &'a Survey, holdings: &'a Holdings, target: &'a Uid, propagation: Propagation) -> Self {
        let mut undisturbed = Model::new(survey, holdings, &survey.items, Order(0));
        undisturbed.come_to_rest();
        let before = undisturbed.objects;
        let mut below = HashSet::new();
        descend(survey, holdings, target, &mut below);
        let involved = involved(survey, holdings, &before, &below);

        let uids = || survey.items.iter().map(|item| item.uid()).filter(|uid| involved.contains(uid));
        let items: Vec<Arc<Item>> = uids().filter_map(|uid| before.get(uid).cloned()).collect();
        let play = |order| {
            let mut model = Model::new(survey, holdings, &items, Order(order));
            model.come_to_rest();
            model.delete(target, propagation);
            model.come_to_rest();
            model
        };
        let mut likeliest = play(0);
        let (after, orphans, refused) =
            (likeliest.objects.clone(), likeliest.orphans.clone(), likeliest.refused.clone());
        likeliest.release_finalizers(uids());
        likeliest.come_to_rest();

        let mut otherwise = HashMap::<_, BTreeSet<_>>::new();
        for order in 1..(PLAYED_OBJECTS / items.len().max(1)).clamp(FEWEST_ORDERS, MOST_ORDERS) {
            let other = play(order).objects;
            for uid in items.iter().map(|item| item.uid()) {
                let remains = Remains::of(&other, uid);
                if remains != Remains::of(&after, uid) {
                    otherwise.entry(uid.clone()).or_default().insert(remains);
                }
            }
        }
        let in_the_end = likeliest.objects;
        Self {
            survey,
            holdings,
            target,
            propagation,
            below,
            involved,
            before,
            after,
            in_the_end,
            orphans,
            refused,
            otherwise,
        }
    }
}

/// Adds `top` and all below it to `found`, and returns those that were not there.
fn descend<'a>(survey: &'a Survey, holdings: &'a Holdings, top: &'a Uid, found: &mut HashSet<&'a Uid>) -> Vec<&'a Uid> {
    let (mut ahead, mut added) = (vec![top], Vec::new());
    while let Some(uid) = ahead.pop() {
        if found.insert(uid) {
            added.push(uid);
            ahead.extend(survey.dependents(uid).map(|dependent| dependent.uid()).chain(holdings.contents(uid)));
        }
    }
    added
}

/// Owners and holders have a say. One that is terminating may be let go, and so brings in all that is below it.
fn involved<'a>(
    survey: &'a Survey,
    holdings: &'a Holdings,
    before: &Objects,
    below: &HashSet<&'a Uid>,
) -> HashSet<&'a Uid> {
    let (mut descended, mut involved) = (below.clone(), HashSet::new());
    let mut ahead = Vec::from_iter(below.iter().copied());
    while let Some(uid) = ahead.pop() {
        let Some(item) = survey.item(uid).filter(|_| involved.insert(uid)) else { continue };
        ahead.extend(item.owners.iter().map(|reference| &reference.uid).chain(holdings.holders(uid)));
        if before.get(uid).is_some_and(|item| item.marked) {
            ahead.extend(descend(survey, holdings, uid, &mut descended));
        }
    }
    involved
}
