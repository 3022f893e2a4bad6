//! The ways in which a value can fail its schema, in Kubernetes's words.

use serde_json::Value;

use super::MAX_FINDINGS;
use crate::validation::Problems;

#[derive(PartialEq)]
pub(super) enum Fault<'a> {
    Required,
    Unsupported(&'a Value, &'a [Value]),
    TooLong(i64),
    TooMany(usize, i64),
    WrongType(Value, String),
    Invalid(Value, String),
}

impl Fault<'_> {
    pub(super) fn report(&self, field: &str, problems: &mut Problems) {
        let plural = |count: &i64| if *count == 1 { "" } else { "s" };
        match self {
            Self::Required => problems.required(field, ""),
            Self::Unsupported(value, choices) => {
                let text = |choice: &Value| choice.as_str().map_or_else(|| choice.to_string(), String::from);
                let choices: Vec<_> = choices.iter().take(MAX_FINDINGS).map(text).collect();
                problems.unsupported(field, value, &choices.iter().map(String::as_str).collect::<Vec<_>>());
            }
            Self::TooLong(max) => {
                let detail = format_args!("may not be more than {max} byte{}", plural(max));
                problems.add("FieldValueTooLong", field, "Too long", detail);
            }
            Self::TooMany(count, max) => {
                let detail = format_args!("must have at most {max} item{}", plural(max));
                problems.add("FieldValueTooMany", field, format_args!("Too many: {count}"), detail);
            }
            Self::WrongType(value, detail) => {
                problems.add("FieldValueTypeInvalid", field, format_args!("Invalid value: {value}"), detail);
            }
            Self::Invalid(value, detail) => problems.invalid(field, value, detail),
        }
    }
}
