//! A typed call, in JSON, to any service.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{
    HeaderValue, Request, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::timeout;

use crate::{BoxError, DialError, Pool};

const JSON: HeaderValue = HeaderValue::from_static("application/json");
const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_MESSAGE_CHARS: usize = 200;

/// Proves who makes a call.
pub trait Authenticator: Send + Sync {
    /// The `Authorization` header for a request with exactly this body. It is asked anew for each call.
    fn authorization<'a>(&'a self, body: &'a [u8]) -> BoxFuture<'a, Result<String, BoxError>>;
}

impl<A: Authenticator + ?Sized> Authenticator for Arc<A> {
    fn authorization<'a>(&'a self, body: &'a [u8]) -> BoxFuture<'a, Result<String, BoxError>> {
        (**self).authorization(body)
    }
}

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The request could not be made or authenticated, so nothing was sent.
    #[error("cannot make the request: {0}")]
    Request(BoxError),
    /// No connection was made, so nothing was sent.
    #[error(transparent)]
    Dial(DialError),
    /// The server may have carried it out.
    #[error("no reply came: {0}")]
    NoReply(BoxError),
    /// The server answered with a failure.
    #[error("the server answered {code}: {message}")]
    #[non_exhaustive]
    Status {
        /// Its status.
        code: StatusCode,
        /// The start of its body, without control characters.
        message: String,
    },
    /// The server answered with a success, but not of the expected type, or of more than 16 MiB.
    #[error("cannot read the reply: {0}")]
    Reply(BoxError),
}

impl Pool {
    /// Posts `request` to `path` and reads the reply, in at most `patience`. It is never sent twice.
    ///
    /// ```no_run
    /// # async fn example(pool: coracle_transport::Pool) -> Result<(), coracle_transport::CallError> {
    /// let sum: i64 = pool.call("/add", &[1, 2], None, std::time::Duration::from_secs(5)).await?;
    /// # Ok(()) }
    /// ```
    pub async fn call<Req: Serialize + ?Sized, Resp: DeserializeOwned>(
        &self,
        path: &str,
        request: &Req,
        authenticator: Option<&dyn Authenticator>,
        patience: Duration,
    ) -> Result<Resp, CallError> {
        let body = serde_json::to_vec(request).map_err(|cause| CallError::Request(cause.into()))?;
        let exchange = async {
            let request = prepare(path, body.into(), authenticator).await.map_err(CallError::Request)?;
            let unsent =
                |cause: BoxError| cause.downcast().map_or_else(CallError::NoReply, |dial| CallError::Dial(*dial));
            let (head, mut body) = self.send(request).await.map_err(unsent)?.into_parts();
            let body = body.read(MAX_REPLY_BYTES).await;
            if !head.status.is_success() {
                return Err(CallError::Status {
                    code: head.status,
                    message: summary(&body.ok().flatten().unwrap_or_default()),
                });
            }
            let body = body.map_err(CallError::NoReply)?.ok_or_else(|| CallError::Reply("it is too large".into()))?;
            serde_json::from_slice(&body).map_err(|cause| CallError::Reply(cause.into()))
        };
        timeout(patience, exchange).await.unwrap_or_else(|_| Err(CallError::NoReply("it timed out".into())))
    }
}

async fn prepare(
    path: &str,
    body: Bytes,
    authenticator: Option<&dyn Authenticator>,
) -> Result<Request<crate::Body>, BoxError> {
    let mut request = Request::post(path).header(CONTENT_TYPE, JSON).header(ACCEPT, JSON);
    if let Some(authenticator) = authenticator {
        let mut proof = HeaderValue::try_from(authenticator.authorization(&body).await?)?;
        proof.set_sensitive(true);
        request = request.header(AUTHORIZATION, proof);
    }
    Ok(request.body(body.into())?)
}

fn summary(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(&body[..body.len().min(4 * MAX_MESSAGE_CHARS)]);
    text.lines()
        .next()
        .unwrap_or_default()
        .chars()
        .filter(|letter| !letter.is_control())
        .take(MAX_MESSAGE_CHARS)
        .collect()
}
