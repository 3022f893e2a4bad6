//! Which names a definition gets, given those that others in its group already have.

use coracle_schema::time;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::conversion;
use crate::object::{Json, Object};

const RESOURCE_NAMES: &[&str] = &["plural", "singular", "shortNames"];
const KIND_NAMES: &[&str] = &["kind", "listKind"];

/// Each field, the fields that it can clash with, and the reason that reports a clash.
const FIELDS: [(&str, &[&str], &str); 6] = [
    ("plural", RESOURCE_NAMES, "PluralConflict"),
    ("singular", RESOURCE_NAMES, "SingularConflict"),
    ("shortNames", RESOURCE_NAMES, "ShortNamesConflict"),
    ("kind", KIND_NAMES, "KindConflict"),
    ("listKind", KIND_NAMES, "ListKindConflict"),
    ("categories", &[], ""),
];

fn each(names: &Value) -> impl Iterator<Item = &str> {
    names.as_str().into_iter().chain(names.items().iter().map(Value::text))
}

/// Updates the accepted names and the conditions. `taken` has the accepted names of the group's other definitions.
pub(super) fn settle(definition: &mut Value, taken: &[&Value], now: Timestamp) {
    let (wanted, mut clash) = (definition.at("spec.names").clone(), None);
    let accepted = definition.child("status").child("acceptedNames");
    for (field, rivals, reason) in FIELDS {
        let is_taken = |name: &&str| {
            taken.iter().any(|other| rivals.iter().any(|rival| each(&other[rival]).any(|held| held == *name)))
        };
        let new = each(&wanted[field]).filter(|name| !each(&accepted[field]).any(|held| held == *name));
        match &new.filter(is_taken).map(|name| format!("{name:?} is already in use")).collect::<Vec<_>>()[..] {
            [] => accepted.copy_from(&wanted, field),
            [only] => clash = Some((reason, only.clone())),
            several => clash = Some((reason, format!("[{}]", several.join(", ")))),
        }
    }
    match &clash {
        Some((reason, message)) => set_condition(definition, ("NamesAccepted", false, reason, message), now),
        None => set_condition(definition, ("NamesAccepted", true, "NoConflicts", "no conflicts found"), now),
    }
    if !is_established(definition) {
        let established = match clash {
            Some(_) => ("Established", false, "NotAccepted", "not all names are accepted"),
            None if !conversion::has_usable_bundle(&definition["spec"]) => {
                ("Established", false, "InvalidCABundle", "The conversion webhook CABundle is invalid")
            }
            None => ("Established", true, "InitialNamesAccepted", "the initial names have been accepted"),
        };
        set_condition(definition, established, now);
    }
}

pub(super) fn is_established(definition: &Value) -> bool {
    definition.condition("Established")["status"] == "True"
}

/// The time of the last transition moves only when the status does.
pub(super) fn set_condition(
    definition: &mut Value,
    (name, holds, reason, message): (&str, bool, &str, &str),
    now: Timestamp,
) {
    let (status, old) = (if holds { "True" } else { "False" }, definition.condition(name));
    let since = if old["status"] == status { old["lastTransitionTime"].clone() } else { time::format(now).into() };
    let condition =
        json!({"type": name, "status": status, "lastTransitionTime": since, "reason": reason, "message": message});
    let mut conditions = definition.at("status.conditions").items().to_vec();
    match conditions.iter_mut().find(|other| other["type"] == name) {
        Some(slot) => *slot = condition,
        None => conditions.push(condition),
    }
    definition.set_at("status.conditions", conditions);
}
