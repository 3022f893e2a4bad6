//! The checks that Kubernetes adds to OpenAPI: unique list items, and embedded resources.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
};

use coracle_schema::{Path, names};
use serde_json::{Value, json};

use super::{ListType, Others, Schema};
use crate::{
    kinds::Traits,
    metadata,
    object::{Json, Object},
    validation::Problems,
};

pub(super) fn list_key<'a>(keys: &BTreeSet<Box<str>>, item: &'a Value) -> Vec<(&'a String, &'a Value)> {
    item.entries().filter(|(name, _)| keys.contains(name.as_str())).collect()
}

impl Schema {
    pub(crate) fn validate_lists(&self, object: &Value, problems: &mut Problems) {
        self.visit(object, &Path::ROOT, &mut |schema, value, path| match (&schema.list, value.items()) {
            (ListType::Set, items @ [_, _, ..]) => {
                repeats(items.iter()).for_each(|index| problems.duplicate(path.index(index), &items[index]));
            }
            (ListType::Map(keys), items) => validate_map_list(keys, items, path, problems),
            _ => {}
        });
    }

    pub(crate) fn validate_embedded(&self, value: &Value, problems: &mut Problems) {
        self.visit(value, &Path::ROOT, &mut |schema, value, path| {
            if schema.embedded && value.is_object() {
                problems.under(path, |problems| validate_resource(value, problems));
            }
        });
    }

    /// Calls `check` on every object and list that has a schema.
    fn visit(&self, value: &Value, path: &Path<'_>, check: &mut impl FnMut(&Self, &Value, &Path<'_>)) {
        let has_parts = |value: &Value| value.is_object() || value.is_array();
        check(self, value, path);
        for (name, field) in value.entries().filter(|(_, field)| has_parts(field)) {
            match (self.properties.get(name.as_str()), &self.others) {
                (Some(property), _) => property.visit(field, &path.field(name), check),
                (None, Others::Each(each)) => each.visit(field, &path.key(name), check),
                _ => {}
            }
        }
        if let Some(each) = &self.items {
            for (index, item) in value.items().iter().enumerate().filter(|(_, item)| has_parts(item)) {
                each.visit(item, &path.index(index), check);
            }
        }
    }
}

/// Where each key comes for the second time.
fn repeats<K: Eq + Hash>(keys: impl Iterator<Item = K>) -> impl Iterator<Item = usize> {
    let mut counts = HashMap::new();
    keys.enumerate().filter_map(move |(index, key)| {
        (*counts.entry(key).and_modify(|count| *count += 1).or_insert(1_usize) == 2).then_some(index)
    })
}

fn validate_map_list(keys: &BTreeSet<Box<str>>, items: &[Value], path: &Path<'_>, problems: &mut Problems) {
    if let Some(index) = items.iter().position(|item| !item.is_object() && !item.is_null()) {
        return problems.invalid(path.index(index), &items[index], "must be an object for an array of list-type map");
    }
    for index in repeats(items.iter().map(|item| list_key(keys, item))) {
        let key = list_key(keys, &items[index]).into_iter().map(|(name, value)| (name, value.clone()));
        problems.duplicate(path.index(index), &key.collect());
    }
}

fn validate_resource(resource: &Value, problems: &mut Problems) {
    for field in ["apiVersion", "kind"] {
        let value = &resource[field];
        match (field, value.as_str()) {
            (_, None) => problems.required(field, ""),
            (_, Some("")) => problems.invalid(field, value, "must not be empty"),
            ("kind", Some(kind)) => problems.kind_name(field, kind),
            (_, Some(text)) if text.matches('/').count() > 1 => {
                problems.invalid(field, value, format_args!("unexpected GroupVersion string: {text:.256}"));
            }
            _ => {}
        }
    }
    if let Some(meta) = resource.get("metadata") {
        // An embedded resource needs no name.
        let mut named = json!({"metadata": meta});
        named.meta_mut().set_default("name", "unnamed");
        metadata::validate(&named, &Traits { name: names::path_segment, ..Traits::CUSTOM }, problems);
    }
}

impl Problems {
    pub(crate) fn kind_name(&mut self, field: impl std::fmt::Display, kind: &str) {
        let complaints = names::dns_1035_label(&kind.to_lowercase()).join(",");
        if !complaints.is_empty() {
            self.invalid(
                field,
                &kind.into(),
                format_args!("may have mixed case, but should otherwise match: {complaints}"),
            );
        }
    }
}
