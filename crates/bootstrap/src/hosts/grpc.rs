//! gRPC's frames and statuses. A frame is plain bytes here, so that one encoding serves every stream.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use coracle_transport::{Body, BoxError};
use http::{HeaderMap, HeaderValue, Request, Response, header::CONTENT_TYPE};
use prost::Message;

pub(super) const MEDIA_TYPE: &str = "application/grpc";
/// Whether it is compressed, and its length.
const PREFIX_BYTES: usize = 5;
const MAX_MESSAGE_CHARS: usize = 200;

pub(super) const INVALID_ARGUMENT: u16 = 3;
pub(super) const PERMISSION_DENIED: u16 = 7;
pub(super) const UNIMPLEMENTED: u16 = 12;
pub(super) const UNAVAILABLE: u16 = 14;
pub(super) const UNAUTHENTICATED: u16 = 16;

pub(crate) fn is_grpc(request: &Request<Body>) -> bool {
    request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(MEDIA_TYPE.as_bytes()))
}

pub(super) fn frame(message: &impl Message) -> Bytes {
    let message = message.encode_to_vec();
    let mut frame = BytesMut::with_capacity(PREFIX_BYTES + message.len());
    frame.put_u8(0);
    frame.put_u32(message.len() as u32);
    frame.put_slice(&message);
    frame.freeze()
}

/// Takes the first message out of `received`, if all of it is there.
pub(super) fn unframe<M: Message + Default>(received: &mut BytesMut, limit: usize) -> Result<Option<M>, BoxError> {
    let Some(&[compressed, ref length @ ..]) = received.first_chunk::<PREFIX_BYTES>() else { return Ok(None) };
    let length = u32::from_be_bytes(*length) as usize;
    if compressed != 0 || length > limit {
        return Err("a message is compressed, or too large".into());
    }
    if received.len() < PREFIX_BYTES + length {
        return Ok(None);
    }
    received.advance(PREFIX_BYTES);
    Ok(Some(M::decode(received.split_to(length))?))
}

pub(super) fn response(body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    response
}

/// How a call ends: a code, and a message in printable ASCII without `%`.
pub(super) struct Status(pub(super) u16, pub(super) &'static str);

impl Status {
    pub(super) fn trailers(&self) -> HeaderMap {
        let mut trailers = HeaderMap::new();
        trailers.insert("grpc-status", self.0.into());
        trailers.insert("grpc-message", HeaderValue::from_static(self.1));
        trailers
    }

    /// The response of a call that ends before its first message.
    pub(super) fn response(&self) -> Response<Body> {
        let mut response = response(Body::default());
        response.headers_mut().extend(self.trailers());
        response
    }
}

/// The code and the printable message in a response's trailers, or in its headers if it has no more.
pub(super) fn status_in(headers: &HeaderMap) -> Option<(u16, String)> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let message = text("grpc-message").unwrap_or_default().chars().take(MAX_MESSAGE_CHARS).collect();
    Some((text("grpc-status")?.parse().ok()?, message))
}
