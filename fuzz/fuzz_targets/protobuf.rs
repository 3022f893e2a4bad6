//! A protobuf body, a watch frame, or a JSON object to encode. An object is the same in either encoding.

#![no_main]

use coracle_fuzz::{assert_storable, message_of, mutate, mutator};
use coracle_schema::{
    Message, ResourceFacts, json,
    protobuf::{self, Envelope},
};
use fastrand::Rng;
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};

fuzz_target!(|input: &[u8]| {
    if let Ok((event_type, body)) = protobuf::read_event(input) {
        let mut stream = Vec::new();
        protobuf::write_event(&mut stream, event_type, body);
        let (length, frame) = stream.split_first_chunk().unwrap();
        assert_eq!(u32::from_be_bytes(*length) as usize, frame.len());
        assert_eq!(protobuf::read_event(frame), Ok((event_type, body)));
    }
    if let Some((message, object)) = from_protobuf(input).or_else(|| from_json(input)) {
        assert_storable(&object);
        let mut again = object.clone();
        assert_eq!(message.normalize(&mut again), Ok(Vec::new()));
        assert_eq!(again, object, "normalizing it again changes it");
        let decoded = protobuf::decode(&protobuf::encode(message, &object), message).unwrap();
        assert_eq!(decoded, with_empty_extras(object));
    }
});

/// Protobuf cannot tell a null among a user's extra values from an empty list.
fn with_empty_extras(mut object: Value) -> Value {
    for path in ["/spec/extra", "/status/user/extra", "/status/userInfo/extra"] {
        let extras = object.pointer_mut(path).and_then(Value::as_object_mut).into_iter().flatten();
        extras.filter(|(_, values)| values.is_null()).for_each(|(_, values)| *values = json!([]));
    }
    object
}

fn from_protobuf(input: &[u8]) -> Option<(&'static Message, Value)> {
    let envelope = Envelope::open(input).ok()?;
    let message = Message::of_kind(envelope.api_version, envelope.kind)?;
    Some((message, envelope.decode(message).ok()?))
}

fn from_json(input: &[u8]) -> Option<(&'static Message, Value)> {
    let mut object = json::parse(input).ok()?.value;
    let message = message_of(&object)?;
    message.normalize(&mut object).ok().map(|_| (message, object))
}

mutator!(|input, rng| match (Envelope::open(input), rng.u8(..16)) {
    (Ok(_), 0) => Some(from_protobuf(input)?.1.to_string().into()),
    (Ok(envelope), _) => Some(Envelope { raw: &mutate_message(envelope.raw, rng), ..envelope }.seal()),
    (_, 0) => {
        let facts = rng.choice(ResourceFacts::builtin().collect::<Vec<_>>())?;
        Some(json!({"apiVersion": facts.api_version, "kind": facts.kind}).to_string().into())
    }
    (_, 1..4) => from_json(input).map(|(message, object)| protobuf::encode(message, &object)),
    _ => mutate::json(input, include_str!("../inputs/protobuf.words"), rng),
});

/// Mutates the bytes of some nested message, and corrects the lengths around it.
fn mutate_message(message: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (mut nested, mut rest) = (Vec::new(), message);
    while let (start, Some(tag), Some(length)) = (message.len() - rest.len(), varint(&mut rest), varint(&mut rest)) {
        if tag & 7 == 2 {
            let Some(content) = rest.split_off(..length as usize) else { break };
            nested.push((&message[..start], tag >> 3, content, rest));
        }
    }
    let Some((before, number, content, after)) = rng.choice(nested).filter(|_| rng.u8(..5) > 0) else {
        return mutate::bytes(message);
    };
    let content = mutate_message(content, rng);
    [before, &protobuf::field_header(number, content.len()), &content, after].concat()
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = 1 + bytes.iter().position(|byte| *byte < 0x80)?;
    Some(bytes.split_off(..length)?.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
