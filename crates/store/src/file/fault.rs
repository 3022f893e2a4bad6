//! What went wrong with the disk, in the words that callers and health checks get.

use std::{fmt, io};

use crate::CommitError;

#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub(super) full: bool,
    cause: String,
}

impl Fault {
    /// For a transaction that was surely not written.
    pub(super) fn refusal(&self) -> CommitError {
        if self.full { CommitError::Full(self.to_string()) } else { CommitError::Unavailable(self.to_string()) }
    }

    /// For one that may have been.
    pub(super) fn doubt(&self) -> CommitError {
        CommitError::Unknown(self.to_string())
    }
}

pub(crate) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge)
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self { full: is_full(&error), cause: error.to_string() }
    }
}

impl From<redb::Error> for Fault {
    fn from(error: redb::Error) -> Self {
        match error {
            redb::Error::Io(error) => error.into(),
            other => Self { full: false, cause: super::explain(other) },
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { full, cause } = self;
        if *full {
            write!(out, "the data folder's disk is full ({cause}); free some space, or delete objects")
        } else {
            write!(out, "the data file is failing ({cause}); check its disk")
        }
    }
}
