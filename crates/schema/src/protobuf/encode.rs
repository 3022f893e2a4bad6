//! Go writes fields in number order, map entries in key order, and a zero for each unset field that is no pointer.

use base64::Engine;
use serde_json::Value;

use super::wire::Writer;
use crate::{FOLDED_FIELDS, Message, Shape, normalize::BASE64, time};

pub(super) fn message(out: &mut Writer, message: &Message, object: &Value) {
    let chosen = message.is_union().then(|| message.variant_for(object).map(|field| field.number));
    for field in &message.layout().declared {
        let value = match chosen {
            None if field.inlined().is_some() => object,
            None => &object[field.name],
            Some(number) if number == Some(field.number) => object,
            // "A schema or a boolean" says true beside its schema.
            Some(_) if matches!(field.shape, Shape::Bool) => &Value::Bool(object.is_object()),
            Some(_) => &Value::Null,
        };
        if matches!(field.shape, Shape::Fields)
            && let Some(text) = object[FOLDED_FIELDS].as_str()
        {
            out.nested(field.number, |out| out.bytes(1, text.as_bytes()));
        } else if !(value.is_null() && (field.pointer || matches!(field.shape, Shape::Bytes))) {
            write(out, field.number, &field.shape, value);
        }
    }
}

fn write(out: &mut Writer, number: u64, shape: &Shape, value: &Value) {
    let text = value.as_str().unwrap_or_default();
    let items = value.as_array().into_iter().flatten();
    match shape {
        Shape::String => out.bytes(number, text.as_bytes()),
        Shape::Bool => out.integer(number, value.as_bool().unwrap_or(false).into()),
        Shape::Int32 | Shape::Int64 => out.integer(number, value.as_i64().unwrap_or(0)),
        Shape::Float64 => out.float(number, value.as_f64().unwrap_or(0.0)),
        Shape::Bytes => out.bytes(number, &BASE64.decode(text).unwrap_or_default()),
        Shape::Time | Shape::MicroTime => out.nested(number, |out| {
            if let Some(time) = time::parse(text) {
                // Protobuf counts the fraction forwards even before 1970.
                let nanos = time.as_nanosecond();
                out.integer(1, nanos.div_euclid(1_000_000_000) as i64);
                out.integer(2, nanos.rem_euclid(1_000_000_000) as i64);
            }
        }),
        Shape::Quantity => out.nested(number, |out| out.bytes(1, value.as_str().unwrap_or("0").as_bytes())),
        Shape::IntOrString => out.nested(number, |out| {
            out.integer(1, value.is_string().into());
            out.integer(2, value.as_i64().unwrap_or(0));
            out.bytes(3, text.as_bytes());
        }),
        Shape::Embedded | Shape::Fields | Shape::Json => out.nested(number, |out| {
            if !value.is_null() {
                out.bytes(1, value.to_string().as_bytes());
            }
        }),
        Shape::List(item) => items.for_each(|value| write(out, number, item, value)),
        Shape::WrappedList(item) => out.nested(number, |out| items.for_each(|value| write(out, 1, item, value))),
        Shape::Map(item) => {
            // Already sorted, unless another crate in the program turns on serde_json's `preserve_order`.
            let mut entries: Vec<_> = value.as_object().into_iter().flatten().collect();
            entries.sort_by_key(|(key, _)| *key);
            for (key, value) in entries {
                out.nested(number, |out| {
                    out.bytes(1, key.as_bytes());
                    write(out, 2, item, value);
                });
            }
        }
        Shape::Message(inner) => out.nested(number, |out| message(out, inner, value)),
    }
}
