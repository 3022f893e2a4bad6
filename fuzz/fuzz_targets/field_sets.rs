//! `[managedFields, old, new]`: entries as a client may send them, and a change to their object.

#![no_main]

use coracle_fuzz::{
    assert_storable, message_of, mutate, mutator,
    ownership::{Alike, ready},
    values,
};
use coracle_patch::managed::{Error, Managers, Topology, Writer};
use coracle_schema::FOLDED_FIELDS;
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};

fuzz_target!(|input: &[u8]| {
    let Some([entries, old, new]) = values(input) else { return };
    let Ok(managers) = Managers::decode(entries) else { return };
    let canonical = check(managers.clone());
    let mut reversed = canonical.clone();
    reversed.as_array_mut().into_iter().for_each(|entries| entries.reverse());
    assert_eq!(Managers::decode(reversed).unwrap().encode(), canonical, "the order of entries counts");

    if !(old.is_object() && new.is_object()) {
        return;
    }
    let kind = Alike(message_of(&old).map_or(Topology::DEDUCED, Topology::of_message));
    let writer = Writer::new(&kind, "v1", "writer", "2025-01-01T00:00:00Z");
    check(ready(writer.update(managers.clone(), &old, &new)).unwrap());
    match ready(writer.apply(managers, &old, &new, false)) {
        Ok((_, managers)) => drop(check(managers)),
        Err(Error::Conflicts(conflicts)) => assert!(!conflicts.to_string().is_empty()),
        Err(_) => {}
    }
});

/// What is written can be stored, and is read as the same.
#[track_caller]
fn check(managers: Managers) -> Value {
    let (entries, folded) = (managers.clone().encode(), managers.encode_folded());
    for (index, entry) in folded.as_array().into_iter().flatten().enumerate() {
        assert_eq!(entry[FOLDED_FIELDS], entries[index]["fieldsV1"].to_string());
    }
    assert_eq!(Managers::decode(folded).unwrap().encode(), entries);
    assert_storable(&json!({"metadata": {"managedFields": entries}}));
    assert_eq!(Managers::decode(entries.clone()).unwrap().encode(), entries);
    entries
}

mutator!(|input, rng| mutate::json(input, include_str!("../inputs/field_sets.words"), rng));
