//! gRPC's frames and statuses, for both ends. A frame is plain bytes, so that one encoding can serve many streams.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use http::HeaderMap;
use prost::Message;

use crate::BoxError;

/// The content type of requests and responses.
pub const MEDIA_TYPE: &str = "application/grpc";
/// Whether it is compressed, and its length.
const PREFIX_BYTES: usize = 5;
const MAX_MESSAGE_CHARS: usize = 200;

/// A message as it travels.
pub fn frame(message: &impl Message) -> Bytes {
    let length = message.encoded_len();
    let mut frame = Vec::with_capacity(PREFIX_BYTES + length);
    frame.put_u8(0);
    frame.put_u32(length as u32);
    // A `Vec` is never out of room.
    let _ = message.encode(&mut frame);
    frame.into()
}

/// Takes the first message out of `received`, if all of it is there. One of more than `limit` bytes is an error.
pub fn unframe<M: Message + Default>(received: &mut BytesMut, limit: usize) -> Result<Option<M>, BoxError> {
    let Some(&[compressed, ref length @ ..]) = received.first_chunk::<PREFIX_BYTES>() else { return Ok(None) };
    let length = u32::from_be_bytes(*length) as usize;
    if compressed != 0 || length > limit {
        return Err("a message is compressed, or too large".into());
    }
    if received.len() < PREFIX_BYTES + length {
        return Ok(None);
    }
    received.advance(PREFIX_BYTES);
    Ok(Some(M::decode(received.split_to(length).freeze())?))
}

/// The code and the printable message in a response's trailers, or in its headers if it has no more.
pub fn status_in(headers: &HeaderMap) -> Option<(u16, String)> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let code = text("grpc-status")?.parse().ok()?;
    Some((code, text("grpc-message").unwrap_or_default().chars().take(MAX_MESSAGE_CHARS).collect()))
}
