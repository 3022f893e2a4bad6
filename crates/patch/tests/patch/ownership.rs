//! What must hold after any series of applies and updates.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    task::{Context, Poll, Waker},
};

use coracle_patch::managed::{Error, Managers, Topology, Versions, Writer};
use fastrand::Rng;
use serde_json::{Value, json};

const VERSION: &str = "example.com/v1";

struct Schema(Value);

impl Versions for Schema {
    fn topology(&self, _: &str) -> Option<Topology<'_>> {
        Some(Topology::of_schema(&self.0))
    }

    async fn convert(&self, _: Value, _: &str) -> Result<Value, String> {
        Err("there is one version".into())
    }
}

fn ready<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => panic!("nothing here waits"),
    }
}

fn schema() -> Schema {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let set = json!({"type": "array", "items": text, "x-kubernetes-list-type": "set"});
    let item = json!({"type": "object", "properties": {"name": text, "value": number, "set": set}});
    Schema(json!({"type": "object", "properties": {
        "value": number,
        "atomic": {"type": "array", "items": number},
        "set": set,
        "map": {"type": "object", "additionalProperties": number},
        "keyed": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    }}))
}

fn blank() -> Value {
    json!({"apiVersion": VERSION, "kind": "Widget"})
}

/// One to three different letters, in any order.
fn names(rng: &mut Rng) -> Vec<&'static str> {
    let mut names = vec!["a", "b", "c", "d"];
    rng.shuffle(&mut names);
    names.split_off(rng.usize(1..4))
}

fn some_of(rng: &mut Rng, mut required: Value, optional: Value) -> Value {
    for (name, value) in optional.as_object().unwrap().iter().filter(|_| rng.bool()) {
        required[name] = value.clone();
    }
    required
}

fn random_object(rng: &mut Rng) -> Value {
    let item = |rng: &mut Rng, name| {
        let optional = json!({"value": rng.u8(..2), "set": names(rng)});
        some_of(rng, json!({"name": name}), optional)
    };
    let keyed: Value = names(rng).into_iter().map(|name| item(rng, name)).collect();
    let map: Value = names(rng).into_iter().map(|name| (name, rng.u8(..2))).collect();
    let optional =
        json!({"value": rng.u8(..2), "atomic": [rng.u8(..2)], "set": names(rng), "map": map, "keyed": keyed});
    some_of(rng, blank(), optional)
}

/// A model of an object that shares no code with the product: each smallest part by its path.
fn leaves(object: &Value) -> BTreeMap<String, Value> {
    fn walk(path: String, value: &Value, found: &mut BTreeMap<String, Value>) {
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                fields.iter().for_each(|(name, field)| walk(format!("{path}/{name}"), field, found))
            }
            Value::Array(items) if path != "/atomic" => {
                items.iter().for_each(|item| walk(format!("{path}/{}", item.get("name").unwrap_or(item)), item, found));
            }
            _ => assert!(found.insert(path, value.clone()).is_none(), "an item is repeated"),
        }
    }
    let mut found = BTreeMap::new();
    walk(String::new(), object, &mut found);
    found
}

#[test]
fn an_object_is_the_union_of_what_its_appliers_still_own() {
    let (schema, mut refusals) = (schema(), 0);
    for seed in 0..150 {
        let (mut rng, mut live, mut managers) = (Rng::with_seed(seed), blank(), Managers::default());
        let mut owned = BTreeMap::<&str, BTreeMap<String, Value>>::new();
        for _ in 0..12 {
            let (manager, config, force) = (["ada", "bob", "cy"][rng.usize(..3)], random_object(&mut rng), rng.bool());
            let wanted = leaves(&config);
            let agrees = |path: &String, value: &Value| wanted.get(path).is_none_or(|wanted| wanted == value);
            let others = owned.iter().filter(|(name, _)| **name != manager).flat_map(|(_, fields)| fields);
            let contested = others.filter(|(path, value)| !agrees(path, value)).count();
            let writer = Writer::new(&schema, VERSION, manager, "2030-01-01T00:00:00Z");
            (live, managers) = match ready(writer.apply(managers.clone(), &live, &config, force)) {
                Err(Error::Conflicts(conflicts)) if !force => {
                    assert_eq!(conflicts.iter().count(), contested, "seed {seed}: {conflicts}");
                    refusals += 1;
                    continue;
                }
                outcome => outcome.unwrap(),
            };
            assert!(force || contested == 0, "seed {seed}: a conflict went unnoticed");
            owned.values_mut().for_each(|fields| fields.retain(|path, value| agrees(path, value)));
            owned.insert(manager, wanted);
            assert_eq!(
                leaves(&live),
                owned.values().flatten().map(|(k, v)| (k.clone(), v.clone())).collect(),
                "seed {seed}"
            );

            let record = managers.clone().encode();
            let later = Writer::new(&schema, VERSION, manager, "2031-01-01T00:00:00Z");
            let (again, same) =
                ready(later.apply(Managers::decode(record.clone()).unwrap(), &live, &config, false)).unwrap();
            assert_eq!((&again, same.encode()), (&live, record), "seed {seed}: a repeat changed something");
        }
    }
    assert!(refusals > 100, "only {refusals} applies met a conflict");
}

#[test]
fn an_update_conflicts_with_an_apply_exactly_where_it_changed_a_value() {
    let schema = schema();
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let (config, edited) = (random_object(&mut rng), random_object(&mut rng));
        let [applier, editor] = ["applier", "editor"].map(|manager| Writer::new(&schema, VERSION, manager, ""));
        let (live, managers) = ready(applier.apply(Managers::default(), &blank(), &config, false)).unwrap();
        let managers = ready(editor.update(managers, &live, &edited)).unwrap();
        let (wanted, present) = (leaves(&config), leaves(&edited));
        let changed = wanted.iter().filter(|(path, value)| present.get(*path).is_some_and(|present| present != *value));
        match ready(applier.apply(managers, &edited, &config, false)) {
            Err(Error::Conflicts(conflicts)) => assert_eq!(conflicts.iter().count(), changed.count(), "seed {seed}"),
            outcome => {
                assert_eq!(changed.count(), 0, "seed {seed}");
                let paths: BTreeSet<_> = leaves(&outcome.unwrap().0).into_keys().collect();
                assert_eq!(paths, wanted.into_keys().chain(present.into_keys()).collect(), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_merged_list_has_the_order_that_kubernetes_gives_it() {
    let schema = schema();
    let object =
        |letters: &str| json!({"apiVersion": VERSION, "set": letters.chars().map(String::from).collect::<Value>()});
    for (live, config, expected) in
        [("abc", "d", "abcd"), ("abc", "db", "adbc"), ("abx", "ba", "bxa"), ("axb", "ba", "xba"), ("aba", "a", "ab")]
    {
        let writer = Writer::new(&schema, VERSION, "ada", "");
        let (merged, _) = ready(writer.apply(Managers::default(), &object(live), &object(config), false)).unwrap();
        assert_eq!(merged, object(expected), "{config} over {live}");
    }
}
