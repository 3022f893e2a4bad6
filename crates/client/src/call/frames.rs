//! Cuts the bytes of a watch into events, wherever the chunks happen to end.

use bytes::{Buf, Bytes, BytesMut};
use coracle_schema::protobuf;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{Error, Event, Result, wire};

const MAX_EVENT_BYTES: usize = 16 << 20;

pub(super) struct Frames {
    buffer: BytesMut,
    protobuf: bool,
    /// Whether a JSON event may have ended since the last try. It keeps a long one from being parsed once per chunk.
    worth_parsing: bool,
}

/// An event's type, and its object in JSON.
pub(super) type Frame = (String, Result<Bytes>);

impl Frames {
    pub(super) fn new(protobuf: bool) -> Self {
        Self { buffer: BytesMut::new(), protobuf, worth_parsing: false }
    }

    pub(super) fn push(&mut self, chunk: &[u8]) {
        self.worth_parsing |= chunk.ends_with(b"}") || chunk.contains(&b'\n');
        self.buffer.extend_from_slice(chunk);
    }

    pub(super) fn is_between_events(&self) -> bool {
        if self.protobuf { self.buffer.is_empty() } else { self.buffer.trim_ascii().is_empty() }
    }

    /// Reads a change in one pass, if it is whole, fits `K` and is spelled as Kubernetes spells it. Whatever this leaves
    /// is for [`Self::next`], which first has to find where the object ends.
    pub(super) fn next_change<K: DeserializeOwned>(&mut self) -> Option<Event<K>> {
        if self.protobuf || !self.worth_parsing {
            return None;
        }
        let rest = self.buffer.trim_ascii_start().strip_prefix(br#"{"type":"#)?;
        let changes = [
            ("\"ADDED\"", Event::Added as fn(K) -> _),
            ("\"MODIFIED\"", Event::Modified),
            ("\"DELETED\"", Event::Deleted),
        ];
        let (rest, event) =
            changes.into_iter().find_map(|(name, event)| Some((rest.strip_prefix(name.as_bytes())?, event)))?;
        let rest = rest.strip_prefix(br#","object":"#)?;
        let mut objects = serde_json::Deserializer::from_slice(rest).into_iter();
        let object = objects.next()?.inspect_err(|cause| self.worth_parsing = !cause.is_eof()).ok()?;
        let unread = rest[objects.byte_offset()..].strip_prefix(b"}")?.len();
        self.buffer.advance(self.buffer.len() - unread);
        Some(event(object))
    }

    /// `None` until a whole event has arrived. After an error the stream cannot be read on.
    pub(super) fn next(&mut self) -> Result<Option<Frame>> {
        match if self.protobuf { self.next_protobuf()? } else { self.next_json()? } {
            None if self.buffer.len() > MAX_EVENT_BYTES => Err(malformed("an event exceeds 16 MiB")),
            frame => Ok(frame),
        }
    }

    fn next_protobuf(&mut self) -> Result<Option<Frame>> {
        let length = self.buffer.first_chunk().map(|prefix| u32::from_be_bytes(*prefix) as usize);
        let Some(frame) = length.and_then(|length| self.buffer[4..].get(..length)) else { return Ok(None) };
        let (name, object) = protobuf::read_event(frame).map_err(malformed)?;
        let (event, consumed) = ((name.to_owned(), wire::protobuf_to_json(object)), 4 + frame.len());
        self.buffer.advance(consumed);
        Ok(Some(event))
    }

    fn next_json(&mut self) -> Result<Option<Frame>> {
        #[derive(Deserialize)]
        struct Raw<'a> {
            r#type: String,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        let mut events = serde_json::Deserializer::from_slice(&self.buffer).into_iter::<Raw<'_>>();
        match self.worth_parsing.then(|| events.next()).flatten() {
            Some(Ok(Raw { r#type, object })) => {
                let start = object.get().as_ptr().addr() - self.buffer.as_ptr().addr();
                let (range, consumed) = (start..start + object.get().len(), events.byte_offset());
                Ok(Some((r#type, Ok(self.buffer.split_to(consumed).freeze().slice(range)))))
            }
            Some(Err(cause)) if !cause.is_eof() => Err(malformed(cause)),
            _ => {
                self.worth_parsing = false;
                Ok(None)
            }
        }
    }
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::transport(format!("the watch is malformed: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_survive_any_chunking_and_any_spacing() {
        let stream = "{\"type\":\"ADDED\",\"object\":{\"a\":\"}\\n{é\",\"n\":-1.5e3}}\n{\n  \"object\": {},\n  \"type\": \"B\"\n}\
                      {\"type\":\"C\",\"object\":{}}";
        for size in 1..stream.len() {
            let (mut frames, mut seen) = (Frames::new(false), Vec::new());
            for chunk in stream.as_bytes().chunks(size) {
                frames.push(chunk);
                while let Some((name, object)) = frames.next().unwrap() {
                    seen.push(format!("{name} {}", String::from_utf8_lossy(&object.unwrap())));
                }
            }
            assert_eq!(seen, ["ADDED {\"a\":\"}\\n{é\",\"n\":-1.5e3}", "B {}", "C {}"], "chunks of {size}");
            assert!(frames.is_between_events());
        }
    }

    #[test]
    fn the_single_pass_leaves_what_it_cannot_read_whole() {
        let stream = r#"{"type":"ADDED","object":{"n":1}}
            {"type":"MODIFIED","object":{"n":"unfit"}}{"type":"ADDED","object":{"n":3},"more":{}}
            {"type":"BOOKMARK","object":{"n":4}}{"type":"DELETED","object":{"n":5}}"#;
        let expected = [
            r#"Added({"n": 1})"#,
            r#"MODIFIED {"n":"unfit"}"#,
            r#"ADDED {"n":3}"#,
            r#"BOOKMARK {"n":4}"#,
            r#"Deleted({"n": 5})"#,
        ];
        for size in 1..stream.len() {
            let (mut frames, mut seen) = (Frames::new(false), Vec::new());
            for chunk in stream.as_bytes().chunks(size) {
                frames.push(chunk);
                seen.extend(std::iter::from_fn(|| {
                    match frames.next_change::<std::collections::BTreeMap<String, u8>>() {
                        Some(change) => Some(format!("{change:?}")),
                        None => frames
                            .next()
                            .unwrap()
                            .map(|(name, json)| format!("{name} {}", String::from_utf8_lossy(&json.unwrap()))),
                    }
                }));
            }
            assert_eq!(seen, expected, "chunks of {size}");
        }
    }
}
