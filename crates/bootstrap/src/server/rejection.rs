use coracle_transport::{Body, BoxError};
use http::{
    HeaderValue, Response, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
};

use super::failures::INTERVAL_SECONDS;
use crate::Refusal;

/// Why a request got nothing. `Display` is for the log, and says more than the client is told.
#[derive(Debug, thiserror::Error)]
pub(super) enum Rejection {
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Registered(&'static str),
    /// Only a client that has proved who it is gets this far, so it is told the reason.
    #[error("{0}")]
    Malformed(String),
    #[error("the request is too large")]
    TooLarge,
    #[error("the body did not arrive")]
    Incomplete,
    #[error("too many attempts from this address have failed")]
    Barred,
    #[error("{0}")]
    Unavailable(BoxError),
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Denied(reason) => Self::Denied(reason),
            Refusal::Unavailable(cause) => Self::Unavailable(cause),
        }
    }
}

impl Rejection {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::Denied(_) => StatusCode::FORBIDDEN,
            Self::Registered(_) => StatusCode::CONFLICT,
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Incomplete => StatusCode::REQUEST_TIMEOUT,
            Self::Barred => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    /// Whether it counts against the client's address, as whatever a stranger can cause does.
    pub(super) fn is_failed_attempt(&self) -> bool {
        matches!(self, Self::Denied(_) | Self::TooLarge | Self::Incomplete)
    }

    pub(super) fn response(&self) -> Response<Body> {
        let mut response = match self {
            Self::Malformed(reason) => plain(self.status(), format!("{reason}\n")),
            _ => bare(self.status()),
        };
        if matches!(self, Self::Barred | Self::Unavailable(_)) {
            response.headers_mut().insert(RETRY_AFTER, INTERVAL_SECONDS.into());
        }
        response
    }
}

pub(super) fn plain(status: StatusCode, text: String) -> Response<Body> {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}

/// A response that says only what its status does.
pub(super) fn bare(status: StatusCode) -> Response<Body> {
    plain(status, format!("{}\n", status.canonical_reason().unwrap_or_default()))
}
