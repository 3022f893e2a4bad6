//! Checking a value against the keywords of OpenAPI. An update may leave as it is what no longer passes.

mod alternatives;
mod fault;

use std::{cmp::Ordering, collections::HashMap, fmt::Display};

use coracle_schema::Path;
use fault::Fault;
use serde_json::{Map, Number, Value};

use super::{Bounds, Constraints, EITHER_TYPE, ListType, Others, Schema, extensions::list_key, nested_field};
use crate::validation::Problems;

const MAX_FINDINGS: usize = 256;
const MAX_QUOTED_BYTES: usize = 4096;
/// A step is one byte of text against one position of a pattern.
const MAX_STEPS: usize = 1 << 28;
const STEPS_PER_VALUE: usize = 64;

/// The work that one request may still cause. Alternatives and patterns multiply the size of an object.
pub(crate) struct Budget(Option<usize>);

impl Default for Budget {
    fn default() -> Self {
        Self(Some(MAX_STEPS))
    }
}

impl Budget {
    fn spend(&mut self, steps: usize) -> bool {
        self.0 = self.0.and_then(|left| left.checked_sub(steps));
        self.0.is_some()
    }
}

impl Schema {
    /// `field` is where `value` is, or empty for a whole object.
    pub(crate) fn validate(
        &self,
        (value, old): (&Value, Option<&Value>),
        field: &str,
        budget: &mut Budget,
        problems: &mut Problems,
    ) {
        let mut walk = Walk { findings: Vec::new(), failures: 0, visits: 0, budget, is_quiet: false };
        walk.value(self, value, old, &Path::ROOT);
        if walk.budget.0.is_none() {
            let detail = "it costs too much to check; shorten the object, or simplify the patterns and alternatives of its schema";
            return problems.add("FieldValueTooLong", nested_field(field, ""), "Too long", detail);
        }
        walk.findings.dedup();
        for (path, fault) in walk.findings {
            fault.report(&nested_field(field, &path), problems);
        }
    }

    /// Whether an update left a value alone. As in Kubernetes, fields without a schema never count as that.
    fn is_unchanged(&self, value: &Value, old: &Value) -> bool {
        match (value, old) {
            (Value::Object(fields), Value::Object(before)) => {
                let same = |(name, value): (&String, _)| Some(self.field(name)?.is_unchanged(value, before.get(name)?));
                fields.len() == before.len() && fields.iter().all(|field| same(field) == Some(true))
            }
            (Value::Array(items), Value::Array(before)) if matches!(self.list, ListType::Map(_)) => {
                let earlier = self.earlier_items(Some(old));
                let same = |item| Some(self.items.as_ref()?.is_unchanged(item, earlier(item)?));
                items.len() == before.len() && items.iter().all(|item| same(item) == Some(true))
            }
            _ => value == old,
        }
    }

    /// Finds what an item was before. Only the items of a map list have an identity.
    fn earlier_items<'a>(&'a self, old: Option<&'a Value>) -> impl Fn(&'a Value) -> Option<&'a Value> {
        let index = match (&self.list, old) {
            (ListType::Map(keys), Some(Value::Array(items))) => {
                Some((keys, items.iter().rev().map(|item| (list_key(keys, item), item)).collect::<HashMap<_, _>>()))
            }
            _ => None,
        };
        move |item| index.as_ref().and_then(|(keys, items)| items.get(&list_key(keys, item)).copied())
    }
}

struct Walk<'a, 'b> {
    findings: Vec<(String, Fault<'a>)>,
    /// It goes on counting when there is no room for more findings.
    failures: usize,
    visits: usize,
    budget: &'b mut Budget,
    /// While an alternative is only being tried, nothing is worded.
    is_quiet: bool,
}

impl<'a> Walk<'a, '_> {
    fn fail(&mut self, path: &Path<'_>, fault: impl FnOnce() -> Fault<'a>) {
        self.failures += 1;
        if !self.is_quiet && self.findings.len() < MAX_FINDINGS {
            self.findings.push((path.to_string(), fault()));
        }
    }

