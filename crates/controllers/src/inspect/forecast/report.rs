//! A forecast in words and in JSON.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::{Forecast, Remains, fate::Fate};
use crate::{
    collector::item::{Item, Uid},
    inspect::{
        text::count,
        tree::{Outcome, Overlay, Tone},
    },
};

const NAMED: usize = 3;

/// Each outcome's name in JSON and in the summary, in the summary's order.
const OUTCOMES: [(&str, &str); 7] = [
    ("deleted", "deleted"),
    ("waiting", "left waiting"),
    ("later", "deleted later"),
    ("orphaned", "orphaned"),
    ("kept", "kept"),
    ("goingAnyway", "going anyway"),
    ("refused", "refused"),
];

pub(super) fn overlay(forecast: &Forecast<'_>) -> Overlay {
    let (mut outcomes, mut contents, mut objects) = (HashMap::new(), HashMap::new(), Vec::new());
    let mut counts = BTreeMap::from(OUTCOMES.map(|(code, _)| (code, 0)));
    for item in forecast.survey.items.iter().filter(|item| forecast.involved.contains(item.uid())) {
        let Some(fate) = forecast.fate(item) else { continue };
        let outcome = outcome(forecast, item, &fate);
        *counts.entry(outcome.code).or_default() += 1;
        objects.push(entry(forecast, item, &fate, outcome.code));
        outcomes.insert(item.uid().clone(), outcome);
        for holder in forecast.holdings.holders(item.uid()) {
            if forecast.below.contains(holder) && forecast.after.get(holder).is_none_or(|holder| holder.marked) {
                contents.entry(holder.clone()).or_insert_with(Vec::new).push(item.uid().clone());
            }
        }
    }
    let cascade = format!("{:?}", forecast.propagation).to_lowercase();
    let parts = OUTCOMES.iter().filter(|(code, _)| counts[code] > 0);
    let parts = Vec::from_iter(parts.map(|(code, words)| format!("{} {words}", counts[code])));
    let mut summary = format!("With --cascade={cascade}: {}.", parts.join(", "));
    if !forecast.otherwise.is_empty() {
        summary += &format!(" Timing decides for {}.", count(forecast.otherwise.len(), "object"));
    }
    summary += " Nothing was changed.";
    let json = json!({"cascade": cascade, "counts": counts, "objects": objects});
    Overlay { outcomes, contents, summary: vec![summary], json }
}

fn outcome(forecast: &Forecast<'_>, item: &Item, fate: &Fate<'_>) -> Outcome {
    let names = |uids: &[&Uid]| names(forecast, item, uids);
    let (code, tone, mut text) = match fate {
        Fate::Deleted(None) => ("deleted", Tone::Bad, "deleted".into()),
        Fate::Deleted(Some(when)) => ("deleted", Tone::Bad, format!("deleted {when}")),
        Fate::GoingAnyway => ("goingAnyway", Tone::Faint, "going anyway".into()),
        Fate::Waiting { finalizers, dependents, contents } => {
            let finalizers = finalizers.iter().map(|name| format!("finalizer {name}"));
            let objects = [("blocking dependent", dependents), ("remaining", contents)].into_iter();
            let objects =
                objects.filter(|(_, uids)| !uids.is_empty()).map(|(role, uids)| format!("{role} {}", names(uids)));
            let causes = Vec::from_iter(finalizers.chain(objects)).join(" and ");
            ("waiting", Tone::Warning, format!("left waiting on {causes}"))
        }
        Fate::Later(uids) => ("later", Tone::Warning, format!("deleted later, with {}", names(uids))),
        Fate::Orphaned => ("orphaned", Tone::Good, "orphaned".into()),
        Fate::Kept(owners) if owners.is_empty() => {
            ("kept", Tone::Good, "kept by a reference that the collector cannot follow".into())
        }
        Fate::Kept(owners) => ("kept", Tone::Good, format!("kept by {}", names(owners))),
        Fate::Refused => ("refused", Tone::Good, "kept: the server refuses to delete it".into()),
    };
    if let Some(others) = forecast.otherwise.get(item.uid()) {
        let state = |remains: &Option<Remains>| match remains {
            None => "deleted",
            Some(remains) if remains.terminating => "left waiting",
            Some(_) => "kept",
        };
        let likeliest = state(&Remains::of(&forecast.after, item.uid()));
        let mut states = Vec::from_iter(others.iter().map(state).filter(|state| *state != likeliest));
        states.dedup();
        text += &match states.is_empty() {
            true => "; timing decides its references or finalizers".into(),
            false => format!("; or, by timing, {}", states.join(" or ")),
        };
    }
    Outcome { code, text, tone }
}

/// An owner that was not read is named as `item` names it.
fn names(forecast: &Forecast<'_>, item: &Item, uids: &[&Uid]) -> String {
    let name = |uid: &&Uid| match forecast.survey.item(uid) {
        Some(other) => Some(format!("{}/{}", forecast.survey.spelling(&other.address.resource), other.address.name)),
        None => {
            item.owners.iter().find(|owner| owner.uid == **uid).map(|owner| format!("{}/{}", owner.kind, owner.name))
        }
    };
    let named = Vec::from_iter(uids.iter().take(NAMED).filter_map(name)).join(", ");
    if uids.len() > NAMED { format!("{named} and {} more", uids.len() - NAMED) } else { named }
}

fn entry(forecast: &Forecast<'_>, item: &Item, fate: &Fate<'_>, code: &str) -> Value {
    let address = &item.address;
    let mut entry = json!({
        "apiVersion": address.resource.api_version,
        "kind": address.resource.kind,
        "namespace": address.namespace,
        "name": address.name,
        "uid": address.uid,
        "outcome": code,
        "remains": Remains::of(&forecast.after, item.uid()),
    });
    match fate {
        Fate::Deleted(Some(when)) => entry["when"] = json!(when),
        Fate::Waiting { finalizers, dependents, contents } => {
            entry["waitsOn"] = json!({"finalizers": finalizers, "dependents": dependents, "contents": contents});
        }
        Fate::Later(uids) => entry["goesWith"] = json!(uids),
        Fate::Kept(owners) => entry["keptBy"] = json!(owners),
        Fate::Deleted(None) | Fate::GoingAnyway | Fate::Orphaned | Fate::Refused => {}
    }
    if let Some(others) = forecast.otherwise.get(item.uid()) {
        entry["otherwise"] = json!(others);
    }
    entry
}
