//! Server-side apply, and the record in `managedFields` of who owns which fields.
//!
//! A [`Writer`] updates or applies to an object, and keeps its [`Managers`] up to date. A [`Topology`] says which lists
//! and maps have parts that can be owned separately.

mod check;
mod children;
mod compare;
mod conflicts;
mod go;
mod last_applied;
mod managers;
mod merge;
mod prune;
mod set;
mod text;
mod topology;
mod writer;

pub use conflicts::Conflicts;
pub use managers::Managers;
pub use set::Scope;
pub use topology::Topology;
pub use writer::{Versions, Writer};

/// Why ownership could not be worked out, or a configuration not applied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `managedFields` is not in the form that Kubernetes writes.
    #[error("{0}")]
    Unreadable(String),
    /// The configuration does not fit the object's type.
    #[error("{0}")]
    Mistyped(String),
    /// The object could not be converted to a manager's version.
    #[error("{0}")]
    Conversion(String),
    /// The configuration would change fields that others own.
    #[error("{0}")]
    Conflicts(Conflicts),
}
