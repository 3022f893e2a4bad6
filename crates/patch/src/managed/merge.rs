//! Laying a configuration over an object. Nothing is removed here.

use std::collections::HashMap;

use serde_json::Value;

use super::topology::{Parts, Topology};

pub(super) fn merge(topology: Topology<'_>, live: Value, config: &Value) -> Value {
    if matches!(topology.parts(&live), Parts::Whole) {
        return config.clone();
    }
    match (live, config) {
        (live, Value::Null) => live,
        (Value::Object(mut fields), Value::Object(config)) => {
            for (name, config) in config {
                match fields.get_mut(name) {
                    Some(live) => *live = merge(topology.field(name), live.take(), config),
                    None => drop(fields.insert(name.clone(), config.clone())),
                }
            }
            fields.into()
        }
        (Value::Array(items), Value::Array(config)) => merge_items(topology, items, config).into(),
        _ => config.clone(),
    }
}

/// The configuration's items come in its order. The others stay where they were among those that did not move.
fn merge_items(topology: Topology<'_>, live: Vec<Value>, config: &[Value]) -> Vec<Value> {
    enum Slot {
        Kept(Value),
        Configured(usize),
    }
    let (keys, topology) = (topology.keys(), topology.item());
    let positions: HashMap<_, _> =
        config.iter().enumerate().map(|(position, item)| (keys.step(item), position)).collect();
    let mut counterparts: Vec<Option<Value>> = vec![None; config.len()];
    let slot = |item| match positions.get(&keys.step(&item)) {
        None => Slot::Kept(item),
        Some(&position) => {
            // Items that share a key are replaced together.
            counterparts[position] = Some(if counterparts[position].is_none() { item } else { Value::Null });
            Slot::Configured(position)
        }
    };
    let slots: Vec<_> = live.into_iter().map(slot).collect();
    let shared: Vec<_> = (0..config.len()).filter(|position| counterparts[*position].is_some()).collect();
    let mut shared = shared.into_iter().peekable();
    let mut configured = (counterparts.into_iter().zip(config))
        .map(|(counterpart, item)| merge(topology, counterpart.unwrap_or_default(), item));
    let (mut items, mut placed) = (Vec::new(), 0);
    for slot in slots {
        match slot {
            Slot::Kept(item) => items.push(item),
            Slot::Configured(position) if shared.next_if_eq(&position).is_some() => {
                items.extend(configured.by_ref().take(position + 1 - placed));
                placed = position + 1;
            }
            Slot::Configured(_) => {}
        }
    }
    items.extend(configured);
    items
}
