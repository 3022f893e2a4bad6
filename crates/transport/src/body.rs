use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use http_body::{Frame, SizeHint};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};

use crate::BoxError;

/// The body of a request or a response: bytes at hand, or a stream of them.
pub struct Body(Content);

enum Content {
    Whole(Bytes),
    Streamed(UnsyncBoxBody<Bytes, BoxError>),
}

impl Body {
    /// Wraps another kind of body.
    pub fn new(body: impl http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static) -> Self {
        Self(Content::Streamed(body.map_err(Into::into).boxed_unsync()))
    }

    /// A body whose chunks are made as the reader asks for them.
    pub fn from_stream(chunks: impl Stream<Item = Result<Bytes, BoxError>> + Send + 'static) -> Self {
        Self::new(StreamBody::new(chunks.fuse().map_ok(Frame::data)))
    }

    /// The next chunk, or `None` at the end. Dropping the future loses nothing.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, BoxError> {
        while let Some(frame) = self.frame().await {
            if let Ok(data) = frame?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// Reads it all, or returns `None` as soon as it exceeds `limit` bytes.
    pub async fn read(&mut self, limit: usize) -> Result<Option<Bytes>, BoxError> {
        self.read_while(|length| length <= limit).await
    }

    /// Reads it all, or returns `None` as soon as `allows` refuses the length so far.
    pub async fn read_while(&mut self, mut allows: impl FnMut(usize) -> bool) -> Result<Option<Bytes>, BoxError> {
        // Chunks are joined as they come, since each, however small, keeps a whole buffer of its connection alive.
        let (mut only, mut joined) = (Bytes::new(), Vec::new());
        while let Some(chunk) = self.chunk().await? {
            if !allows(only.len() + joined.len() + chunk.len()) {
                return Ok(None);
            }
            if only.is_empty() && joined.is_empty() {
                only = chunk;
            } else if !chunk.is_empty() {
                joined.extend_from_slice(&std::mem::take(&mut only));
                joined.extend_from_slice(&chunk);
            }
        }
        Ok(Some(if joined.is_empty() { only } else { joined.into() }))
    }

    /// A copy, unless it is a stream.
    pub(crate) fn try_clone(&self) -> Option<Self> {
        if let Content::Whole(bytes) = &self.0 { Some(bytes.clone().into()) } else { None }
    }
}

impl Default for Body {
    fn default() -> Self {
        Bytes::new().into()
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self(Content::Whole(bytes))
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl From<String> for Body {
    fn from(text: String) -> Self {
        Bytes::from(text).into()
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        match &mut self.0 {
            Content::Whole(bytes) if bytes.is_empty() => Poll::Ready(None),
            Content::Whole(bytes) => Poll::Ready(Some(Ok(Frame::data(std::mem::take(bytes))))),
            Content::Streamed(body) => Pin::new(body).poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        match &self.0 {
            Content::Whole(bytes) => bytes.is_empty(),
            Content::Streamed(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Content::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Content::Streamed(body) => body.size_hint(),
        }
    }
}
