//! Fitting a value to its schema: unknown fields and meaningless nulls go, and defaults come.

use coracle_schema::{Message, Path};
use serde_json::{Map, Value};

use super::{Others, RESOURCE_FIELDS, Schema};
use crate::verbs::MAX_OBJECT_BYTES;

const MAX_REPORTED_FIELDS: usize = 100;

/// What pruning took out of a value.
#[derive(Default)]
pub(crate) struct Dropped {
    /// The paths of the first hundred.
    pub(crate) unknown: Vec<String>,
    /// The first part of an embedded resource that did not have its type.
    pub(crate) malformed: Option<(String, Value, String)>,
    /// Whether anything at all went, or was rewritten.
    pub(crate) any: bool,
}

impl Schema {
    /// Prunes a whole object, but for its own metadata.
    pub(crate) fn prune(&self, object: &mut Value) -> Dropped {
        let mut dropped = Dropped::default();
        if let Value::Object(fields) = object {
            dropped.fields(Some(self), fields, &Path::ROOT, (self.preserves_unknown, true));
        }
        dropped
    }

    /// Prunes a part of an object.
    pub(crate) fn prune_part(&self, value: &mut Value) -> Dropped {
        let mut dropped = Dropped::default();
        dropped.value(Some(self), value, &Path::ROOT, false);
        dropped
    }

    /// Returns whether it added any.
    pub(crate) fn fill_defaults(&self, value: &mut Value) -> Result<bool, String> {
        let mut room = MAX_OBJECT_BYTES;
        match self.fill(value, &mut room) {
            Some(()) => Ok(room < MAX_OBJECT_BYTES),
            None => Err(format!("its defaults would add more than {MAX_OBJECT_BYTES} bytes")),
        }
    }

    /// `None` if there is no room left.
    fn fill(&self, value: &mut Value, room: &mut usize) -> Option<()> {
        if value.is_null() && !self.nullable {
            *value = self.default_within(room)?;
        }
        match value {
            Value::Object(fields) => {
                for name in &self.defaulted {
                    if !fields.contains_key(&**name) {
                        *room = room.checked_sub(name.len())?;
                        fields.insert(name.to_string(), self.properties[name].default_within(room)?);
                    }
                }
                fields
                    .iter_mut()
                    .try_for_each(|(name, field)| self.field(name).map_or(Some(()), |of| of.fill(field, room)))
            }
            Value::Array(items) => {
                self.items.as_ref().map_or(Some(()), |of| items.iter_mut().try_for_each(|item| of.fill(item, room)))
            }
            _ => Some(()),
        }
    }

    fn default_within(&self, room: &mut usize) -> Option<Value> {
        let Some((default, bytes)) = self.default.as_deref() else { return Some(Value::Null) };
        *room = room.checked_sub(*bytes)?;
        Some(with_plain_numbers(default.clone()))
    }
}

impl Dropped {
    /// `preserving` is inherited by the items of a list that keeps unknown fields.
    fn value(&mut self, schema: Option<&Schema>, value: &mut Value, path: &Path<'_>, preserving: bool) {
        let preserving = preserving || schema.is_some_and(|schema| schema.preserves_unknown);
        match value {
            Value::Object(fields) => {
                let embedded = schema.is_some_and(|schema| schema.embedded);
                if embedded {
                    self.resource_fields(fields, path);
                }
                self.fields(schema, fields, path, (preserving, embedded));
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(schema.and_then(|schema| schema.items.as_deref()), item, &path.index(index), preserving);
                }
            }
            scalar => self.any |= make_plain(scalar),
        }
    }

    fn fields(
        &mut self,
        schema: Option<&Schema>,
        fields: &mut Map<String, Value>,
        path: &Path<'_>,
        (preserving, is_resource): (bool, bool),
    ) {
        fields.retain(|name, value| {
            let path = path.field(name);
            match schema.and_then(|schema| schema.field(name)) {
                _ if is_resource && RESOURCE_FIELDS.contains(&name.as_str()) => {}
                Some(field) if value.is_null() && !field.nullable && field.default.is_none() => {
                    self.any = true;
                    return false;
                }
                Some(field) => self.value(Some(field), value, &path, false),
                None if schema.is_some_and(|schema| matches!(schema.others, Others::Allowed(_))) => {
                    self.value(None, value, &path, false);
                }
                None if preserving => self.value(None, value, &path, true),
                None => {
                    self.any = true;
                    self.report([path].iter().map(Path::to_string));
                    return false;
                }
            }
            true
        });
    }

    fn resource_fields(&mut self, fields: &mut Map<String, Value>, path: &Path<'_>) {
        for name in RESOURCE_FIELDS {
            let (path, Some(value)) = (path.field(name), fields.get_mut(name)) else { continue };
            let given = value.clone();
            let outcome = match name {
                "metadata" => Message::object_meta().normalize_at(value, &path).map_err(|cause| cause.to_string()),
                _ if value.is_string() => Ok(Vec::new()),
                _ => Err("must be a string".into()),
            };
            self.any |= outcome.is_err() || *value != given;
            match outcome {
                Ok(unknown) => self.report(unknown.into_iter()),
                Err(cause) => {
                    fields.remove(name);
                    self.malformed.get_or_insert_with(|| (path.to_string(), given, cause));
                }
            }
        }
    }

    fn report(&mut self, paths: impl Iterator<Item = String>) {
        self.unknown.extend(paths.take(MAX_REPORTED_FIELDS - self.unknown.len()));
    }
}

/// Go writes a whole float without a fraction, so that it is read back as an integer. Returns whether this was one.
fn make_plain(value: &mut Value) -> bool {
    let whole = value.as_f64().filter(|float| value.is_f64() && float.fract() == 0.0 && float.abs() < i64::MAX as f64);
    whole.map(|whole| *value = (whole as i64).into()).is_some()
}

pub(crate) fn with_plain_numbers(mut value: Value) -> Value {
    Dropped::default().value(None, &mut value, &Path::ROOT, true);
    value
}
