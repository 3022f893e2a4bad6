use std::{fmt, path::Path};

/// Why a cluster did not start or go on. It is one line, which says what to do where that is known.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }

    pub(crate) fn file(verb: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self(format!("cannot {verb} {path:?}: {cause}"))
    }
}
