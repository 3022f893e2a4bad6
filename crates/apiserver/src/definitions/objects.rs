//! The rules of a custom resource's objects.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    CustomVersion,
    schema::{Budget, NO_FIELD},
};
use crate::{
    kinds::{Rules, Write},
    metadata,
    object::{Json, Object},
    scale::ScalePaths,
    validation::Problems,
};

/// With any of these, an object may not have the shape that its CEL rules were compiled for.
const BLOCKING_REASONS: [&str; 5] =
    ["FieldValueNotSupported", "FieldValueRequired", "FieldValueTooLong", "FieldValueTooMany", "FieldValueTypeInvalid"];

impl Rules for CustomVersion {
    fn coerce(&self, object: &mut Value) -> Result<Vec<String>, String> {
        let mut dropped = self.schema().prune(object);
        if let Some((field, value, cause)) = dropped.malformed {
            let mut problems = Problems::default();
            problems.invalid(field, &value, cause);
            return Err(problems.to_string());
        }
        self.schema().fill_defaults(object)?;
        dropped.unknown.sort();
        Ok(dropped.unknown)
    }

    fn validate(&self, object: &Value, write: &Write<'_>, problems: &mut Problems) {
        let (schema, budget) = (self.schema(), &mut Budget::default());
        if !write.part.is_status() {
            schema.validate((object, write.old), "", budget, problems);
            schema.validate_embedded(object, problems);
        } else if let Some((schema, status)) = schema.field("status").zip(object.get("status")) {
            schema.validate((status, write.old.and_then(|old| old.get("status"))), "status", budget, problems);
        }
        validate_scale(self.entry(self.outline()).at("subresources.scale"), object, write, problems);
        let has_repeats = |object| {
            let mut repeats = Problems::default();
            schema.validate_lists(object, &mut repeats);
            !repeats.is_empty()
        };
        // An object that had repeated items before they were forbidden can still be updated.
        if has_repeats(object) && !write.old.is_some_and(has_repeats) {
            schema.validate_lists(object, problems);
        }
        if !problems.causes().items().iter().any(|cause| BLOCKING_REASONS.contains(&cause["reason"].text())) {
            self.expressions().validate(object, write.old, problems);
        } else if schema.has_rules() {
            let detail = "some validation rules were not checked because the object was invalid; \
                          correct the existing errors to complete validation";
            problems.invalid(NO_FIELD, &Value::Null, detail);
        }
    }

    fn warn(&self, object: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        let had: HashSet<_> = write.old.into_iter().flat_map(Object::finalizers).collect();
        let plain = object.finalizers().iter().filter(|name| metadata::is_plain_finalizer(name));
        for name in plain.filter(|name| !had.contains(name)).take(16) {
            let advice = if name.text().contains('.') { " including a path (/)" } else { "" };
            warnings.push(format!(
                "metadata.finalizers: {name}: prefer a domain-qualified finalizer name{advice} to avoid \
                 accidental conflicts with other finalizer writers"
            ));
        }
        self.expressions().warn(object, write.old, warnings);
    }

    fn scale(&self) -> ScalePaths {
        let scale = self.entry(self.outline()).at("subresources.scale");
        let path = |field: &str| scale[field].text().trim_start_matches('.').to_owned();
        ScalePaths {
            wanted: path("specReplicasPath"),
            observed: path("statusReplicasPath"),
            selector: path("labelSelectorPath"),
        }
    }
}

/// What a `Scale` shows must be fit to show, whatever the schema allows.
fn validate_scale(paths: &Value, object: &Value, write: &Write<'_>, problems: &mut Problems) {
    for (name, path) in paths.entries().filter(|(name, _)| !(write.part.is_status() && *name == "specReplicasPath")) {
        let field = path.text();
        let value = object.at(field.trim_start_matches('.'));
        let mut mismatch = |shown: Value, expected| {
            let (text, found) = (value.as_str().map_or_else(|| value.to_string(), String::from), go_type(value));
            let detail =
                format_args!("{field} accessor error: {text:.256} is of the type {found}, expected {expected}");
            problems.invalid(field, &shown, detail);
        };
        match (name == "labelSelectorPath", value.as_i64()) {
            _ if value.is_null() => {}
            (true, _) if value.is_string() => {}
            (true, _) => mismatch("".into(), "string"),
            (false, None) => mismatch(0.into(), "int64"),
            (false, Some(..0)) => problems.invalid(field, value, "should be a non-negative integer"),
            (false, Some(replicas)) if replicas > i32::MAX.into() => {
                problems.invalid(field, value, format_args!("should be less than or equal to {}", i32::MAX));
            }
            (false, Some(_)) => {}
        }
    }
}

fn go_type(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_i64() => "int64",
        Value::Number(_) => "float64",
        Value::String(_) => "string",
        Value::Array(_) => "[]interface {}",
        Value::Object(_) | Value::Null => "map[string]interface {}",
    }
}
