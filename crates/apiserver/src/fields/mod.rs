//! `managedFields`: who owns which fields of an object.

pub(crate) mod folded;
mod nulls;
mod scope;
mod tracker;
mod versions;

use std::fmt::Display;

use coracle_patch::managed::Managers;
use serde_json::{Value, json};
pub(crate) use tracker::Tracker;

use crate::{
    object::{Json, Object},
    validation::Problems,
};

pub(crate) const FIELD: &str = "managedFields";
/// The manager of a write that leaves the record as it is, such as a binding. No client can give this name.
pub(crate) const UNTRACKED: &str = "\0";
pub(crate) const MAX_MANAGER_BYTES: usize = 128;
const MAX_SUBRESOURCE_BYTES: usize = 256;

/// An empty list clears the record as one empty entry does, but only the second outlasts normalizing.
pub(crate) fn spell_out_reset(object: &mut Value) {
    if object.meta()[FIELD].as_array().is_some_and(Vec::is_empty) {
        object.meta_mut().set(FIELD, json!([{}]));
    }
}

pub(crate) fn validate(object: &Value, problems: &mut Problems) {
    for (index, entry) in object.meta()[FIELD].items().iter().enumerate() {
        validate_manager(format_args!("metadata.{FIELD}[{index}].manager"), entry["manager"].text(), problems);
        if entry["subresource"].text().len() > MAX_SUBRESOURCE_BYTES {
            problems.too_long(format_args!("metadata.{FIELD}[{index}].subresource"), MAX_SUBRESOURCE_BYTES);
        }
    }
}

pub(crate) fn validate_manager(field: impl Display, name: &str, problems: &mut Problems) {
    if name.len() > MAX_MANAGER_BYTES {
        problems.too_long(&field, MAX_MANAGER_BYTES);
    }
    let unprintable = name.char_indices().filter(|(_, c)| c.is_control() || c.is_whitespace() && *c != ' ');
    for (position, character) in unprintable.take(MAX_MANAGER_BYTES) {
        let detail = format_args!("invalid character U+{:04X} (at position {position})", u32::from(character));
        problems.invalid(&field, &name.into(), detail);
    }
}

/// Puts back the `managedFields` of `before` if a webhook has left ones that cannot be read.
pub(crate) fn restore_if_damaged(object: &mut Value, before: &Value, warnings: &mut Vec<String>) {
    if object.meta()[FIELD] != before.meta()[FIELD]
        && let Err(cause) = Managers::decode(object.meta()[FIELD].clone())
    {
        object.meta_mut().copy_from(before.meta(), FIELD);
        warnings.push(format!(
            ".metadata.managedFields was in an invalid state after admission; this could be caused by an outdated \
             mutating admission controller; please fix your requests: {cause}"
        ));
    }
}

/// Undoes a change that is only to the times in `managedFields`, so that it is not written.
pub(crate) fn ignore_times(object: &mut Value, old: &Value) {
    fn same_but(a: &Value, b: &Value, key: &str) -> bool {
        let count = |value: &Value| value.entries().filter(|(name, _)| *name != key).count();
        count(a) == count(b) && a.entries().all(|(name, value)| name == key || b.get(name) == Some(value))
    }
    // Entries are ordered by time, so a new time can also move one.
    fn by_identity(object: &Value) -> Vec<&Value> {
        let mut entries: Vec<_> = object.meta()[FIELD].items().iter().collect();
        entries.sort_by_key(|entry| ["manager", "operation", "apiVersion", "subresource"].map(|key| entry[key].text()));
        entries
    }
    if same_but(object.meta(), old.meta(), FIELD) && same_but(object, old, "metadata") {
        let (entries, old_entries) = (by_identity(object), by_identity(old));
        if entries.len() == old_entries.len()
            && entries.iter().zip(old_entries).all(|(a, b)| folded::same_but_time(a, b))
        {
            object.meta_mut().copy_from(old.meta(), FIELD);
        }
    }
}

/// What is stored instead of an object that is too large, if it has a record that no apply depends on.
pub(crate) fn without_update_records(object: &Value) -> Option<Value> {
    let entries = object.meta()[FIELD].items();
    (!entries.is_empty() && entries.iter().all(|entry| entry["operation"] != "Apply")).then(|| {
        let mut lighter = object.clone();
        lighter.meta_mut().unset(FIELD);
        lighter
    })
}
