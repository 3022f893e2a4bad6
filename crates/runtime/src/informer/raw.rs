//! An object as the server sent it, with the little that a cache must know of it.

use std::{borrow::Cow, fmt, ops::Range};

use coracle_client::{Error, Result};
use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::Key;

pub(super) struct Raw {
    pub(super) key: Key,
    pub(super) uid: Box<str>,
    pub(super) version: Box<str>,
    json: Box<RawValue>,
    /// The `managedFields` member, with one of its commas.
    managed_fields: Option<Range<usize>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    uid: Box<str>,
    resource_version: Box<str>,
    #[serde(borrow)]
    managed_fields: Option<&'a RawValue>,
}

impl<'a> Metadata<'a> {
    /// Reads no further than it must, since the text is known to be JSON.
    fn of(object: &'a str) -> serde_json::Result<Self> {
        let mut found = None;
        let outcome = serde_json::Deserializer::from_str(object).deserialize_map(UpToMetadata(&mut found));
        // Stopping early is an error to serde_json.
        found.ok_or_else(|| outcome.err().unwrap_or_else(|| de::Error::missing_field("metadata")))
    }
}

struct UpToMetadata<'a, 'found>(&'found mut Option<Metadata<'a>>);

impl<'a> Visitor<'a> for UpToMetadata<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(name) = members.next_key::<String>()? {
            if name == "metadata" {
                *self.0 = Some(members.next_value()?);
                break;
            }
            members.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

impl Raw {
    pub(super) fn new(json: Box<RawValue>) -> Result<Self> {
        let text = json.get();
        let metadata = Metadata::of(text).map_err(|cause| Error::decode("an object's metadata", cause))?;
        let managed_fields = metadata.managed_fields.and_then(|value| {
            let start = value.get().as_ptr().addr() - text.as_ptr().addr();
            member(text, start..start + value.get().len())
        });
        let key = Key::new(&metadata.namespace, &metadata.name);
        Ok(Self { key, uid: metadata.uid, version: metadata.resource_version, managed_fields, json })
    }

    /// Cutting the text is far cheaper than decoding fields that are about to be dropped.
    pub(super) fn json(&self, with_managed_fields: bool) -> Cow<'_, str> {
        let text = self.json.get();
        match self.managed_fields.as_ref().filter(|_| !with_managed_fields) {
            Some(cut) => [&text[..cut.start], &text[cut.end..]].concat().into(),
            None => text.into(),
        }
    }
}

fn member(text: &str, value: Range<usize>) -> Option<Range<usize>> {
    let before = text[..value.start].trim_end().strip_suffix(':')?.trim_end().strip_suffix(r#""managedFields""#)?;
    let after = text[value.end..].trim_start();
    Some(match before.trim_end().strip_suffix(',') {
        Some(before) => before.len()..value.end,
        None => before.len()..text.len() - after.strip_prefix(',').unwrap_or(after).len(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn metadata_is_found_wherever_it_stands_and_must_be_there() {
        let read = |text: &str| Raw::new(RawValue::from_string(text.into()).unwrap()).map(|raw| raw.uid);
        assert_eq!(&*read(r#"{"data":{"metadata":{"uid":"inner"}},"metadata":{"uid":"u"}}"#).unwrap(), "u");
        for text in [r#"{"data":{"metadata":{}}}"#, r#"{"metadata":{"uid":1},"spec":{}}"#, "[]"] {
            assert!(matches!(read(text), Err(Error::Decode { .. })), "{text}");
        }
    }

    #[test]
    fn managed_fields_are_cut_wherever_they_stand() {
        let cases = [
            (r#""managedFields":[{"a":1}],"name":"n""#, json!({"name": "n"})),
            (r#""name":"n" , "managedFields" : [] "#, json!({"name": "n"})),
            (r#""name":"n","managedFields":[],"uid":"u""#, json!({"name": "n", "uid": "u"})),
            (r#" "managedFields":[] "#, json!({})),
            (r#""labels":{"managedFields":"x"}"#, json!({"labels": {"managedFields": "x"}})),
        ];
        for (metadata, expected) in cases {
            let text = format!(r#"{{"metadata":{{{metadata}}},"managedFields":1}}"#);
            let raw = Raw::new(RawValue::from_string(text.clone()).unwrap()).unwrap();
            let cut: Value = serde_json::from_str(&raw.json(false)).unwrap();
            assert_eq!(cut, json!({"metadata": expected, "managedFields": 1}));
            assert_eq!(raw.json(true), text);
        }
    }
}
