//! From what a client sent to a normalized and defaulted object.

use coracle_schema::{DecodeError, Message, Path, json::Document};
use serde_json::{Value, json};

use crate::{
    catalog::{Resource, split_api_version},
    error::{ApiError, Result},
    fields,
    kinds::{Part, Rules, defaults},
    object::{Json, Object},
    scale,
    validation::Problems,
};

#[derive(Clone, Copy)]
pub(crate) enum FieldValidation {
    Ignore,
    Warn,
    Strict,
}

/// Gives `object` the form in which it is stored and returned. Returns its unknown fields, which are dropped.
pub(crate) fn normalize(message: Option<&'static Message>, object: &mut Value) -> Result<Vec<String>, DecodeError> {
    if let Some(message) = message {
        return message.normalize(object);
    }
    let mut metadata = object.unset("metadata");
    let unknown = Message::object_meta().normalize_at(&mut metadata, &Path::ROOT.field("metadata"))?;
    object.set("metadata", metadata);
    Ok(unknown)
}

/// The type that a path reads and writes.
pub(crate) struct Expected<'a> {
    pub(crate) api_version: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) message: Option<&'static Message>,
    /// `None` if the type is not the resource's own.
    rules: Option<&'a dyn Rules>,
}

impl<'a> Expected<'a> {
    pub(crate) fn of(resource: &'a Resource, part: Part) -> Self {
        if part == Part::Scale {
            return Self::builtin(scale::API_VERSION, scale::KIND);
        }
        Self {
            api_version: &resource.api_version,
            kind: &resource.kind,
            message: resource.message,
            rules: Some(&*resource.rules),
        }
    }

    pub(crate) fn of_action(resource: &'a Resource, subresource: &str) -> Self {
        match resource.subresource(subresource) {
            Some(subresource) => {
                Self::builtin(subresource.api_version.unwrap_or(&resource.api_version), &subresource.kind)
            }
            None => Self::builtin(&resource.api_version, &resource.kind),
        }
    }

    pub(crate) fn builtin(api_version: &'a str, kind: &'a str) -> Self {
        Self { api_version, kind, message: Message::of_kind(api_version, kind), rules: None }
    }

    /// An object in which nothing is set. Go's still has the fields that are never omitted.
    pub(crate) fn blank(&self) -> Value {
        let mut object = json!({"apiVersion": self.api_version, "kind": self.kind});
        // There is nothing in it to be malformed.
        let _ = normalize(self.message, &mut object);
        object
    }

    /// Normalizes and defaults an object that admission or an apply has changed.
    pub(crate) fn restore(&self, object: Value) -> Result<Value, String> {
        self.check(object, &[], FieldValidation::Ignore, &mut Vec::new())
    }

    /// Checks the body of a create or an update.
    pub(crate) fn submitted(
        &self,
        document: Result<Document, DecodeError>,
        validation: FieldValidation,
        warnings: &mut Vec<String>,
    ) -> Result<Value> {
        let version = split_api_version(self.api_version).1;
        let refuse = |kind: &str, cause: String| {
            ApiError::bad_request(format_args!(
                "{kind} in version {version:?} cannot be handled as a {}: {cause}",
                self.kind
            ))
        };
        let Document { mut value, duplicates, .. } =
            document.map_err(|cause| refuse("the object provided", cause.to_string()))?;
        if let Some(other) =
            value["apiVersion"].as_str().filter(|given| !given.is_empty() && *given != self.api_version)
        {
            return Err(ApiError::bad_request(format_args!(
                "the API version in the data ({other}) does not match the expected API version ({})",
                self.api_version
            )));
        }
        self.check_custom_kind(&value)?;
        self.keep_reset(&mut value);
        let kind = value["kind"].as_str().filter(|kind| !kind.is_empty()).unwrap_or(self.kind).to_owned();
        self.check(value, &duplicates, validation, warnings).map_err(|cause| refuse(&kind, cause))
    }

    /// A custom resource's empty `managedFields` is dropped before it can mean anything.
    pub(super) fn keep_reset(&self, object: &mut Value) {
        if self.message.is_some() && self.rules.is_some() {
            fields::spell_out_reset(object);
        }
    }

    /// Any kind decodes as a custom resource, so the wrong one is invalid where it would otherwise be malformed.
    pub(super) fn check_custom_kind(&self, object: &Value) -> Result<()> {
        let given = object["kind"].text();
        if self.message.is_some() || given.is_empty() || given == self.kind {
            return Ok(());
        }
        let mut problems = Problems::default();
        problems.invalid("kind", &object["kind"], format_args!("must be {}", self.kind));
        Err(ApiError::invalid(split_api_version(self.api_version).0, given, object.name(), &problems))
    }

    pub(super) fn check(
        &self,
        mut object: Value,
        duplicates: &[String],
        validation: FieldValidation,
        warnings: &mut Vec<String>,
    ) -> Result<Value, String> {
        if !object.is_object() {
            return Err("it is not an object".into());
        }
        for (field, expected) in [("apiVersion", self.api_version), ("kind", self.kind)] {
            match &object[field] {
                given if given == expected => {}
                given if !given.is_null() && given != "" => return Err(format!("its {field} must be {expected}")),
                _ if self.message.is_none() => return Err(format!("Object '{field}' is missing")),
                _ => object.set(field, expected),
            }
        }
        let mut unknown = normalize(self.message, &mut object).map_err(|cause| cause.to_string())?;
        if let Some(rules) = self.rules {
            unknown.extend(rules.coerce(&mut object)?);
        }
        let complaints = (duplicates.iter().map(|path| format!("duplicate field {path:?}")))
            .chain(unknown.iter().map(|path| format!("unknown field {path:?}")));
        match validation {
            FieldValidation::Warn => warnings.extend(complaints),
            FieldValidation::Strict if duplicates.len() + unknown.len() > 0 => {
                return Err(format!("strict decoding error: {}", complaints.collect::<Vec<_>>().join(", ")));
            }
            _ => {}
        }
        if let Some(message) = self.message {
            defaults::apply(message, &mut object);
        }
        Ok(object)
    }
}
