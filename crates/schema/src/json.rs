//! Reading JSON as the API server does: the last of two equal keys wins, and is reported.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, map::Entry};

use crate::{DecodeError, MAX_DEPTH, Path, normalize::MAX_REPORTED_FIELDS};

/// A parsed JSON or YAML document.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Document {
    /// Its content.
    pub value: Value,
    /// The paths of keys that were given more than once (the first hundred).
    pub duplicates: Vec<String>,
}

/// Reads one JSON document. As in Go, what is not Unicode in a string becomes U+FFFD.
pub fn parse(bytes: &[u8]) -> Result<Document, DecodeError> {
    parse_unicode(bytes).or_else(|error| match as_unicode(bytes) {
        repaired if repaired == bytes => Err(error),
        repaired => parse_unicode(&repaired),
    })
}

/// Replaces bytes that are not UTF-8, and escapes that are half of a surrogate pair.
fn as_unicode(bytes: &[u8]) -> Vec<u8> {
    const ESCAPE: usize = br"\u0000".len();
    let mut text = String::from_utf8_lossy(bytes).into_owned().into_bytes();
    let unit = |text: &[u8], at: usize| {
        let digits = text.get(at..at + ESCAPE)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while at < text.len() {
        at += match unit(&text, at) {
            Some(0xD800..=0xDBFF) if matches!(unit(&text, at + ESCAPE), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE,
            Some(0xD800..=0xDFFF) => {
                text[at..at + ESCAPE].copy_from_slice(br"\ufffd");
                ESCAPE
            }
            _ if text[at] == b'\\' => 2,
            _ => 1,
        };
    }
    text
}

fn parse_unicode(bytes: &[u8]) -> Result<Document, DecodeError> {
    // Checking the whole at once is cheaper than string by string.
    let text = str::from_utf8(bytes).map_err(|error| DecodeError::new(error.to_string()))?;
    let mut reader = serde_json::Deserializer::from_str(text);
    let document = Document::read(&mut reader, Dialect::Json).and_then(|document| reader.end().map(|()| document));
    document.map_err(|error| DecodeError::new(error.to_string()))
}

/// How many levels of objects and lists `value` has.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Go writes a whole float without a fraction, so that it is read back as an integer.
pub(crate) fn number(float: f64) -> Value {
    if float.fract() == 0.0 && float.abs() < i64::MAX as f64 { (float as i64).into() } else { float.into() }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Json,
    Yaml,
}

impl Document {
    pub(crate) fn read<'de, D: Deserializer<'de>>(reader: D, dialect: Dialect) -> Result<Self, D::Error> {
        let mut duplicates = Vec::new();
        let value = Node { path: &Path::ROOT, depth: 0, dialect, duplicates: &mut duplicates }.deserialize(reader)?;
        Ok(Self { value, duplicates })
    }
}

struct Node<'a> {
    path: &'a Path<'a>,
    depth: usize,
    dialect: Dialect,
    duplicates: &'a mut Vec<String>,
}

impl Node<'_> {
    fn child<'b>(&'b mut self, path: &'b Path<'b>) -> Node<'b> {
        Node { path, depth: self.depth + 1, dialect: self.dialect, duplicates: self.duplicates }
    }

    fn check_depth<E: Error>(&self) -> Result<(), E> {
        if self.depth < MAX_DEPTH { Ok(()) } else { Err(E::custom(DecodeError::too_deep())) }
    }

    /// YAML keys can be numbers and booleans, which become their JSON text.
    fn next_key<'de, A: MapAccess<'de>>(&mut self, entries: &mut A) -> Result<Option<String>, A::Error> {
        if self.dialect == Dialect::Json {
            return entries.next_key();
        }
        let path = self.path;
        match entries.next_key_seed(self.child(path))? {
            None => Ok(None),
            Some(Value::String(key)) => Ok(Some(key)),
            Some(key @ (Value::Bool(_) | Value::Number(_))) => Ok(Some(key.to_string())),
            Some(_) => Err(A::Error::custom("a key must be a string, a number or a boolean")),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(if self.dialect == Dialect::Yaml { number(value) } else { value.into() })
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_string<E>(self, value: String) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Value, A::Error> {
        self.check_depth()?;
        let (path, mut list) = (self.path, Vec::new());
        while let Some(item) = items.next_element_seed(self.child(&path.index(list.len())))? {
            list.push(item);
        }
        Ok(list.into())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Value, A::Error> {
        self.check_depth()?;
        let (path, mut object) = (self.path, Map::new());
        while let Some(key) = self.next_key(&mut entries)? {
            let value = entries.next_value_seed(self.child(&path.field(&key)))?;
            match object.entry(key) {
                Entry::Vacant(slot) => drop(slot.insert(value)),
                Entry::Occupied(mut slot) => {
                    if self.duplicates.len() < MAX_REPORTED_FIELDS {
                        self.duplicates.push(path.field(slot.key()).to_string());
                    }
                    slot.insert(value);
                }
            }
        }
        Ok(object.into())
    }
}
