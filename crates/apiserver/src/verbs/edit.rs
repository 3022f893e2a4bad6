//! What an update asks for: a replacement, a patch or an apply.

use std::fmt::Display;

use coracle_schema::{MAX_DEPTH, Message, json, json::Document, yaml};
use http::StatusCode;
use serde_json::Value;

use super::{Expected, FieldValidation};
use crate::{
    error::{ApiError, Result},
    fields,
    object::{Json, Object},
    validation::Problems,
};

#[derive(Clone, Copy)]
pub(crate) enum PatchType {
    Json,
    Merge,
    Strategic(&'static Message),
    Apply,
}

impl PatchType {
    pub(crate) fn supported(message: Option<&'static Message>) -> impl Iterator<Item = Self> {
        [Self::Json, Self::Merge].into_iter().chain(message.map(Self::Strategic)).chain([Self::Apply])
    }

    pub(crate) fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json-patch+json",
            Self::Merge => "application/merge-patch+json",
            Self::Strategic(_) => "application/strategic-merge-patch+json",
            Self::Apply => "application/apply-patch+yaml",
        }
    }
}

/// How an update gets from the current object to the wanted one.
pub(crate) enum Edit {
    Replace(Value),
    Patch(Patch),
    Apply(Configuration),
}

impl Edit {
    /// Only an apply can be forced.
    pub(crate) fn patch(patch_type: PatchType, body: &[u8], validation: FieldValidation, force: bool) -> Result<Self> {
        let method = match patch_type {
            PatchType::Json => Method::Json,
            PatchType::Merge => Method::Merge,
            PatchType::Strategic(message) => Method::Strategic(message),
            PatchType::Apply => return Configuration::parse(body, validation, force).map(Self::Apply),
        };
        Ok(Self::Patch(Patch { method, document: json::parse(body).map_err(malformed)?, validation }))
    }
}

/// The body of an apply: every field on which its manager has an opinion.
pub(crate) struct Configuration {
    document: Document,
    validation: FieldValidation,
    pub(super) force: bool,
}

impl Configuration {
    fn parse(body: &[u8], validation: FieldValidation, force: bool) -> Result<Self> {
        let refuse = |cause: &dyn Display| ApiError::bad_request(format_args!("error decoding YAML: {cause}"));
        let document = yaml::parse(body).map_err(|cause| refuse(&cause))?;
        if !(document.value.is_object() || document.value.is_null()) {
            return Err(refuse(&"it is not an object"));
        }
        Ok(Self { document, validation, force })
    }

    /// Field validation decides only about repeated keys. An unknown field always fails an apply.
    pub(super) fn checked(&self, warnings: &mut Vec<String>) -> Result<&Value> {
        let Document { value, duplicates, .. } = &self.document;
        let complaints = duplicates.iter().map(|path| format!("key {path:?} already set in map"));
        match self.validation {
            FieldValidation::Warn => warnings.extend(complaints),
            FieldValidation::Strict if !duplicates.is_empty() => {
                let complaints = complaints.collect::<Vec<_>>().join(", ");
                return Err(ApiError::bad_request(format_args!("error strict decoding YAML: {complaints}")));
            }
            _ => {}
        }
        Ok(value)
    }
}

pub(crate) struct Patch {
    method: Method,
    document: Document,
    validation: FieldValidation,
}

enum Method {
    Json,
    Merge,
    Strategic(&'static Message),
}

impl Patch {
    /// The result has `managedFields` only if the patch may have touched them.
    pub(super) fn apply(
        &self,
        mut current: Value,
        expected: &Expected<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Value> {
        let Self { method, document: patch, validation } = self;
        if self.reaches_record() {
            fields::folded::unfold(&mut current);
        } else {
            current.meta_mut().unset(fields::FIELD);
        }
        let patched = match method {
            Method::Json => coracle_patch::json(current, &patch.value),
            Method::Merge => coracle_patch::merge(current, &patch.value),
            Method::Strategic(message) => coracle_patch::strategic(current, &patch.value, message),
        };
        let mut patched = patched.map_err(|error| match error {
            coracle_patch::Error::TooLarge(cause) => ApiError::too_large(cause),
            coracle_patch::Error::Inapplicable(cause) => {
                let message = format_args!("the server rejected our request due to an error in our request: {cause}");
                ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", message).about("", "", "")
            }
            other => malformed(other),
        })?;
        if json::depth(&patched) > MAX_DEPTH {
            return Err(malformed(format_args!("the result exceeds the max depth of {MAX_DEPTH}")));
        }
        if let Method::Strategic(_) = method {
            // Its result is read as the path's type, whatever it calls itself.
            patched.unset("apiVersion");
            patched.unset("kind");
        }
        expected.check_custom_kind(&patched)?;
        expected.keep_reset(&mut patched);
        expected.check(patched, &patch.duplicates, *validation, warnings).map_err(|cause| {
            let mut problems = Problems::default();
            problems.invalid("patch", &patch.value.to_string().into(), cause);
            ApiError::invalid("", "", "", &problems)
        })
    }

    fn reaches_record(&self) -> bool {
        let patch = &self.document.value;
        let leads_there = |pointer: &str| matches!(pointer, "" | "/metadata") || pointer.contains(fields::FIELD);
        match self.method {
            Method::Json => (patch.items().iter())
                .any(|operation| ["path", "from"].iter().any(|end| operation[end].as_str().is_some_and(leads_there))),
            _ => patch.meta().entries().any(|(key, _)| key.contains(fields::FIELD)),
        }
    }
}

fn malformed(cause: impl Display) -> ApiError {
    ApiError::bad_request(format_args!("error decoding patch: {cause}"))
}
