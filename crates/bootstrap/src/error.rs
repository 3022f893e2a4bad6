use std::{io, net::SocketAddr};

use crate::NodeName;

/// Why a server could not start, or a token or an enrolment could not be made. No message holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The port could not be opened.
    #[error("cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Listen {
        /// Where.
        address: SocketAddr,
        /// Why not.
        cause: io::Error,
    },
    /// The API server refused, or could not be reached.
    #[error("cannot {action}: {cause}")]
    #[non_exhaustive]
    Api {
        /// What was being done.
        action: &'static str,
        /// Why it failed.
        cause: coracle_client::Error,
    },
    /// The name belongs to another machine's key.
    #[error("{0} is enrolled with another key; remove that enrolment first")]
    AlreadyEnrolled(NodeName),
}

impl Error {
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }

    pub(crate) fn api(action: &'static str) -> impl Fn(coracle_client::Error) -> Self {
        move |cause| Self::Api { action, cause }
    }
}