    fn should(&mut self, path: &Path<'_>, value: impl Into<Value>, wish: impl Display) {
        self.fail(path, || Fault::Invalid(value.into(), format!("{path} in body should {wish}")));
    }

    fn wrong_type(&mut self, path: &Path<'_>, wanted: &str, found: &str) {
        let found = quoted(found);
        self.fail(path, || {
            Fault::WrongType(found.into(), format!("{path} in body must be of type {wanted}: {found:?}"))
        });
    }

    fn value(&mut self, schema: &'a Schema, value: &'a Value, old: Option<&'a Value>, path: &Path<'_>) {
        if !self.budget.spend(STEPS_PER_VALUE) {
            return;
        }
        self.visits += 1;
        let (findings, failures, constraints) = (self.findings.len(), self.failures, schema.constraints.as_deref());
        self.type_of(schema, value, path);
        if let Some(constraints) = constraints.filter(|_| !value.is_null()) {
            self.alternatives(constraints, value, path);
        }
        match (value, constraints) {
            (Value::String(text), Some(constraints)) => self.text(constraints, text, path),
            (Value::Number(number), Some(constraints)) => self.number(constraints, number, path),
            (Value::Array(items), _) => self.list(schema, items, old, path),
            (Value::Object(fields), _) => self.object(schema, fields, old, path),
            _ => {}
        }
        if let Some(Constraints { choices, .. }) = constraints.filter(|constraints| !constraints.choices.is_empty())
            && self.budget.spend(choices.len())
            && (value.is_null() || !choices.contains(value))
        {
            self.fail(path, || Fault::Unsupported(value, choices));
        }
        if self.failures > failures && old.is_some_and(|old| schema.is_unchanged(value, old)) {
            self.findings.truncate(findings);
            self.failures = failures;
        }
    }

    fn type_of(&mut self, schema: &Schema, value: &Value, path: &Path<'_>) {
        let (found, go_format) = match value {
            Value::Null if schema.nullable => return,
            Value::Null => ("null", ""),
            Value::Bool(_) => ("boolean", ""),
            Value::Number(number) if number.is_i64() => ("integer", "int64"),
            Value::Number(_) => ("number", "float64"),
            Value::String(_) => ("string", ""),
            Value::Array(_) => ("array", ""),
            Value::Object(_) => ("object", ""),
        };
        let format = || schema.constraints.as_ref()?.format.as_ref();
        match (schema.type_name, found) {
            ("", _) | ("number", "integer") | (EITHER_TYPE, "integer" | "string") => {}
            (wanted, _) if wanted == found => {}
            // Kubernetes takes a list for a string that has a format.
            ("string", "array") if format().is_some() => {}
            (wanted, "null" | "string" | "array") => self.wrong_type(path, wanted, found),
            (wanted, _) => match format() {
                Some((format, _)) => self.wrong_type(path, format, go_format),
                None => self.wrong_type(path, wanted, found),
            },
        }
    }

    fn text(&mut self, constraints: &Constraints, text: &str, path: &Path<'_>) {
        let Constraints { length, pattern, format, .. } = constraints;
        if !self.budget.spend(text.len()) {
            return;
        }
        match (text.chars().count() as i64, pattern) {
            (count, _) if count > length.max => self.fail(path, || Fault::TooLong(length.max)),
            (count, _) if count < length.min => {
                self.should(path, quoted(text), format_args!("be at least {} chars long", length.min))
            }
            (_, Some(Ok(pattern))) if self.budget.spend(pattern.steps(text)) => match pattern.matches(text) {
                Ok(true) => {}
                Ok(false) => self.should(path, quoted(text), format_args!("match '{pattern}'")),
                Err(cause) => {
                    self.should(path, quoted(text), format_args!("match '{pattern}, but pattern is invalid: {cause}'"))
                }
            },
            (_, Some(Err(cause))) => {
                self.should(path, quoted(text), format_args!("match a pattern that is invalid: {cause}"))
            }
            _ => {}
        }
        if let Some((name, _)) = format.as_ref().filter(|(_, check)| !check(text)) {
            self.wrong_type(path, name, text);
        }
    }

