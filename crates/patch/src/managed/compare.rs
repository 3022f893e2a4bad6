//! The fields that a value sets, and those in which two values differ.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{
    set::{FieldSet, Scope, field_step},
    topology::{Parts, Topology},
};

/// What applying `value` would own. A struct is owned only through its fields, unless it has none.
pub(super) fn fields_of(topology: Topology<'_>, value: &Value) -> FieldSet {
    let mut set = FieldSet::default();
    match topology.parts(value) {
        Parts::Whole => set.member = !topology.is_granular(value),
        Parts::Fields(fields) => {
            for (name, value) in fields {
                let declared = topology.declared(name);
                let mut child = fields_of(declared.unwrap_or_else(|| topology.field(name)), value);
                child.member |= declared.is_none() || value.is_null() || value.as_object().is_some_and(Map::is_empty);
                set.attach(|| field_step(name), child);
            }
        }
        Parts::Items(items) => {
            let (keys, item_topology) = (topology.keys(), topology.item());
            for item in items {
                // Items that share a key are owned together.
                (set.children.entry(keys.step(item)).and_modify(|repeated| *repeated = FieldSet::leaf()))
                    .or_insert_with(|| FieldSet { member: true, ..fields_of(item_topology, item) });
            }
        }
    }
    set
}

#[derive(Default)]
pub(super) struct Changes {
    /// Added, or given another value.
    pub(super) written: FieldSet,
    pub(super) removed: FieldSet,
}

impl Changes {
    pub(super) fn between(topology: Topology<'_>, old: &Value, new: &Value, scope: Scope<'_>) -> Self {
        let mut changes = Self::of(topology, Some(old), Some(new));
        changes.written.confine(scope);
        changes.removed.confine(scope);
        changes
    }

    fn of(topology: Topology<'_>, old: Option<&Value>, new: Option<&Value>) -> Self {
        let mut changes = Self::default();
        if old == new {
            return changes;
        }
        let [old_parts, new_parts] = [old, new].map(|value| value.map_or(Parts::Whole, |value| topology.parts(value)));
        let is_plain = |value: &Value| !value.is_null() && !topology.is_granular(value);
        changes.removed.member = new.is_none();
        changes.written.member = match (old, new, &old_parts, &new_parts) {
            (_, None, ..) => false,
            (None, ..) | (.., Parts::Whole, Parts::Whole) => true,
            (Some(old), Some(new), ..) => is_plain(old) || is_plain(new),
        };
        changes.compare_fields(
            topology,
            [&old_parts, &new_parts].map(|parts| match parts {
                Parts::Fields(fields) => Some(*fields),
                _ => None,
            }),
        );
        changes.compare_items(
            topology,
            [&old_parts, &new_parts].map(|parts| match parts {
                Parts::Items(items) => *items,
                _ => &[][..],
            }),
        );
        changes
    }

    fn compare_fields(&mut self, topology: Topology<'_>, [old, new]: [Option<&Map<String, Value>>; 2]) {
        for (name, value) in new.into_iter().flatten() {
            match old.and_then(|old| old.get(name)) {
                Some(before) if before == value => {}
                // Most fields of a new object are these, and their types make no difference.
                None if !value.is_object() && !value.is_array() => {
                    self.written.attach(|| field_step(name), FieldSet::leaf())
                }
                before => self.attach(|| field_step(name), Self::of(topology.field(name), before, Some(value))),
            }
        }
        for (name, value) in
            old.into_iter().flatten().filter(|(name, _)| new.is_none_or(|new| !new.contains_key(*name)))
        {
            self.attach(|| field_step(name), Self::of(topology.field(name), Some(value), None));
        }
    }

    fn compare_items(&mut self, topology: Topology<'_>, lists: [&[Value]; 2]) {
        if lists.iter().all(|list| list.is_empty()) {
            return;
        }
        let (keys, topology) = (topology.keys(), topology.item());
        let mut by_step = BTreeMap::<String, [Vec<&Value>; 2]>::new();
        for (side, list) in lists.into_iter().enumerate() {
            list.iter().for_each(|item| by_step.entry(keys.step(item)).or_default()[side].push(item));
        }
        for (step, [old, new]) in by_step.into_iter().filter(|(_, [old, new])| old != new) {
            // Items that share a key count as one, which has no parts.
            let [single_old, single_new] =
                [&old, &new].map(|items| items.first().copied().filter(|_| items.len() == 1));
            let mut changes = Self::of(topology, single_old, single_new);
            changes.written.member |= new.len() > 1;
            changes.removed.member |= old.len() > 1 && new.len() <= 1;
            self.attach(|| step.clone(), changes);
        }
    }

    fn attach(&mut self, step: impl Fn() -> String, child: Self) {
        self.written.attach(&step, child.written);
        self.removed.attach(&step, child.removed);
    }
}
