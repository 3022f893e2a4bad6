use std::{fmt, sync::Arc};

use coracle_schema::text::printable;
use serde::Deserialize;

/// The outcome of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. No message holds a credential.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server refused.
    #[error("{0}")]
    Api(Box<Status>),
    /// The server could not be reached, or the connection broke. A write may still have happened.
    #[error("{}", chain(.0.as_ref()))]
    Transport(Arc<dyn std::error::Error + Send + Sync>),
    /// No complete answer came in time. A write may still have happened.
    #[error("the server did not answer in time")]
    Timeout,
    /// A reply does not fit the Rust type.
    #[error("cannot read {}: {cause}", printable(what))]
    #[non_exhaustive]
    Decode {
        /// The object's `namespace/name`, or what else was being read.
        what: String,
        /// What did not fit.
        cause: String,
    },
    /// The call makes no sense, and was not sent.
    #[error("{0}")]
    Request(String),
    /// The configuration cannot be used, or yielded no credentials.
    #[error("{0}")]
    Config(String),
}

/// hyper says little in its own message, and the rest in its sources.
fn chain(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl Error {
    /// An [`Error::Decode`], for code that reads objects in its own way.
    pub fn decode(what: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::Decode { what: what.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn transport(cause: impl Into<coracle_transport::BoxError>) -> Self {
        Self::Transport(cause.into().into())
    }

    /// The server's account of a refusal.
    pub fn status(&self) -> Option<&Status> {
        if let Self::Api(status) = self { Some(status) } else { None }
    }

    /// The object, or its whole resource, does not exist (404).
    pub fn is_not_found(&self) -> bool {
        self.has_code(404)
    }

    /// The name is taken.
    pub fn is_already_exists(&self) -> bool {
        self.status().is_some_and(|status| status.reason == "AlreadyExists")
    }

    /// The object has changed since it was read, a precondition failed, or another manager owns a field (409).
    pub fn is_conflict(&self) -> bool {
        self.has_code(409) && !self.is_already_exists()
    }

    /// The object breaks its kind's rules (422). [`Details::causes`] names the fields.
    pub fn is_invalid(&self) -> bool {
        self.has_code(422)
    }

    /// The request is malformed (400).
    pub fn is_bad_request(&self) -> bool {
        self.has_code(400)
    }

    /// The credentials were not accepted (401).
    pub fn is_unauthorized(&self) -> bool {
        self.has_code(401)
    }

    /// The user may not do this (403).
    pub fn is_forbidden(&self) -> bool {
        self.has_code(403)
    }

    /// History no longer reaches back to the resourceVersion or page token (410).
    pub fn is_expired(&self) -> bool {
        self.has_code(410)
    }

    /// The server is shedding load, or a disruption budget forbids an eviction (429).
    pub fn is_too_many_requests(&self) -> bool {
        self.has_code(429)
    }

    /// Whether the server gave a cause with this reason, such as `NamespaceTerminating`.
    pub fn has_cause(&self, reason: &str) -> bool {
        self.status().is_some_and(|status| status.details.causes.iter().any(|cause| cause.reason == reason))
    }

    fn has_code(&self, code: u16) -> bool {
        self.status().is_some_and(|status| status.code == code)
    }
}

/// What the server says when it has no object to return. Text that it left out is empty.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// The HTTP status code.
    pub code: u16,
    /// A word for programs, such as `NotFound`.
    pub reason: String,
    /// A sentence for people.
    pub message: String,
    /// What it is about.
    pub details: Details,
    pub(crate) metadata: Continuation,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Option<serde_json::Value>")]
pub(crate) struct Continuation(Option<String>);

impl From<Option<serde_json::Value>> for Continuation {
    fn from(metadata: Option<serde_json::Value>) -> Self {
        Self(metadata.and_then(|it| it["continue"].as_str().filter(|token| !token.is_empty()).map(String::from)))
    }
}

impl Status {
    /// When a page's token has expired, the server may offer one that reads the rest of the list as it is now.
    pub fn next_page(&self) -> Option<&str> {
        self.metadata.0.as_deref()
    }
}

/// The subject of a [`Status`].
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Details {
    /// The object's name.
    pub name: String,
    /// Its API group.
    pub group: String,
    /// Its kind or, for most reasons, its plural.
    pub kind: String,
    /// Its UID.
    pub uid: String,
    /// Each thing that was wrong.
    pub causes: Vec<Cause>,
}

/// One thing that was wrong with a request.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cause {
    /// A word for programs, such as `FieldValueRequired`.
    pub reason: String,
    /// A sentence for people.
    pub message: String,
    /// The path of the field.
    pub field: String,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => write!(f, "the server answered {} {}", self.code, printable(&self.reason)),
            message => f.write_str(&printable(message)),
        }
    }
}
