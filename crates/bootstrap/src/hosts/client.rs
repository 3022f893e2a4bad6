use bytes::BytesMut;
use coracle_transport::{Body, BoxError, Pool};
use http::{
    Request,
    header::{CONTENT_TYPE, TE},
};
use http_body_util::BodyExt;

use super::{Update, grpc, wire};

const MAX_UPDATE_BYTES: usize = 32 << 20;

/// A node's side of the stream.
#[derive(Debug)]
pub struct HostStream {
    body: Body,
    received: BytesMut,
}

/// Why a stream did not open, or has ended.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StreamError {
    /// The certificate is not a node's current identity, and no replica will take it.
    #[error("the server refused: {0}")]
    Refused(String),
    /// Open it again, at any replica.
    #[error("{0}")]
    Broken(BoxError),
}

impl HostStream {
    /// Asks for what came after `cursor`, or for a snapshot if that is `""`. `pool` must present the kubelet's
    /// certificate. A server that does not know the cursor sends a snapshot too.
    pub async fn open(pool: &Pool, cursor: &str) -> Result<Self, StreamError> {
        let request = Request::post(wire::WATCH_PATH).header(CONTENT_TYPE, grpc::MEDIA_TYPE).header(TE, "trailers");
        let request = request.body(grpc::frame(&wire::WatchRequest { cursor: cursor.into() }).into());
        let (head, body) = pool.send(request.map_err(broken)?).await.map_err(broken)?.into_parts();
        match grpc::status_in(&head.headers) {
            Some(status) => Err(ended(status)),
            None if head.status.is_success() => Ok(Self { body, received: BytesMut::new() }),
            None => Err(broken(format!("the server answered {}", head.status))),
        }
    }

    /// Waits for an update. Dropping the future loses none. After an error, the stream is of no more use.
    pub async fn next(&mut self) -> Result<Update, StreamError> {
        loop {
            if let Some(update) = grpc::unframe::<wire::Update>(&mut self.received, MAX_UPDATE_BYTES).map_err(broken)? {
                return update.try_into().map_err(StreamError::Broken);
            }
            let frame = self.body.frame().await.ok_or_else(|| broken("the stream was cut short"))?.map_err(broken)?;
            if let Some(status) = frame.trailers_ref().and_then(grpc::status_in) {
                return Err(ended(status));
            }
            self.received.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
    }
}

fn broken(cause: impl Into<BoxError>) -> StreamError {
    StreamError::Broken(cause.into())
}

fn ended((code, message): (u16, String)) -> StreamError {
    match code {
        grpc::UNAUTHENTICATED | grpc::PERMISSION_DENIED => StreamError::Refused(message),
        _ => broken(format!("the server ended the stream with gRPC status {code}: {message}")),
    }
}
