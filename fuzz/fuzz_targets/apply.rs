//! `[object, first, second, third]`: one object as it is created, and then as two managers apply it in turn.

#![no_main]

use std::sync::LazyLock;

use coracle_fuzz::{
    assert_storable, message_of, mutate, mutator,
    ownership::{Alike, ready},
    values,
};
use coracle_patch::managed::{Error, Managers, Topology, Writer};
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const EARLIER: &str = "2025-01-01T00:00:00Z";
const LATER: &str = "2025-01-02T00:00:00Z";

/// For every kind that is not built in.
static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let set = json!({"type": "array", "items": {"x-kubernetes-int-or-string": true}, "x-kubernetes-list-type": "set"});
    let item = json!({"name": {"type": "string"}, "port": {"type": "number", "default": 80}, "set": set});
    json!({"type": "object", "properties": {
        "set": set,
        "free": {"x-kubernetes-preserve-unknown-fields": true},
        "atomic": {"type": "object", "additionalProperties": true, "x-kubernetes-map-type": "atomic"},
        "map": {"type": "object", "additionalProperties": {"type": "object", "properties": item}},
        "keyed": {
            "type": "array", "items": {"type": "object", "properties": item},
            "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name", "port"],
        },
    }})
});

fuzz_target!(|input: &[u8]| {
    let Some([mut live, configs @ ..]) = values::<4>(input) else { return };
    let (Some(version), Some(kind)) = (live["apiVersion"].as_str(), live["kind"].as_str()) else { return };
    let (version, blank) = (version.to_owned(), json!({"apiVersion": version, "kind": kind}));
    let message = message_of(&live);
    let settle = |object: &mut Value| message.is_none_or(|message| message.normalize(object).is_ok());
    if version.is_empty() || !settle(&mut live) {
        return;
    }
    let kind = Alike(message.map_or(Topology::of_schema(&SCHEMA), Topology::of_message));
    let creator = Writer::new(&kind, &version, "creator", EARLIER);
    let mut managers = stored(ready(creator.update(Managers::default(), &blank, &live)).unwrap());

    for (manager, mut config) in ["kubectl", "other", "kubectl"].into_iter().zip(configs) {
        let Some(fields) = config.as_object_mut() else { continue };
        fields.extend(blank.as_object().unwrap().clone());
        let apply = |managers: &Managers, live: &Value, now, force| {
            ready(Writer::new(&kind, &version, manager, now).apply(managers.clone(), live, &config, force))
        };
        let (mut object, owners) = match apply(&managers, &live, EARLIER, true) {
            Err(Error::Mistyped(_)) => continue,
            outcome => outcome.unwrap(),
        };
        assert_storable(&object);
        match apply(&managers, &live, EARLIER, false) {
            Err(Error::Conflicts(conflicts)) => assert!(!conflicts.to_string().is_empty()),
            outcome => assert_eq!(outcome.unwrap().0, object, "force changes more than who wins"),
        }
        managers = stored(owners);
        // Two things do not stay as they were applied: an empty value, and the annotation that kubectl's apply rewrites.
        if without_blanks(config.clone()) == config && config["metadata"]["annotations"].get(LAST_APPLIED).is_none() {
            let (again, _) = apply(&managers, &object, LATER, false).expect("applying it again");
            assert_eq!(without_blanks(again), without_blanks(object.clone()), "applying it again changes more");
        }
        if !settle(&mut object) {
            return;
        }
        live = object;
    }
});

/// As the next write finds them.
fn stored(managers: Managers) -> Managers {
    let entries = managers.encode();
    assert_storable(&json!({"metadata": {"managedFields": entries}}));
    let read = Managers::decode(entries.clone()).unwrap();
    assert_eq!(read.clone().encode(), entries);
    read
}

/// What is pruned of its last part becomes null, and the server drops that later.
fn without_blanks(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(name, field)| (name, without_blanks(field)));
            let kept: serde_json::Map<_, _> = fields.filter(|(_, field)| !field.is_null()).collect();
            if kept.is_empty() { Value::Null } else { kept.into() }
        }
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Array(items) => items.into_iter().map(without_blanks).collect(),
        scalar => scalar,
    }
}

mutator!(|input, rng| mutate::json(input, include_str!("../inputs/apply.words"), rng));
