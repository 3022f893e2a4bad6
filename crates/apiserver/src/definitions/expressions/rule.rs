//! One entry of `x-kubernetes-validations`, compiled.

use std::fmt::Write;

use coracle_schema::cel::{Environment, Program, Type};
use serde_json::Value;

use crate::{object::Json, validation::Problems};

pub(super) const REASONS: [&str; 4] =
    ["FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired"];

pub(super) struct Rule {
    pub(super) test: Result<Program, String>,
    pub(super) message_expression: Option<Result<Program, String>>,
    pub(super) message: String,
    pub(super) source: String,
    /// Whether it runs without an old value too, and sees `oldSelf` as an optional.
    pub(super) old_is_optional: bool,
    /// What it blames, relative to its own place.
    pub(super) field: String,
    reason: String,
}

impl Rule {
    pub(super) fn new(rule: &Value, schema: &Value, declared: &Type) -> Self {
        let old_is_optional = rule["optionalOldSelf"] == true;
        let old = if old_is_optional { declared.clone().optional() } else { declared.clone() };
        let environment = Environment::default().with("self", declared.clone()).with("oldSelf", old);
        let compile =
            |source: &str, wanted: Type, label: &str, otherwise: &str| match Program::compile(source, &environment) {
                Ok(program) if *program.result() == wanted => Ok(program),
                Ok(_) => Err(otherwise.to_owned()),
                Err(mistake) => Err(format!("{label}compilation failed: {mistake}")),
            };
        let message_expression = Some(rule["messageExpression"].text()).filter(|source| !source.is_empty());
        Self {
            test: compile(rule["rule"].text(), Type::BOOL, "", "cel expression must evaluate to a bool"),
            message_expression: message_expression.map(|source| {
                compile(source, Type::STRING, "messageExpression ", "messageExpression must evaluate to a string")
            }),
            message: rule["message"].text().trim().into(),
            source: rule["rule"].text().trim().into(),
            old_is_optional,
            field: field_path(rule["fieldPath"].text(), schema).unwrap_or_default(),
            reason: rule["reason"].text().into(),
        }
    }

    pub(super) fn is_transition(&self) -> bool {
        self.test.as_ref().is_ok_and(|test| test.reads("oldSelf"))
    }

    /// How an error names it.
    pub(super) fn title(&self) -> &str {
        if self.message.is_empty() { &self.source } else { &self.message }
    }

    pub(super) fn report(&self, field: &str, value: &Value, computed: Option<&str>, problems: &mut Problems) {
        let fallback = if self.message.is_empty() { &format!("failed rule: {}", self.source) } else { &self.message };
        let message = computed.unwrap_or(fallback);
        match &*self.reason {
            "FieldValueForbidden" => problems.forbidden(field, message),
            "FieldValueRequired" => problems.required(field, message),
            "FieldValueDuplicate" => problems.duplicate(field, value),
            _ => problems.invalid(field, value, message),
        }
    }
}

/// Turns `.spec.labels['a.b']` into `spec.labels[a.b]`, if the schema has such a field.
pub(super) fn field_path(mut rest: &str, mut schema: &Value) -> Option<String> {
    let mut path = String::new();
    while !rest.is_empty() {
        let name;
        (name, rest) = match rest.strip_prefix('.') {
            Some(after) => {
                let (name, after) = after.split_at(after.find(['.', '[', ']']).unwrap_or(after.len()));
                (Some(name).filter(|name| !name.is_empty())?.to_owned(), after)
            }
            None => quoted(rest.strip_prefix("['")?)?,
        };
        let _ = if schema["properties"].is_object() {
            schema = schema["properties"].get(&name)?;
            write!(path, "{}{name}", if path.is_empty() { "" } else { "." })
        } else {
            schema = schema.get("additionalProperties")?;
            write!(path, "[{name}]")
        };
    }
    Some(path)
}

/// The name before `']`, and what follows.
fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut name, mut characters) = (String::new(), text.chars());
    loop {
        name.push(match characters.next()? {
            '\'' => return Some((name, characters.as_str().strip_prefix(']')?)),
            '\\' => "\x07\x08\x0c\n\r\t\x0b'\\".chars().nth("abfnrtv'\\".find(characters.next()?)?)?,
            other => other,
        });
    }
}
