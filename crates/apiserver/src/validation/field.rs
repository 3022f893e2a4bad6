//! A value that knows where it is, so that a rule names each field once.

use std::{
    cell::RefCell,
    collections::HashSet,
    fmt::{self, Display},
    ops::{Deref, RangeInclusive},
};

use coracle_schema::{Path, Quantity};
use serde_json::Value;

use super::Problems;
use crate::object::Json;

/// It displays as its path, and reports problems at that path.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) value: &'a Value,
    path: Path<'a>,
    problems: &'a RefCell<Problems>,
}

impl Problems {
    /// Runs `rules` on a whole object.
    pub(crate) fn of(&mut self, object: &Value, rules: impl FnOnce(Field<'_>)) {
        let problems = RefCell::new(std::mem::take(self));
        rules(Field { value: object, path: Path::ROOT, problems: &problems });
        *self = problems.into_inner();
    }

    /// Runs `rules` on the value at `path`.
    pub(crate) fn of_part(&mut self, path: impl Display, value: &Value, rules: impl FnOnce(Field<'_>)) {
        self.of(value, |root| rules(root.get(&path.to_string()).holding(value)));
    }
}

/// Getting around.
impl<'a> Field<'a> {
    /// Walks an object for something other than problems, such as warnings.
    pub(crate) fn read(object: &Value, walk: impl FnOnce(Field<'_>)) {
        Problems::default().of(object, walk);
    }

    /// The field at a path such as `spec.ports`.
    pub(crate) fn get(&'a self, path: &'a str) -> Self {
        Self { value: self.value.at(path), path: self.path.field(path), ..*self }
    }

    pub(crate) fn key(&'a self, key: &'a str) -> Self {
        Self { value: &self.value[key], path: self.path.key(key), ..*self }
    }

    pub(crate) fn item(&'a self, index: usize) -> Self {
        Self { value: &self.value[index], path: self.path.index(index), ..*self }
    }

    pub(crate) fn each(&'a self) -> impl Iterator<Item = Self> {
        self.value.items().iter().enumerate().map(|(index, value)| Self {
            value,
            path: self.path.index(index),
            ..*self
        })
    }

    pub(crate) fn each_entry(&'a self) -> impl Iterator<Item = (&'a str, Self)> {
        self.value.entries().map(|(key, value)| (key.as_str(), Self { value, path: self.path.key(key), ..*self }))
    }

    /// Another value under this path, for where Kubernetes blames a field by some other name than its own.
    pub(crate) fn holding(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    pub(crate) fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub(crate) fn if_set(self) -> Option<Self> {
        self.is_set().then_some(self)
    }

    /// The number of items.
    pub(crate) fn len(&self) -> usize {
        self.value.items().len()
    }

    /// Whether it is unset, or empty text.
    pub(crate) fn is_blank(&self) -> bool {
        self.value.is_null() || self.value == ""
    }

    pub(crate) fn quantity(&self) -> Option<Quantity> {
        self.value.as_str()?.parse().ok()
    }
}

/// Verdicts.
impl Field<'_> {
    /// For rules that are written on [`Problems`].
    pub(crate) fn report(&self, rules: impl FnOnce(&Path<'_>, &Value, &mut Problems)) {
        rules(&self.path, self.value, &mut self.problems.borrow_mut());
    }

    pub(crate) fn missing(&self, detail: &str) {
        self.problems.borrow_mut().required(self, detail);
    }

    pub(crate) fn invalid(&self, detail: impl Display) {
        // Go has no null for text.
        let empty = Value::from("");
        self.problems.borrow_mut().invalid(self, if self.is_set() { self.value } else { &empty }, detail);
    }

    pub(crate) fn forbidden(&self, detail: impl Display) {
        self.problems.borrow_mut().forbidden(self, detail);
    }

    pub(crate) fn duplicate(&self) {
        self.problems.borrow_mut().duplicate(self, self.value);
    }

    pub(crate) fn unsupported(&self, allowed: &[&str]) {
        self.problems.borrow_mut().unsupported(self, self.value, allowed);
    }

    pub(crate) fn too_long(&self, limit: usize) {
        self.problems.borrow_mut().too_long(self, limit);
    }
}

/// Checks. Unless its name says otherwise, each accepts an unset value.
impl<'a> Field<'a> {
    /// Returns the field if it is there.
    pub(crate) fn required(self) -> Option<Self> {
        if self.is_blank() {
            self.missing("");
        }
        (!self.is_blank()).then_some(self)
    }

    pub(crate) fn requires(&self, fields: &[&str]) {
        for field in fields {
            self.get(field).required();
        }
    }

    pub(crate) fn must_be_unset(&self, detail: impl Display) {
        if self.is_set() {
            self.forbidden(detail);
        }
    }

    pub(crate) fn format(&self, check: impl FnOnce(&str) -> Vec<String>) {
        if let Some(text) = self.value.as_str() {
            self.problems.borrow_mut().format(self, text, check);
        }
    }

    /// Checks a text that goes with the field, such as its key in a map.
    pub(crate) fn format_of(&self, text: &str, check: impl FnOnce(&str) -> Vec<String>) {
        self.problems.borrow_mut().format(self, text, check);
    }

    pub(crate) fn required_format(&self, check: impl FnOnce(&str) -> Vec<String>) {
        if let Some(field) = self.required() {
            field.format(check);
        }
    }

    pub(crate) fn one_of(&self, allowed: &[&str]) {
        if self.value.as_str().is_some_and(|text| !allowed.contains(&text)) {
            self.unsupported(allowed);
        }
    }

    pub(crate) fn required_one_of(&self, allowed: &[&str]) {
        if let Some(field) = self.required() {
            field.one_of(allowed);
        }
    }

    pub(crate) fn within(&self, range: RangeInclusive<i64>, detail: impl Display) {
        if self.value.as_i64().is_some_and(|number| !range.contains(&number)) {
            self.invalid(detail);
        }
    }

    pub(crate) fn between(&self, low: i64, high: i64) {
        self.within(low..=high, format_args!("must be between {low} and {high}, inclusive"));
    }

    /// For a number or a quantity.
    pub(crate) fn non_negative(&self) {
        let is_signed = self.value.text().starts_with('-');
        if self.value.int() < 0 || is_signed && self.quantity().is_some_and(|amount| amount.is_negative()) {
            self.invalid("must be greater than or equal to 0");
        }
    }

    pub(crate) fn max_bytes(&self, limit: usize) {
        if self.value.text().len() > limit {
            self.too_long(limit);
        }
    }

    /// For a map of texts, whose keys count too.
    pub(crate) fn max_total_bytes(&self, limit: usize) {
        if self.value.entries().map(|(key, text)| key.len() + text.text().len()).sum::<usize>() > limit {
            self.too_long(limit);
        }
    }

    /// Returns whether the list is short enough.
    pub(crate) fn at_most(&self, limit: usize) -> bool {
        self.problems.borrow_mut().at_most(self, self.value, limit);
        self.len() <= limit
    }

    /// Refuses text that is already in `seen`, and returns whether it was new.
    pub(crate) fn unique(&self, seen: &mut HashSet<String>) -> bool {
        let is_new = seen.insert(self.value.text().into());
        if !is_new {
            self.duplicate();
        }
        is_new
    }

    pub(crate) fn immutable(&self, old: &Value) {
        if self.value != old {
            self.invalid("field is immutable");
        }
    }
}

impl Deref for Field<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.value
    }
}

impl Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}
