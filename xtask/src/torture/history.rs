//! What the clients of one round asked and saw.

use std::collections::BTreeMap;

use serde::Serialize;

/// Microseconds since the round began.
pub type Time = u64;
pub type Revision = u64;
/// Every write stores a number of its own, by which it is known wherever it shows up.
pub type WriteId = u64;
pub type State = BTreeMap<String, Version>;

#[derive(Clone, Default, Serialize)]
pub struct History {
    /// When the round began, to match its times with the logs'.
    pub began: String,
    /// The store had reached this revision by then.
    pub floor: Revision,
    pub faults: Vec<Disturbance>,
    pub operations: Vec<Operation>,
    pub lists: Vec<List>,
    pub watches: Vec<Watch>,
    pub expiries: Vec<Expiry>,
}

/// From the start of a fault until everything served again.
#[derive(Clone, Debug, Serialize)]
pub struct Disturbance {
    pub what: String,
    pub start: Time,
    pub end: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Version {
    pub write: WriteId,
    pub revision: Revision,
}

/// Who asked whom, and when.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Span {
    pub client: usize,
    pub replica: usize,
    pub call: Time,
    pub end: Time,
}

#[derive(Clone, Debug, Serialize)]
pub struct Operation {
    pub span: Span,
    pub key: String,
    pub request: Request,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Request {
    Create { write: WriteId },
    Update { write: WriteId, expected: Option<Revision> },
    Delete { expected: Option<Revision> },
    Get,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Outcome {
    /// A delete gives the write that it removed, and its own revision.
    Done(Version),
    Missing,
    Conflict,
    /// It surely had no effect.
    Refused(String),
    /// It may have had its effect, or may have it yet.
    Unknown(String),
}

#[derive(Clone, Debug, Serialize)]
pub struct List {
    /// Of the first page, which decides what the others hold.
    pub span: Span,
    /// It asked for the present, and not for a revision.
    pub is_current: bool,
    pub revision: Revision,
    pub items: State,
}

/// What followed a list, over however many connections.
#[derive(Clone, Debug, Serialize)]
pub struct Watch {
    pub from: Revision,
    pub state: State,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub at: Time,
    pub replica: usize,
    pub revision: Revision,
    /// `None` is a bookmark.
    pub change: Option<(EventKind, String, WriteId)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum EventKind {
    Added,
    Modified,
    Deleted,
}

/// A 410: the replica said that it no longer had this revision.
#[derive(Clone, Debug, Serialize)]
pub struct Expiry {
    pub at: Time,
    pub replica: usize,
    pub revision: Revision,
}

impl Request {
    pub fn write(self) -> Option<WriteId> {
        match self {
            Self::Create { write } | Self::Update { write, .. } => Some(write),
            Self::Delete { .. } | Self::Get => None,
        }
    }

    pub fn is_delete(self) -> bool {
        matches!(self, Self::Delete { .. })
    }
}

impl Operation {
    /// The revision of its change, if it made one and was told so.
    pub fn acknowledged(&self) -> Option<Revision> {
        match self.outcome {
            Outcome::Done(version) if self.request != Request::Get => Some(version.revision),
            _ => None,
        }
    }

    pub fn is_unknown_write(&self) -> bool {
        matches!(self.outcome, Outcome::Unknown(_)) && self.request != Request::Get
    }
}
