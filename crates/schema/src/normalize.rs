//! Turns a JSON value into what Go would return after reading it into a struct and storing it.

use base64::{
    Engine,
    alphabet::STANDARD as ALPHABET,
    engine::{GeneralPurpose, GeneralPurposeConfig},
};
use serde_json::{Map, Value};

use crate::{DecodeError, Field, Message, Path, Quantity, Shape, time};

/// Go ignores the spare bits of the last character.
pub(crate) const BASE64: GeneralPurpose =
    GeneralPurpose::new(&ALPHABET, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

/// Reporting more helps nobody, and lets a small body make a huge reply.
pub(crate) const MAX_REPORTED_FIELDS: usize = 100;

impl Message {
    /// Rewrites `value` as Kubernetes would return it: types checked, quantities and times canonical, and empty
    /// values dropped or filled in, field by field.
    ///
    /// Returns the paths of the unknown fields (the first hundred), which are removed.
    pub fn normalize(&'static self, value: &mut Value) -> Result<Vec<String>, DecodeError> {
        self.normalize_at(value, &Path::ROOT)
    }

    /// As [`normalize`](Self::normalize), for a value at `path` in a larger object.
    pub fn normalize_at(&'static self, value: &mut Value, path: &Path<'_>) -> Result<Vec<String>, DecodeError> {
        let mut walk = Walk::default();
        walk.value(&Shape::Message(self), value, path)?;
        Ok(walk.unknown)
    }

    /// The field of a union that holds a value of this JSON type.
    pub(crate) fn variant_for(&self, value: &Value) -> Option<&Field> {
        self.fields().iter().find(|field| {
            matches!(
                (&field.shape, value),
                (Shape::Bool, Value::Bool(_))
                    | (Shape::List(_), Value::Array(_))
                    | (Shape::Message(_), Value::Object(_))
            )
        })
    }
}

#[derive(Default)]
struct Walk {
    unknown: Vec<String>,
}

impl Walk {
    fn value(&mut self, shape: &Shape, value: &mut Value, path: &Path<'_>) -> Result<(), DecodeError> {
        let invalid = |cause: &dyn std::fmt::Display| DecodeError::new(format!("{path}: {cause}"));
        match (shape, &mut *value) {
            (_, Value::Null) => *value = zero(shape),
            (Shape::String | Shape::IntOrString, Value::String(_))
            | (Shape::Bool, Value::Bool(_))
            | (Shape::Embedded | Shape::Fields | Shape::Json, _) => {}
            (Shape::Int32 | Shape::IntOrString, Value::Number(number))
                if number.as_i64().is_some_and(|number| i32::try_from(number).is_ok()) => {}
            (Shape::Int64, Value::Number(number)) if number.is_i64() => {}
            (Shape::Float64, Value::Number(number)) => *value = crate::json::number(number.as_f64().unwrap_or(0.0)),
            (Shape::Bytes, Value::String(text)) => {
                text.retain(|c| c != '\n' && c != '\r');
                let bytes = BASE64.decode(&text).map_err(|_| invalid(&"illegal base64 data"))?;
                *text = BASE64.encode(bytes);
            }
            (Shape::Time | Shape::MicroTime, Value::String(text)) => {
                *value = time::canonical(text, matches!(shape, Shape::MicroTime)).map_err(|e| invalid(&e))?;
            }
            (Shape::Quantity, Value::String(text)) => *text = Quantity::canonical(text).map_err(|e| invalid(&e))?,
            (Shape::Quantity, Value::Number(number)) => {
                *value = Quantity::canonical(&number.to_string()).map_err(|e| invalid(&e))?.into();
            }
            (Shape::List(item), Value::Array(items)) | (Shape::WrappedList(item), Value::Array(items)) => {
                for (index, value) in items.iter_mut().enumerate() {
                    self.value(item, value, &path.index(index))?;
                }
            }
            (Shape::Map(item), Value::Object(entries)) => {
                for (key, value) in entries {
                    self.value(item, value, &path.field(key))?;
                }
            }
            (Shape::Message(union), _) if union.is_union() => {
                let variant = union.variant_for(value).ok_or_else(|| mismatch(shape, value, path))?;
                self.value(&variant.shape, value, path)?;
                // With an empty list, Go finds none of the union's fields set.
                if value.as_array().is_some_and(Vec::is_empty) {
                    *value = Value::Null;
                }
            }
            (Shape::Message(message), Value::Object(object)) => self.message(message, object, path)?,
            _ => return Err(mismatch(shape, value, path)),
        }
        Ok(())
    }

    fn message(
        &mut self,
        message: &Message,
        object: &mut Map<String, Value>,
        path: &Path<'_>,
    ) -> Result<(), DecodeError> {
        let mut outcome = Ok(());
        object.retain(|name, value| {
            outcome.is_err()
                || self.entry(message, name, value, &path.field(name)).unwrap_or_else(|error| {
                    outcome = Err(error);
                    true
                })
        });
        for field in &message.layout().always_written {
            if !object.contains_key(field.name) {
                object.insert(field.name.into(), if field.pointer { Value::Null } else { zero(&field.shape) });
            }
        }
        outcome
    }

    /// Returns whether the entry stays.
    fn entry(
        &mut self,
        message: &Message,
        name: &str,
        value: &mut Value,
        path: &Path<'_>,
    ) -> Result<bool, DecodeError> {
        let Some(field) = message.field(name) else {
            if message.is_typed() && matches!(name, "apiVersion" | "kind") {
                self.value(&Shape::String, value, path)?;
                return Ok(!is_empty(value));
            }
            if self.unknown.len() < MAX_REPORTED_FIELDS {
                self.unknown.push(path.to_string());
            }
            return Ok(false);
        };
        if value.is_null() {
            return Ok(false);
        }
        self.value(&field.shape, value, path)?;
        // Storage does not tell an empty list or map from an unset one, so neither does a reply.
        let droppable =
            !field.pointer && !field.shape.is_struct() && (field.omit_empty || field.shape.item().is_some());
        Ok(!(value.is_null() || droppable && is_empty(value)))
    }
}

fn zero(shape: &Shape) -> Value {
    match shape {
        Shape::String | Shape::Bytes => "".into(),
        Shape::Bool => false.into(),
        Shape::Int32 | Shape::Int64 | Shape::Float64 | Shape::IntOrString => 0.into(),
        Shape::Quantity => "0".into(),
        Shape::Message(message) if !message.is_union() => {
            let unset = |field: &Field| if field.pointer { Value::Null } else { zero(&field.shape) };
            message.layout().always_written.iter().map(|field| (field.name, unset(field))).collect()
        }
        _ => Value::Null,
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
    }
}

fn mismatch(shape: &Shape, value: &Value, path: &Path<'_>) -> DecodeError {
    let found = match value {
        Value::Number(number) if matches!(shape, Shape::Int32 | Shape::Int64) => format!("number {number}"),
        Value::Number(_) => "number".into(),
        Value::String(_) => "string".into(),
        Value::Bool(_) => "bool".into(),
        Value::Array(_) => "array".into(),
        Value::Object(_) | Value::Null => "object".into(),
    };
    DecodeError::new(format!("json: cannot unmarshal {found} into field {path} of type {}", type_name(shape)))
}

fn type_name(shape: &Shape) -> String {
    match shape {
        Shape::List(item) | Shape::WrappedList(item) => format!("[]{}", type_name(item)),
        Shape::Map(item) => format!("map[string]{}", type_name(item)),
        Shape::Message(message) => message.name().rsplit('.').next().unwrap_or_default().into(),
        scalar => format!("{scalar:?}").to_lowercase(),
    }
}
