//! `[object, patch]`. Kubernetes's JSON patch is the RFC's with more allowed, and with limits.

#![no_main]

use coracle_fuzz::{assert_storable, mutate, mutator, values};
use libfuzzer_sys::fuzz_target;
use serde_json::json;

const MAX_COPIED_BYTES: usize = 3 << 20;

fuzz_target!(|input: &[u8]| {
    let Some([object, patch]) = values(input) else { return };
    let outcome = coracle_patch::json(object.clone(), &patch);
    match &outcome {
        Ok(patched) => {
            assert_storable(patched);
            assert!(patched.to_string().len() <= MAX_COPIED_BYTES + json!([object, patch]).to_string().len());
            let mut steps = patch.as_array().unwrap().iter();
            let stepwise = steps.try_fold(object.clone(), |object, step| coracle_patch::json(object, &json!([step])));
            assert_eq!(stepwise, outcome, "its operations do otherwise one at a time");
        }
        Err(coracle_patch::Error::Inapplicable(why)) if !why.contains("at most") && !why.contains("max depth") => {}
        // The RFC has no limits, and its library also reads a list as an operation.
        Err(_) => return,
    }
    let mut standard = object;
    if serde_json::from_value(patch)
        .is_ok_and(|patch: json_patch::Patch| json_patch::patch(&mut standard, &patch).is_ok())
    {
        assert_eq!(outcome, Ok(standard), "the RFC says otherwise");
    }
});

mutator!(|input, rng| mutate::json(input, include_str!("../inputs/json_patch.words"), rng));