    /// Kubernetes compares an integer with the whole part of a limit.
    fn number(&mut self, constraints: &Constraints, number: &Number, path: &Path<'_>) {
        let (integer, float) = (number.as_i64(), number.as_f64().unwrap_or_default());
        let effective = |limit: f64| if integer.is_some() { limit.trunc() } else { limit };
        if let Some(factor) = constraints.multiple_of.map(effective) {
            let divides = || match integer {
                Some(integer) => integer % factor as i64 == 0,
                None => is_nearly_whole(float / factor),
            };
            if factor <= 0.0 {
                let detail = || format!("factor MultipleOf declared for {path} must be positive: {factor}");
                self.fail(path, || Fault::Invalid((factor as i64).into(), detail()));
            } else if !divides() {
                self.should(path, number.clone(), format_args!("be a multiple of {factor}"));
            }
        }
        let limits =
            [(constraints.minimum, "greater", Ordering::Greater), (constraints.maximum, "less", Ordering::Less)];
        for (limit, comparison, side) in limits {
            let Some((limit, exclusive)) = limit.map(|(limit, exclusive)| (effective(limit), exclusive)) else {
                continue;
            };
            let order = integer.map_or_else(|| float.total_cmp(&limit), |integer| integer.cmp(&(limit as i64)));
            if order != side && (exclusive || order.is_ne()) {
                let or_equal = if exclusive { "" } else { " or equal to" };
                self.should(path, number.clone(), format_args!("be {comparison} than{or_equal} {limit}"));
            }
        }
    }

    fn list(&mut self, schema: &'a Schema, items: &'a [Value], old: Option<&'a Value>, path: &Path<'_>) {
        if let Some(each) = &schema.items {
            let earlier = schema.earlier_items(old);
            for (index, item) in items.iter().enumerate() {
                self.value(each, item, earlier(item), &path.index(index));
            }
        }
        if let Some(Constraints { items: bounds, .. }) = schema.constraints.as_deref() {
            self.count(items.len(), bounds, "items", path);
        }
    }

    fn count(&mut self, count: usize, bounds: &Bounds, noun: &str, path: &Path<'_>) {
        if (count as i64) < bounds.min {
            self.should(path, count, format_args!("have at least {} {noun}", bounds.min));
        }
        if count as i64 > bounds.max {
            self.fail(path, || Fault::TooMany(count, bounds.max));
        }
    }

    fn object(&mut self, schema: &'a Schema, fields: &'a Map<String, Value>, old: Option<&'a Value>, path: &Path<'_>) {
        let required = schema.constraints.as_ref().map_or(&[][..], |constraints| &constraints.required);
        if !self.budget.spend((fields.len() + required.len()) * STEPS_PER_VALUE) {
            return;
        }
        if let Some(constraints) = &schema.constraints {
            self.count(fields.len(), &constraints.properties, "properties", path);
        }
        for (name, value) in fields {
            match schema.field(name) {
                Some(field) => self.value(field, value, old.and_then(|old| old.get(name)), &path.field(name)),
                None if matches!(schema.others, Others::Allowed(false)) => self.fail(path, || {
                    Fault::Invalid(
                        name.as_str().into(),
                        format!("{} in body is a forbidden property", path.field(name)),
                    )
                }),
                None => {}
            }
        }
        for name in required.iter().filter(|name| !fields.contains_key(&***name)) {
            self.fail(&path.field(name), || Fault::Required);
        }
    }
}

/// As much of a text as a cause repeats.
fn quoted(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)]
}

/// Decimal fractions are not exact in binary: 0.3 is a multiple of 0.1 all the same.
fn is_nearly_whole(quotient: f64) -> bool {
    (quotient - quotient.round()).abs() <= 1e-9 * quotient.abs()
}
