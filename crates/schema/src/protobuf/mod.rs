//! Kubernetes's protobuf encoding, driven by the table of types.
//!
//! A body is four magic bytes and an envelope that names the kind. A watch is a sequence of length-prefixed
//! frames, each holding an event type and such a body.

mod decode;
mod encode;
mod wire;

use serde_json::Value;

use crate::{DecodeError, Message};
use wire::{Reader, Writer};

/// The media type of a body.
pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";

const MAGIC: &[u8] = b"k8s\0";

/// Encodes a [normalized](Message::normalize) object in its envelope, byte for byte as Go does.
pub fn encode(message: &Message, object: &Value) -> Vec<u8> {
    let text = |name| object[name].as_str().unwrap_or_default();
    Envelope { api_version: text("apiVersion"), kind: text("kind"), raw: &encode_bare(message, object) }.seal()
}

/// Encodes a [normalized](Message::normalize) object with no envelope, as it appears inside a list.
pub fn encode_bare(message: &Message, object: &Value) -> Vec<u8> {
    let mut writer = Writer::default();
    encode::message(&mut writer, message, object);
    writer.0
}

/// Decodes an enveloped object into its normalized JSON value.
pub fn decode(bytes: &[u8], message: &'static Message) -> Result<Value, DecodeError> {
    Envelope::open(bytes)?.decode(message)
}

/// The outer message of a body.
#[derive(Clone, Copy, Debug, Default)]
pub struct Envelope<'a> {
    /// The object's `apiVersion`.
    pub api_version: &'a str,
    /// The object's `kind`.
    pub kind: &'a str,
    /// The object, encoded bare.
    pub raw: &'a [u8],
}

impl<'a> Envelope<'a> {
    /// Reads the envelope of a body.
    pub fn open(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let unmarked = || DecodeError::new("provided data does not appear to be a protobuf message");
        let mut envelope = Self::default();
        for entry in Reader(bytes.strip_prefix(MAGIC).ok_or_else(unmarked)?) {
            match entry? {
                (1, type_meta) => {
                    envelope.api_version = wire::text(wire::last_bytes(type_meta.bytes()?, 1)?)?;
                    envelope.kind = wire::text(wire::last_bytes(type_meta.bytes()?, 2)?)?;
                }
                (2, raw) => envelope.raw = raw.bytes()?,
                _ => {}
            }
        }
        Ok(envelope)
    }

    /// Decodes the object into its normalized JSON value.
    pub fn decode(&self, message: &'static Message) -> Result<Value, DecodeError> {
        let mut object = decode::message(message, self.raw, 0)?;
        if let Some(fields) = object.as_object_mut().filter(|_| message.is_typed()) {
            fields.insert("apiVersion".into(), self.api_version.into());
            fields.insert("kind".into(), self.kind.into());
        }
        message.normalize(&mut object)?;
        Ok(object)
    }

    /// Writes the body.
    pub fn seal(&self) -> Vec<u8> {
        let mut body = self.opening(self.raw.len());
        body.extend_from_slice(self.raw);
        body.extend_from_slice(Self::CLOSING);
        body
    }

    /// What follows the object in a body: an empty content encoding and content type.
    pub const CLOSING: &'static [u8] = b"\x1a\x00\x22\x00";

    /// What precedes an object of `length` bytes in a body, for writers that stream it.
    pub fn opening(&self, length: usize) -> Vec<u8> {
        let mut writer = Writer(MAGIC.to_vec());
        writer.nested(1, |type_meta| {
            type_meta.bytes(1, self.api_version.as_bytes());
            type_meta.bytes(2, self.kind.as_bytes());
        });
        writer.header(2, length);
        writer.0
    }
}

/// What precedes a nested message of `length` bytes in field `number`. In a list, field 1 is the metadata and
/// field 2 is each item.
pub fn field_header(number: u64, length: usize) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.header(number, length);
    writer.0
}

/// Appends a watch frame for an enveloped object to `stream`.
pub fn write_event(stream: &mut Vec<u8>, event_type: &str, body: &[u8]) {
    let raw = field_header(1, body.len());
    let mut event = Writer::default();
    event.bytes(1, event_type.as_bytes());
    event.header(2, raw.len() + body.len());
    stream.extend(((event.0.len() + raw.len() + body.len()) as u32).to_be_bytes());
    stream.extend(event.0.iter().chain(&raw));
    stream.extend_from_slice(body);
}

/// Reads a watch frame, less its length prefix, into the event type and the enveloped object.
pub fn read_event(frame: &[u8]) -> Result<(&str, &[u8]), DecodeError> {
    Ok((wire::text(wire::last_bytes(frame, 1)?)?, wire::last_bytes(wire::last_bytes(frame, 2)?, 1)?))
}
