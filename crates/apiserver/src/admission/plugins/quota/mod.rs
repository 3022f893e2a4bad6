//! ResourceQuota. A write's use of a quota commits together with the write, so a quota is never overdrawn.

mod keeper;
mod usage;

use coracle_store::{Key, Record, Transaction};
pub(crate) use keeper::start;
use serde_json::Value;

use super::{
    Admitting, PODS, Verdict,
    amounts::{self, Amounts},
};
use crate::{
    object::{Json, Object},
    stored,
};

const QUOTAS: &str = "resourcequotas";

pub(super) fn charge(
    admitting: &Admitting<'_>,
    object: &Value,
    mut transaction: Transaction,
) -> Result<Transaction, String> {
    let attempt = admitting.attempt;
    let collection = &*attempt.resource.collection;
    let may_grow = attempt.old.is_none() || [PODS, super::CLAIMS, "services"].contains(&collection);
    if !attempt.resource.namespaced || !may_grow || !["", "resize"].contains(&attempt.subresource) {
        return Ok(transaction);
    }
    let (quotas, prefix) = (admitting.server.store.snapshot(QUOTAS), format!("{}/", attempt.namespace));
    for (name, stored) in quotas.range(&prefix).take_while(|(name, _)| name.starts_with(&prefix)) {
        let mut quota = stored.value();
        if draw(&mut quota, collection, object, attempt.old, admitting.server.now())? {
            let key = Key { collection: QUOTAS.into(), name: name.clone() };
            transaction =
                transaction.when(key.clone(), Some(stored.revision())).put(key, stored::encode(&quota).into());
        }
    }
    Ok(transaction)
}

/// Adds to the quota's status what the object uses beyond what it did, and returns whether that is anything.
fn draw(
    quota: &mut Value,
    collection: &str,
    object: &Value,
    old: Option<&Value>,
    now: jiff::Timestamp,
) -> Result<bool, String> {
    let mut hard = amounts::read(quota.at("status.hard"));
    hard.retain(|name, _| usage::collection_of(name) == Some(collection));
    if hard.is_empty() || !usage::is_in_scope(quota, collection, object) {
        return Ok(false);
    }
    let (name, used) = (quota.name().to_owned(), amounts::read(quota.at("status.used")));
    if collection == PODS && old.is_none() {
        check_specified(&object["spec"], &hard)
            .map_err(|cause| format!("failed quota: {name}: must specify {cause}"))?;
    }
    let before = old.map(|old| usage::of(quota, collection, old, now)).unwrap_or_default();
    let mut requested = usage::of(quota, collection, object, now);
    requested.retain(|resource, amount| {
        *amount = amount.minus(before.get(resource).copied().unwrap_or_default());
        amount.milli > 0 && hard.contains_key(resource)
    });
    if !requested.is_empty() && hard.keys().any(|resource| !used.contains_key(resource)) {
        return Err(format!(
            "status unknown for quota: {name}, resources: {}",
            Vec::from_iter(hard.into_keys()).join(",")
        ));
    }
    let total = |resource: &String| used[resource].plus(requested[resource]);
    let exceeded: Vec<_> = requested.keys().filter(|resource| total(resource).milli > hard[*resource].milli).collect();
    if !exceeded.is_empty() {
        let listed = |amounts: &Amounts| {
            Vec::from_iter(exceeded.iter().map(|resource| format!("{resource}={}", amounts[*resource]))).join(",")
        };
        return Err(format!(
            "exceeded quota: {name}, requested: {}, used: {}, limited: {}",
            listed(&requested),
            listed(&used),
            listed(&hard)
        ));
    }
    requested
        .keys()
        .for_each(|resource| quota.child("status").child("used").set(resource, total(resource).to_string()));
    Ok(!requested.is_empty())
}

/// Under a quota on processors or memory, every container must say how much it needs, unless its Pod does.
fn check_specified(spec: &Value, hard: &Amounts) -> Verdict {
    let silent = |name: &String| {
        let (side, resource) = name.split_once('.').unwrap_or(("requests", name));
        let lacking = super::containers(spec).filter(|container| container["resources"][side][resource].is_null());
        let mut lacking: Vec<_> = lacking.map(|container| container["name"].text()).collect();
        lacking.sort_unstable();
        (["cpu", "memory"].contains(&resource) && !lacking.is_empty())
            .then(|| format!("{name} for: {}", lacking.join(",")))
    };
    let complaints: Vec<_> = hard.keys().filter_map(silent).collect();
    if complaints.is_empty() || spec["resources"].entries().next().is_some() {
        Ok(())
    } else {
        Err(complaints.join("; "))
    }
}
