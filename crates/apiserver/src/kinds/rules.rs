//! What a kind can change about the one write path.

use coracle_store::Transaction;
use jiff::Timestamp;
use serde_json::Value;

use super::Selectable;
use crate::{
    Server,
    auth::User,
    deletion::Wishes,
    error::Result,
    scale::ScalePaths,
    table::{CREATED_AT, Column, NAME},
    validation::Problems,
};

/// The path through which an object is written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Main,
    Status,
    Scale,
    Finalize,
    Approval,
    Resize,
    EphemeralContainers,
}

impl Part {
    pub(crate) fn named(subresource: &str) -> Option<Self> {
        let all = [Self::Status, Self::Scale, Self::Finalize, Self::Approval, Self::Resize, Self::EphemeralContainers];
        all.into_iter().find(|part| part.name() == subresource)
    }

    /// The subresource, or `""`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Main => "",
            Self::Status => "status",
            Self::Scale => "scale",
            Self::Finalize => "finalize",
            Self::Approval => "approval",
            Self::Resize => "resize",
            Self::EphemeralContainers => "ephemeralcontainers",
        }
    }

    /// Whether a write through it changes the status, and not the spec.
    pub(crate) fn is_status(self) -> bool {
        matches!(self, Self::Status | Self::Approval)
    }
}

pub(crate) struct Write<'a> {
    /// `None` for a create.
    pub(crate) old: Option<&'a Value>,
    pub(crate) part: Part,
    pub(crate) user: &'a User,
    pub(crate) now: Timestamp,
}

/// The behaviour of a kind. Objects are in the resource's working version. Methods may run many times for one request.
pub(crate) trait Rules: Send + Sync {
    /// Fits a custom resource to its schema, as its `Message` does a built-in kind. Returns the fields that it dropped.
    fn coerce(&self, _object: &mut Value) -> std::result::Result<Vec<String>, String> {
        Ok(Vec::new())
    }

    /// Sets the fields that the server owns, before validation.
    fn prepare(&self, _object: &mut Value, _write: &Write<'_>) {}

    /// Adds to a write's transaction what the object takes from a shared pool, such as an address, or gives back to
    /// it. It runs between `prepare` and `validate`. `object` is `None` for a removal, and `old` for a create.
    fn claim(
        &self,
        _server: &Server,
        _object: Option<&mut Value>,
        _old: Option<&Value>,
        _dry_run: bool,
        transaction: Transaction,
    ) -> Result<Transaction> {
        Ok(transaction)
    }

    fn validate(&self, _object: &Value, _write: &Write<'_>, _problems: &mut Problems) {}

    fn warn(&self, _object: &Value, _write: &Write<'_>, _warnings: &mut Vec<String>) {}

    fn columns(&self) -> &'static [Column] {
        &[NAME, CREATED_AT]
    }

    /// The fields that a selector may name, besides the name and the namespace.
    fn selectable(&self) -> &'static [Selectable] {
        &[]
    }

    fn scale(&self) -> ScalePaths {
        ScalePaths::default()
    }

    /// The seconds that a deletion waits, or `None` for a kind that knows no grace.
    fn grace_period(&self, _stored: &Value, _asked: Option<i64>) -> Option<i64> {
        None
    }

    /// Whether something besides `metadata.finalizers` keeps a marked object.
    fn holds_itself(&self, _object: &Value) -> bool {
        false
    }

    /// For a kind that has contents: prepares the first deletion, which then only marks it. Returns whether it did.
    fn start_teardown(&self, _object: &mut Value, _wishes: &mut Wishes, _now: Timestamp) -> bool {
        false
    }

    /// Why the object of this name may never be deleted.
    fn deletion_refusal(&self, _name: &str) -> Option<&'static str> {
        None
    }

    fn deletion_warning(&self, _wishes: &Wishes) -> Option<&'static str> {
        None
    }
}
