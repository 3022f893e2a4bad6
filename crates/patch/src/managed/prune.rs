//! Removing what a manager applied last time, has now left out, and shares with nobody.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Error, Managers, Topology, Versions,
    compare::fields_of,
    managers::Entry,
    set::{FieldSet, field_step},
    writer::{convert, view},
};

/// `managers` already has the new configuration's fields in place of `last`. The result is in any version.
pub(super) async fn prune(
    versions: &impl Versions,
    merged: Value,
    last: Entry,
    managers: &Managers,
) -> Result<Value, Error> {
    let Some(topology) = versions.topology(&last.api_version) else { return Ok(merged) };
    let mut merged = convert(versions, merged, &last.api_version).await?;
    let mut applied = topology.with_named_fields(last.fields);
    // Without its name, what is left could not be converted.
    applied.subtract(&FieldSet::at("metadata"));
    let mut kept = merged.clone();
    remove(topology, &mut kept, &applied);

    // Whatever has an owner comes back, as that owner's version sees it.
    let mut owned = BTreeMap::<_, Vec<_>>::new();
    for Entry { api_version, fields, .. } in managers.0.values() {
        owned.entry((*api_version != last.api_version, api_version)).or_default().push(fields.clone());
    }
    for ((_, api_version), owned) in owned {
        let Some(topology) = versions.topology(api_version) else { continue };
        let mut whole = view(versions, &merged, api_version).await?.into_owned();
        let mut unowned = lost(topology, &whole, &convert(versions, kept, api_version).await?);
        unowned.subtract(&topology.with_named_fields(FieldSet::union(owned)));
        remove(topology, &mut whole, &unowned);
        kept = whole;
    }

    // So does what never had one, such as a default, unless it is inside something that goes.
    let dropped = lost(topology, &merged, &convert(versions, kept, &last.api_version).await?).intersection(&applied);
    remove(topology, &mut merged, &dropped);
    Ok(merged)
}

fn lost(topology: Topology<'_>, whole: &Value, kept: &Value) -> FieldSet {
    let [mut lost, kept] = [whole, kept].map(|object| topology.with_named_fields(fields_of(topology, object)));
    lost.subtract(&kept);
    lost
}

/// A list or a map that is left with nothing becomes null.
fn remove(topology: Topology<'_>, value: &mut Value, doomed: &FieldSet) {
    if doomed.children.is_empty() || !topology.is_granular(value) {
        return;
    }
    let stays = |step: String, topology, part: &mut Value| {
        doomed.children.get(&step).is_none_or(|doomed| {
            remove(topology, part, doomed);
            !doomed.member
        })
    };
    let is_emptied = match value {
        Value::Object(fields) => {
            fields.retain(|name, field| stays(field_step(name), topology.field(name), field));
            fields.is_empty()
        }
        Value::Array(items) => {
            let (keys, topology) = (topology.keys(), topology.item());
            items.retain_mut(|item| stays(keys.step(item), topology, item));
            items.is_empty()
        }
        _ => false,
    };
    if is_emptied {
        *value = Value::Null;
    }
}
