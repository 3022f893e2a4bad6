//! Reads a message into JSON. Normalizing the result puts back the zeros that JSON shows.

use base64::Engine;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::wire::{Payload, Reader, last, last_bytes, last_integer};
use crate::{DecodeError, MAX_DEPTH, Message, Shape, json, normalize::BASE64, time};

pub(super) fn message(message: &Message, bytes: &[u8], depth: usize) -> Result<Value, DecodeError> {
    let mut object = Map::new();
    if !message.is_union() {
        fields(message, bytes, &mut object, deeper(depth)?)?;
        return Ok(object.into());
    }
    fields(message, bytes, &mut object, depth)?;
    let richest = object.into_values().max_by_key(|value| (value.is_array(), value.is_object()));
    Ok(richest.unwrap_or_default())
}

fn deeper(depth: usize) -> Result<usize, DecodeError> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(DecodeError::too_deep()) }
}

fn fields(message: &Message, bytes: &[u8], object: &mut Map<String, Value>, depth: usize) -> Result<(), DecodeError> {
    let declared = &message.layout().declared;
    for entry in Reader(bytes) {
        let (number, payload) = entry?;
        // Fields of a newer Kubernetes are skipped, as Go skips them.
        let Ok(index) = declared.binary_search_by_key(&number, |field| field.number) else { continue };
        let field = &declared[index];
        match (&field.shape, payload) {
            (Shape::Message(inner), _) if field.inlined().is_some() => fields(inner, payload.bytes()?, object, depth)?,
            // Go writes every unset field. Most of a body is these, so they are dropped before they cost anything.
            (Shape::String, Payload::Bytes([])) | (Shape::Bool | Shape::Int32 | Shape::Int64, Payload::Varint(0))
                if !field.pointer && field.omit_empty =>
            {
                object.remove(field.name);
            }
            (Shape::List(item), _) => {
                if let Value::Array(items) = object.entry(field.name).or_insert_with(|| Value::Array(Vec::new())) {
                    push(items, item, payload, deeper(depth)?)?;
                }
            }
            (Shape::Map(item), _) => {
                let entry = payload.bytes()?;
                let key = String::from_utf8_lossy(last_bytes(entry, 1)?).into_owned();
                let value = last(entry, 2)?.map(|payload| read(item, payload, deeper(depth)?)).transpose()?;
                if let Value::Object(entries) = object.entry(field.name).or_insert_with(|| Map::new().into()) {
                    entries.insert(key, value.unwrap_or_default());
                }
            }
            (shape, _) => drop(object.insert(field.name.into(), read(shape, payload, depth)?)),
        }
    }
    Ok(())
}

fn push(items: &mut Vec<Value>, item: &Shape, payload: Payload<'_>, depth: usize) -> Result<(), DecodeError> {
    if let (Shape::Int32 | Shape::Int64, Payload::Bytes(packed)) = (item, payload) {
        let mut packed = Reader(packed);
        while !packed.0.is_empty() {
            items.push(read(item, Payload::Varint(packed.varint()?), depth)?);
        }
    } else {
        items.push(read(item, payload, depth)?);
    }
    Ok(())
}

fn read(shape: &Shape, payload: Payload<'_>, depth: usize) -> Result<Value, DecodeError> {
    let text = |bytes| Value::from(String::from_utf8_lossy(bytes));
    Ok(match shape {
        Shape::String => text(payload.bytes()?),
        Shape::Bool => (payload.integer()? != 0).into(),
        Shape::Int32 => (payload.integer()? as i32).into(),
        Shape::Int64 => payload.integer()?.into(),
        Shape::Float64 => payload.float()?.into(),
        Shape::Bytes => BASE64.encode(payload.bytes()?).into(),
        Shape::Time | Shape::MicroTime => match payload.bytes()? {
            [] => Value::Null,
            bytes => {
                let time = Timestamp::new(last_integer(bytes, 1)?, last_integer(bytes, 2)? as i32);
                let time = time.map_err(|_| DecodeError::new("proto: a time is out of range"))?;
                time::to_value(time, matches!(shape, Shape::MicroTime))
            }
        },
        Shape::Quantity => match last_bytes(payload.bytes()?, 1)? {
            [] => "0".into(),
            amount => text(amount),
        },
        Shape::IntOrString => match last_integer(payload.bytes()?, 1)? {
            0 => (last_integer(payload.bytes()?, 2)? as i32).into(),
            _ => text(last_bytes(payload.bytes()?, 3)?),
        },
        Shape::Embedded | Shape::Fields | Shape::Json => match last_bytes(payload.bytes()?, 1)? {
            [] => Value::Null,
            raw => Some(json::parse(raw)?.value)
                .filter(|value| depth + json::depth(value) <= MAX_DEPTH)
                .ok_or_else(DecodeError::too_deep)?,
        },
        Shape::List(item) | Shape::WrappedList(item) => {
            let mut items = Vec::new();
            for entry in Reader(payload.bytes()?) {
                if let (1, payload) = entry? {
                    push(&mut items, item, payload, deeper(depth)?)?;
                }
            }
            items.into()
        }
        Shape::Message(inner) => message(inner, payload.bytes()?, depth)?,
        Shape::Map(_) => return Err(DecodeError::new("proto: a map cannot be the value of a map")),
    })
}
