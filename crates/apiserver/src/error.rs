//! Failures, as the `Status` objects that clients branch on.

use std::fmt::{self, Display};

use coracle_store::Revision;
use http::StatusCode;
use serde_json::{Value, json};

use crate::{catalog::Resource, object::Json, validation::Problems};

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub(crate) struct ApiError {
    pub(crate) code: StatusCode,
    status: Box<Value>,
}

impl ApiError {
    pub(crate) fn new(code: StatusCode, reason: &str, message: impl Display) -> Self {
        let mut status = json!({
            "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "message": message.to_string(), "code": code.as_u16(),
        });
        status.set("reason", Some(reason).filter(|reason| !reason.is_empty()));
        Self { code, status: Box::new(status) }
    }

    /// Sets a field of the `Status`, such as `details.causes`.
    pub(crate) fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        self.status.set_at(path, value);
        self
    }

    pub(crate) fn about(self, group: &str, kind: &str, name: &str) -> Self {
        self.with("details", details(group, kind, name))
    }

    pub(crate) fn status(&self) -> &Value {
        &self.status
    }

    pub(crate) fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "BadRequest", message)
    }

    pub(crate) fn no_such_path() -> Self {
        Self::new(StatusCode::NOT_FOUND, "NotFound", "the server could not find the requested resource")
            .about("", "", "")
    }

    pub(crate) fn method_not_allowed() -> Self {
        let message = "the server does not allow this method on the requested resource";
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", message).about("", "", "")
    }

    pub(crate) fn not_acceptable(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_ACCEPTABLE, "NotAcceptable", message)
    }

    pub(crate) fn not_implemented(what: impl Display) -> Self {
        Self::new(StatusCode::NOT_IMPLEMENTED, "NotImplemented", format_args!("Coracle does not implement {what}"))
    }

    pub(crate) fn too_large(cause: impl Display) -> Self {
        let message = format_args!("Request entity too large: {cause}");
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "RequestEntityTooLarge", message)
    }

    pub(crate) fn not_found(resource: &Resource, name: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "NotFound", format_args!("{resource} {name:?} not found"))
            .naming(resource, name)
    }

    pub(crate) fn already_exists(resource: &Resource, name: &str, marked: bool) -> Self {
        let state = if marked { "object is being deleted: " } else { "" };
        let message = format_args!("{state}{resource} {name:?} already exists");
        Self::new(StatusCode::CONFLICT, "AlreadyExists", message).naming(resource, name)
    }

    pub(crate) fn conflict(group: &str, kind: &str, name: &str, cause: impl Display) -> Self {
        let message = format_args!("Operation cannot be fulfilled on {} {name:?}: {cause}", Qualified(kind, group));
        Self::new(StatusCode::CONFLICT, "Conflict", message).about(group, kind, name)
    }

    pub(crate) fn modified(group: &str, plural: &str, name: &str) -> Self {
        let cause = "the object has been modified; please apply your changes to the latest version and try again";
        Self::conflict(group, plural, name, cause)
    }

    pub(crate) fn precondition(resource: &Resource, name: &str, field: &str, given: &str, actual: &str) -> Self {
        let cause =
            format_args!("Precondition failed: {field} in precondition: {given}, {field} in object meta: {actual}");
        Self::conflict(&resource.group, &resource.plural, name, cause)
    }

    pub(crate) fn forbidden(group: &str, plural: &str, name: &str, cause: impl Display) -> Self {
        let subject = match (Qualified(plural, group), name) {
            (Qualified("", _), _) => "forbidden".into(),
            (resource, "") => format!("{resource} is forbidden"),
            (resource, name) => format!("{resource} {name:?} is forbidden"),
        };
        Self::new(StatusCode::FORBIDDEN, "Forbidden", format_args!("{subject}: {cause}")).about(group, plural, name)
    }

    pub(crate) fn invalid(group: &str, kind: &str, name: &str, problems: &Problems) -> Self {
        let message = format_args!("{} {name:?} is invalid: {problems}", Qualified(kind, group));
        (Self::new(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", message).about(group, kind, name))
            .with("details.causes", problems.causes())
    }

    pub(crate) fn expired(message: impl Display) -> Self {
        Self::new(StatusCode::GONE, "Expired", message)
    }

    pub(crate) fn timeout(cause: impl Display) -> Self {
        Self::new(StatusCode::GATEWAY_TIMEOUT, "Timeout", format_args!("Timeout: {cause}"))
    }

    pub(crate) fn future_revision(asked: Revision, current: Revision) -> Self {
        let cause = json!({"reason": "ResourceVersionTooLarge", "message": "Too large resource version"});
        Self::timeout(format_args!("Too large resource version: {asked}, current: {current}"))
            .with("details", json!({"causes": [cause], "retryAfterSeconds": 1}))
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "InternalError", format_args!("Internal error occurred: {cause}"))
            .with("details.causes", json!([{"message": cause.to_string()}]))
    }

    fn naming(self, resource: &Resource, name: &str) -> Self {
        self.about(&resource.group, &resource.plural, name)
    }
}

pub(crate) fn details(group: &str, kind: &str, name: &str) -> Value {
    [("group", group), ("kind", kind), ("name", name)].into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

impl Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.status["message"].text())
    }
}

/// A name with its group, such as `deployments.apps`.
pub(crate) struct Qualified<'a>(pub(crate) &'a str, pub(crate) &'a str);

impl Display for Qualified<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(name, "") => f.write_str(name),
            Self(name, group) => write!(f, "{name}.{group}"),
        }
    }
}
