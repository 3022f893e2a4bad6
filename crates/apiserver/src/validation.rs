//! The vocabulary in which rules say what is wrong with an object. All problems are reported together.

pub(crate) mod addresses;
pub(crate) mod conditions;
mod field;
pub(crate) mod resources;
mod selectors;

use std::fmt::{self, Display};

pub(crate) use field::Field;
use serde_json::{Value, json};

use crate::object::Json;

/// Past this, more would only let a small request make a huge reply.
const MAX_PROBLEMS: usize = 256;
const MAX_QUOTED_BYTES: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct Problems(Vec<Problem>);

#[derive(Debug)]
struct Problem {
    reason: &'static str,
    field: String,
    message: String,
}

impl Problems {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn add(
        &mut self,
        reason: &'static str,
        field: impl Display,
        summary: impl Display,
        detail: impl Display,
    ) {
        if self.0.len() < MAX_PROBLEMS {
            let detail = detail.to_string();
            let message = if detail.is_empty() { summary.to_string() } else { format!("{summary}: {detail}") };
            self.0.push(Problem { reason, field: field.to_string(), message });
        }
    }

    pub(crate) fn required(&mut self, field: impl Display, detail: &str) {
        self.add("FieldValueRequired", field, "Required value", detail);
    }

    pub(crate) fn invalid(&mut self, field: impl Display, value: &Value, detail: impl Display) {
        self.add("FieldValueInvalid", field, format_args!("Invalid value: {}", Quoted(value)), detail);
    }

    pub(crate) fn forbidden(&mut self, field: impl Display, detail: impl Display) {
        self.add("FieldValueForbidden", field, "Forbidden", detail);
    }

    pub(crate) fn duplicate(&mut self, field: impl Display, value: &Value) {
        self.add("FieldValueDuplicate", field, format_args!("Duplicate value: {}", Quoted(value)), "");
    }

    pub(crate) fn not_found(&mut self, field: impl Display, value: &Value) {
        self.add("FieldValueNotFound", field, format_args!("Not found: {}", Quoted(value)), "");
    }

    pub(crate) fn too_long(&mut self, field: impl Display, limit: usize) {
        self.add("FieldValueTooLong", field, "Too long", format_args!("may not be more than {limit} bytes"));
    }

    pub(crate) fn at_most(&mut self, field: impl Display, list: &Value, limit: usize) {
        let count = list.items().len();
        if count > limit {
            let detail = format_args!("must have at most {limit} items");
            self.add("FieldValueTooMany", field, format_args!("Too many: {count}"), detail);
        }
    }

    /// Reports each complaint of a check from `coracle_schema::names`.
    pub(crate) fn format(&mut self, field: impl Display, text: &str, check: impl FnOnce(&str) -> Vec<String>) {
        for complaint in check(text) {
            self.invalid(&field, &text.into(), complaint);
        }
    }

    /// As [`format`](Self::format), for text that must be there.
    pub(crate) fn required_format(&mut self, field: impl Display, text: &str, check: fn(&str) -> Vec<String>) {
        if text.is_empty() { self.required(field, "") } else { self.format(field, text, check) }
    }

    pub(crate) fn one_of(&mut self, field: impl Display, value: &str, allowed: &[&str]) {
        if !allowed.contains(&value) {
            self.unsupported(field, &value.into(), allowed);
        }
    }

    pub(crate) fn unsupported(&mut self, field: impl Display, value: &Value, allowed: &[&str]) {
        let allowed: Vec<_> = allowed.iter().map(|name| format!("{name:?}")).collect();
        let detail = format_args!("supported values: {}", allowed.join(", "));
        self.add("FieldValueNotSupported", field, format_args!("Unsupported value: {}", Quoted(value)), detail);
    }

    pub(crate) fn non_negative(&mut self, field: impl Display, value: &Value) {
        if value.int() < 0 {
            self.invalid(field, value, "must be greater than or equal to 0");
        }
    }

    /// Accepts an unset value.
    pub(crate) fn positive(&mut self, field: impl Display, value: &Value) {
        if value.as_i64().is_some_and(|number| number <= 0) {
            self.invalid(field, value, "must be greater than 0");
        }
    }

    /// Refuses a change to the field at `path`.
    pub(crate) fn immutable(&mut self, path: &str, object: &Value, old: &Value) {
        if object.at(path) != old.at(path) {
            self.invalid(path, object.at(path), "field is immutable");
        }
    }

    pub(crate) fn causes(&self) -> Value {
        let cause =
            |Problem { reason, field, message }: &_| json!({"reason": reason, "message": message, "field": field});
        self.0.iter().map(cause).collect()
    }
}

impl Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> =
            self.0.iter().map(|problem| format!("{}: {}", problem.field, problem.message)).collect();
        lines.dedup();
        match &lines[..] {
            [only] => f.write_str(only),
            several => write!(f, "[{}]", several.join(", ")),
        }
    }
}

struct Quoted<'a>(&'a Value);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = self.0.to_string();
        let shown = &json[..json.floor_char_boundary(MAX_QUOTED_BYTES)];
        write!(f, "{shown}{}", if shown.len() < json.len() { "..." } else { "" })
    }
}
