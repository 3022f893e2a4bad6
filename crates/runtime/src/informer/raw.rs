//! An object as the server sent it, with the little that a cache must know of it.

use std::{borrow::Cow, fmt, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, DeserializeSeed, Error, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::Key;

/// Read in one pass over the text, which is most of what a compact cache costs.
pub(super) struct Raw {
    pub(super) key: Key,
    pub(super) uid: Box<str>,
    pub(super) version: Box<str>,
    json: String,
    /// The `managedFields` member, with one of its commas.
    managed_fields: Option<Range<usize>>,
}

impl Raw {
    /// Cutting the text is far cheaper than decoding fields that are about to be dropped.
    pub(super) fn json(&self, with_managed_fields: bool) -> Cow<'_, str> {
        match self.managed_fields.as_ref().filter(|_| !with_managed_fields) {
            Some(cut) => [&self.json[..cut.start], &self.json[cut.end..]].concat().into(),
            None => self.json.as_str().into(),
        }
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(object: D) -> Result<Self, D::Error> {
        let mut found = Found::default();
        Members { found: &mut found, of_metadata: false }.deserialize(object)?;
        let Found { pieces, has_metadata, namespace, name, uid, version, managed_fields } = found;
        if !has_metadata {
            return Err(Error::missing_field("metadata"));
        }
        let offset = |piece: usize| pieces[..piece].iter().map(|text| text.len()).sum();
        let managed_fields = managed_fields.map(|member| match (pieces[member.start - 1], pieces[member.end]) {
            (",", _) => offset(member.start - 1)..offset(member.end),
            (_, ",") => offset(member.start)..offset(member.end + 1),
            _ => offset(member.start)..offset(member.end),
        });
        Ok(Self { key: Key::new(&namespace, &name), uid, version, json: pieces.concat(), managed_fields })
    }
}

#[derive(Default)]
struct Found<'de> {
    /// The object's text: punctuation, names, and values as they were sent.
    pieces: Vec<&'de str>,
    has_metadata: bool,
    namespace: Box<str>,
    name: Box<str>,
    uid: Box<str>,
    version: Box<str>,
    /// Which pieces make up the member.
    managed_fields: Option<Range<usize>>,
}

/// Reads the object, or its metadata.
struct Members<'de, 'a> {
    found: &'a mut Found<'de>,
    of_metadata: bool,
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Member {
    Metadata,
    Namespace,
    Name,
    Uid,
    ResourceVersion,
    ManagedFields,
    #[serde(other)]
    Other,
}

impl<'de> DeserializeSeed<'de> for Members<'de, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, object: D) -> Result<(), D::Error> {
        object.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Members<'de, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let Self { found, of_metadata } = self;
        found.pieces.push("{");
        let mut separator = None;
        while let Some(name) = members.next_key::<&RawValue>()? {
            found.pieces.extend(separator.replace(","));
            let (member, start) = (parse(name)?, found.pieces.len());
            found.pieces.extend([name.get(), ":"]);
            if matches!(member, Member::Metadata) && !of_metadata {
                found.has_metadata = true;
                members.next_value_seed(Members { found, of_metadata: true })?;
                continue;
            }
            let value: &RawValue = members.next_value()?;
            found.pieces.push(value.get());
            match member {
                _ if !of_metadata => {}
                Member::Namespace => found.namespace = parse(value)?,
                Member::Name => found.name = parse(value)?,
                Member::Uid => found.uid = parse(value)?,
                Member::ResourceVersion => found.version = parse(value)?,
                Member::ManagedFields => found.managed_fields = Some(start..found.pieces.len()),
                Member::Metadata | Member::Other => {}
            }
        }
        found.pieces.push("}");
        Ok(())
    }
}

fn parse<T: DeserializeOwned, E: Error>(json: &RawValue) -> Result<T, E> {
    serde_json::from_str(json.get()).map_err(E::custom)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn metadata_is_found_wherever_it_stands_and_must_be_there() {
        let read = |text: &str| serde_json::from_str::<Raw>(text).map(|raw| raw.uid);
        assert_eq!(&*read(r#"{"data":{"metadata":{"uid":"inner"}},"metadata":{"uid":"u"}}"#).unwrap(), "u");
        for text in [r#"{"data":{"metadata":{}}}"#, r#"{"metadata":{"uid":1},"spec":{}}"#, "[]"] {
            assert!(read(text).is_err(), "{text}");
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
            let raw: Raw = serde_json::from_str(&text).unwrap();
            let cut: Value = serde_json::from_str(&raw.json(false)).unwrap();
            assert_eq!(cut, json!({"metadata": expected, "managedFields": 1}));
            assert_eq!(raw.json(true), text.replace(' ', ""));
        }
    }
}
