//! `[object, patch]`, as a merge patch and as a strategic one.

#![no_main]

use coracle_fuzz::{assert_storable, message_of, mutate, mutator, values};
use coracle_patch::{merge, strategic};
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};

fuzz_target!(|input: &[u8]| {
    let Some([mut object, patch]) = values(input) else { return };
    let Some(message) = message_of(&object).filter(|message| message.normalize(&mut object).is_ok()) else { return };
    let Ok(merged) = merge(object.clone(), &patch) else { return assert!(!patch.is_object()) };
    assert_storable(&merged);
    assert_eq!(merge(merged.clone(), &patch).as_ref(), Ok(&merged), "merging it again changes more");

    assert_eq!(strategic(object.clone(), &json!({}), message).as_ref(), Ok(&object));
    let outcome = strategic(object.clone(), &patch, message);
    let text = patch.to_string();
    // A PodDisruptionBudget's selector is the one struct that is replaced.
    if !text.contains(['[', '$']) && object["kind"] != "PodDisruptionBudget" {
        assert_eq!(outcome, Ok(merged), "without lists and directives, it is a merge patch");
    }
    let Ok(patched) = outcome else { return };
    assert_storable(&patched);
    assert!(patched.to_string().len() <= object.to_string().len() + text.len(), "it grew by more than the patch");
    // An item whose key is null or mistyped never finds itself, and so is added each time.
    let has_sound_keys = !text.contains("null") && message.normalize(&mut patched.clone()).is_ok();
    if has_sound_keys && let Ok(again) = strategic(patched.clone(), &patch, message) {
        assert_eq!(unordered(again), unordered(patched), "patching it again changes more");
    }
});

fn unordered(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, unordered(field))).collect(),
        Value::Array(items) => {
            let mut items: Vec<_> = items.into_iter().map(unordered).collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        scalar => scalar,
    }
}

mutator!(|input, rng| mutate::json(input, include_str!("../inputs/merge_patch.words"), rng));
