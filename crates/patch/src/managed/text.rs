//! A set of fields as the JSON text of `fieldsV1`, read and written with no tree of values in between.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny, MapAccess, Visitor},
};

use super::set::{FieldSet, MAX_STEPS, read_step};

impl FieldSet {
    /// As [`decode`](Self::decode) would read the parsed text.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let Place(set) = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
        Ok(Self { member: false, ..set })
    }

    /// Byte for byte the JSON of [`encode`](Self::encode).
    pub(super) fn to_text(&self) -> String {
        let mut text = String::with_capacity(1024);
        self.write(&mut text, MAX_STEPS);
        text
    }

    fn write(&self, text: &mut String, steps: usize) {
        text.push('{');
        if steps > 0 && !self.children.is_empty() {
            if self.member {
                text.push_str(r#"".":{},"#);
            }
            for (step, child) in self.children.iter() {
                quote(text, step);
                text.push(':');
                child.write(text, steps - 1);
                text.push(',');
            }
            text.pop();
        }
        text.push('}');
    }
}

fn quote(text: &mut String, step: &str) {
    // Without an early exit, the compiler checks many bytes at once.
    if step.bytes().fold(true, |plain, byte| plain & (byte >= b' ') & (byte != b'"') & (byte != b'\\')) {
        text.push('"');
        text.push_str(step);
        text.push('"');
    } else {
        text.push_str(&serde_json::to_string(step).unwrap_or_default());
    }
}

struct Place(FieldSet);

impl<'de> Deserialize<'de> for Place {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_any(Self(FieldSet::default()))
    }
}

impl<'de> Visitor<'de> for Place {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a set of fields")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self(FieldSet::leaf()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let (mut member, mut children) = (false, Vec::new());
        while let Some(step) = entries.next_key::<String>()? {
            member |= step == ".";
            match if step == "." { None } else { read_step(step).map_err(A::Error::custom)? } {
                Some(step) => children.push((step, entries.next_value::<Self>()?.0)),
                None => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        Ok(Self(FieldSet { member: member || children.is_empty(), children: children.into() }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_and_values_agree() {
        let deep = (0..MAX_STEPS + 2).fold(json!({}), |inner, _| json!({"f:a": inner}));
        let cases = [
            json!({}),
            json!({".": {}, "f:a": null, "x:unknown": [1]}),
            json!({"f:\"\\\n\u{7f}é": {".": {}, "i:1": {}}, "f:b": {"x:unknown": {}}}),
            json!({"f:l": {r#"k:{"port":1, "name":"<a>"}"#: {".": {}, "f:name": {}}, r#"k:{"name":"a"}"#: {}, r#"v:"a""#: {}}}),
            deep,
        ];
        for fields in cases {
            let set = FieldSet::decode(fields.clone()).unwrap();
            assert_eq!(FieldSet::parse(&fields.to_string()).as_ref(), Ok(&set));
            assert_eq!(set.to_text(), set.encode().to_string());
        }
        for fields in
            [json!([]), json!({"f:a": 1}), json!({"a": {}}), json!({r#"k:{"a":"b"c"}"#: {}}), json!({"k:1": {}})]
        {
            assert!(FieldSet::parse(&fields.to_string()).is_err() && FieldSet::decode(fields).is_err());
        }
    }
}
