use std::fmt;

/// What a test can return, so that `?` works on the kit's calls and on the client's.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a step of a test failed.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(super) fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

/// `unwrap` and the test harness print this, and a derived one would put a diff on one line, in escapes.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<crate::Error> for Error {
    fn from(cause: crate::Error) -> Self {
        Self::new(cause)
    }
}

impl From<coracle_client::Error> for Error {
    fn from(cause: coracle_client::Error) -> Self {
        Self::new(cause)
    }
}
