//! The record is over half of a typical object, and almost nothing looks inside it. So during a write each entry's
//! `fieldsV1` is *folded*: kept as its JSON text, under [`FOLDED_FIELDS`].
//!
//! Either form may be stored or tracked. Whatever shows an object to the outside, or normalizes it, unfolds it first.
//! No client can send the folded form, because normalizing drops that key as unknown.

use std::{borrow::Cow, fmt};

use coracle_schema::FOLDED_FIELDS;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, value::RawValue};

use super::FIELD;
use crate::object::Json;

const TREE: &str = "fieldsV1";

/// Reads a stored object, with its record folded.
pub(crate) fn parse(json: &[u8]) -> Value {
    let folded = str::from_utf8(json)
        .ok()
        .and_then(|json| Level::Object.deserialize(&mut serde_json::Deserializer::from_str(json)).ok());
    folded.unwrap_or_else(|| serde_json::from_slice(json).unwrap_or_default())
}

pub(crate) fn unfold(object: &mut Value) {
    for entry in object.get_mut("metadata").into_iter().flat_map(|metadata| metadata.items_mut(FIELD)) {
        if let Value::String(text) = entry.unset(FOLDED_FIELDS) {
            entry.set(TREE, serde_json::from_str::<Value>(&text).unwrap_or_default());
        }
    }
}

pub(crate) fn unfolded(object: &Value) -> Value {
    let mut object = object.clone();
    unfold(&mut object);
    object
}

/// Writes the JSON of a record, which is the same in either form.
pub(crate) fn write(out: &mut Vec<u8>, entries: &[Value]) {
    out.push(b'[');
    for (index, entry) in entries.iter().enumerate() {
        out.extend_from_slice(if index == 0 { b"{" } else { b",{" });
        for (index, (key, value)) in entry.entries().enumerate() {
            out.extend((index > 0).then_some(b','));
            let text = value.as_str().filter(|_| key == FOLDED_FIELDS);
            // Writing to memory cannot fail.
            let _ = serde_json::to_writer(&mut *out, if text.is_some() { TREE } else { key });
            out.push(b':');
            match text {
                Some(text) => out.extend_from_slice(text.as_bytes()),
                None => drop(serde_json::to_writer(&mut *out, value)),
            }
        }
        out.push(b'}');
    }
    out.push(b']');
}

/// Whether two entries, each in either form, differ in nothing but their time.
pub(super) fn same_but_time(one: &Value, other: &Value) -> bool {
    fn fields(entry: &Value) -> Cow<'_, str> {
        entry[FOLDED_FIELDS].as_str().map_or_else(|| entry[TREE].to_string().into(), Cow::from)
    }
    fn rest(entry: &Value) -> impl Iterator<Item = (&String, &Value)> {
        entry.entries().filter(|(key, _)| !["time", TREE, FOLDED_FIELDS].contains(&key.as_str()))
    }
    rest(one).count() == rest(other).count()
        && rest(one).all(|(key, value)| other[key] == *value)
        && fields(one) == fields(other)
}

/// The steps from an object down to an entry of its record.
#[derive(Clone, Copy)]
enum Level {
    Object,
    Metadata,
    Record,
    Entry,
}

impl<'de> DeserializeSeed<'de> for Level {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        if matches!(self, Self::Record) { reader.deserialize_seq(self) } else { reader.deserialize_map(self) }
    }
}

impl<'de> Visitor<'de> for Level {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a part of a stored object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| entries.next_element_seed(Self::Entry).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = members.next_key::<String>()? {
            match (self, key.as_str()) {
                (Self::Object, "metadata") => object.insert(key, members.next_value_seed(Self::Metadata)?),
                (Self::Metadata, FIELD) => object.insert(key, members.next_value_seed(Self::Record)?),
                (Self::Entry, TREE) => {
                    object.insert(FOLDED_FIELDS.into(), members.next_value::<&RawValue>()?.get().into())
                }
                _ => object.insert(key, members.next_value()?),
            };
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::stored::encode;

    #[test]
    fn folding_changes_nothing_that_is_stored_or_shown() {
        let entry = json!({"manager": "a\"b", "fieldsV1": {"f:data": {".": {}, "k:{\"a\":\"é\"}": {}}}, "time": "t"});
        for record in [json!([entry, {"manager": "bare"}, entry]), json!([]), json!("odd")] {
            let inner = json!({"metadata": {FIELD: [entry]}});
            let object = json!({"apiVersion": "v1", "kind": "K", "metadata": {FIELD: record}, "spec": inner});
            let stored = encode(&object);
            let folded = parse(&stored);
            assert_eq!(serde_json::from_slice::<Value>(&stored).unwrap(), object);
            assert_eq!((encode(&folded), unfolded(&folded), &folded["spec"]), (stored, object, &inner));
            assert_eq!(folded["metadata"][FIELD][0][FOLDED_FIELDS].is_string(), record[0].is_object());
        }
    }
}
