//! What one pass over an object's metadata finds.

use std::{fmt, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// Places count from just after the opening brace.
#[derive(Clone)]
pub(super) struct Outline {
    /// Where the closing brace is.
    pub(super) end: usize,
    /// The `managedFields` entry, with its comma. Empty if there is none, or if it is last; keys are sorted, so `name`
    /// follows it.
    pub(super) record: Range<usize>,
    pub(super) is_marked: bool,
}

impl Outline {
    /// `None` unless `json` starts with an object.
    pub(super) fn read(json: &[u8]) -> Option<Self> {
        let entries = json.strip_prefix(b"{")?;
        let mut values = serde_json::Deserializer::from_slice(json).into_iter();
        let Keys { record, after_record, is_marked } = values.next()?.ok()?;
        let place = |key: &str| key.as_ptr().addr() - entries.as_ptr().addr();
        let record = record.zip(after_record).map_or(0..0, |(record, next)| place(record)..place(next));
        Some(Self { end: values.byte_offset() - 2, record, is_marked })
    }
}

/// The record is found by the keys around it, because skipping a value is twice as fast as borrowing it.
#[derive(Default)]
struct Keys<'a> {
    record: Option<&'a str>,
    after_record: Option<&'a str>,
    is_marked: bool,
}

impl<'de> Deserialize<'de> for Keys<'de> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Keys<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("metadata")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<&RawValue, Option<IgnoredAny>>()? {
            match key.get() {
                r#""deletionTimestamp""# => self.is_marked = value.is_some(),
                r#""managedFields""# if self.record.is_none() => {
                    self.record = Some(key.get());
                    continue;
                }
                _ => {}
            }
            self.after_record = self.after_record.or(self.record.and(Some(key.get())));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_metadatas_own_keys_count() {
        let lookalikes = r#""labels":{"deletionTimestamp":"x","managedFields":"\"managedFields\":["}"#;
        for (entries, record, is_marked) in [
            ("", "", false),
            (lookalikes, "", false),
            (r#""deletionTimestamp":null,"managedFields":[]"#, "", false),
            (r#""managedFields":[{"name":1}],"name":"n","uid":"u""#, r#""managedFields":[{"name":1}],"#, false),
            (r#" "managedFields" : [] , "deletionTimestamp":"t" "#, r#""managedFields" : [] , "#, true),
        ] {
            let outline = Outline::read(format!("{{{entries}}},\"spec\":{{}}}}").as_bytes()).unwrap();
            assert_eq!((outline.end, &entries[outline.record], outline.is_marked), (entries.len(), record, is_marked));
        }
        assert!(["", "[]", " {}", "{", r#"{"a":}"#].iter().all(|json| Outline::read(json.as_bytes()).is_none()));
    }
}
