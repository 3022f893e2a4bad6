//! The fields that a value sets, and those in which two values differ.

use serde_json::{Map, Value};

use super::{
    children::{Child, Children, attach},
    set::{FieldSet, Scope, field_step},
    topology::{Parts, Topology},
};

/// What applying `value` would own. A struct is owned only through its fields, unless it has none.
pub(super) fn fields_of(topology: Topology<'_>, value: &Value) -> FieldSet {
    let mut children = Vec::new();
    match topology.parts(value) {
        Parts::Whole => return FieldSet { member: !topology.is_granular(value), ..FieldSet::default() },
        Parts::Fields(fields) => {
            for (name, value) in fields {
                let declared = topology.declared(name);
                let mut child = fields_of(declared.unwrap_or_else(|| topology.field(name)), value);
                child.member |= declared.is_none() || value.is_null() || value.as_object().is_some_and(Map::is_empty);
                attach(&mut children, || field_step(name), child);
            }
        }
        Parts::Items(items) => {
            let (keys, topology) = (topology.keys(), topology.item());
            children.extend(
                items.iter().map(|item| (keys.step(item), FieldSet { member: true, ..fields_of(topology, item) })),
            );
        }
    }
    // Items that share a key are owned together.
    FieldSet { member: false, children: Children::combining(children, |_| FieldSet::leaf()) }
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
        let mut parts = ChangedParts::default();
        parts.compare_fields(topology, [&old_parts, &new_parts].map(Parts::fields));
        parts.compare_items(topology, [&old_parts, &new_parts].map(Parts::items));
        (changes.written.children, changes.removed.children) = (parts.written.into(), parts.removed.into());
        changes
    }
}

/// The changes under one place, as they are found.
#[derive(Default)]
struct ChangedParts {
    written: Vec<Child>,
    removed: Vec<Child>,
}

impl ChangedParts {
    fn compare_fields(&mut self, topology: Topology<'_>, [old, new]: [Option<&Map<String, Value>>; 2]) {
        for (name, value) in new.into_iter().flatten() {
            match old.and_then(|old| old.get(name)) {
                Some(before) if before == value => {}
                // Most fields of a new object are these, and their types make no difference.
                None if !value.is_object() && !value.is_array() => {
                    self.written.push((field_step(name), FieldSet::leaf()))
                }
                before => self.attach(|| field_step(name), Changes::of(topology.field(name), before, Some(value))),
            }
        }
        for (name, value) in
            old.into_iter().flatten().filter(|(name, _)| new.is_none_or(|new| !new.contains_key(*name)))
        {
            self.attach(|| field_step(name), Changes::of(topology.field(name), Some(value), None));
        }
    }

    fn compare_items(&mut self, topology: Topology<'_>, [old, new]: [&[Value]; 2]) {
        if old.is_empty() && new.is_empty() {
            return;
        }
        let (keys, topology) = (topology.keys(), topology.item());
        let mut all: Vec<_> =
            old.iter().chain(new).enumerate().map(|(place, item)| (keys.step(item), place, item)).collect();
        all.sort_unstable_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        for alike in all.chunk_by(|a, b| a.0 == b.0) {
            let (old, new) = alike.split_at(alike.partition_point(|(_, place, _)| *place < old.len()));
            if old.iter().map(|(.., item)| item).eq(new.iter().map(|(.., item)| item)) {
                continue;
            }
            // Items that share a key count as one, which has no parts.
            let [single_old, single_new] =
                [old, new].map(|items| if let [(.., item)] = items { Some(*item) } else { None });
            let mut changes = Changes::of(topology, single_old, single_new);
            changes.written.member |= new.len() > 1;
            changes.removed.member |= old.len() > 1 && new.len() <= 1;
            self.attach(|| alike[0].0.clone(), changes);
        }
    }

    fn attach(&mut self, step: impl Fn() -> String, child: Changes) {
        attach(&mut self.written, &step, child.written);
        attach(&mut self.removed, &step, child.removed);
    }
}
