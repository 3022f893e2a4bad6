//! The generated table of types. Only its headers are read at first use; a type's fields are parsed when needed.

mod field;
mod rows;
mod shape;

use std::{
    fmt,
    sync::{LazyLock, OnceLock},
};

pub use field::Field;
pub(crate) use rows::{Row, blocks, rows};
use serde_json::Value;
pub use shape::Shape;

const TYPES: &str = include_str!("../../tables/1.34/types.txt");
const KINDS: &str = include_str!("../../tables/1.34/kinds.txt");

/// Sorted by name, as in the file.
static MESSAGES: LazyLock<Vec<Message>> = LazyLock::new(|| blocks(TYPES).map(Message::new).collect());

static MESSAGES_BY_KIND: LazyLock<Vec<((&str, &str), &Message)>> = LazyLock::new(|| {
    let entry = |(row, _): (Row, _)| Some(((row.word(0), row.word(1)), Message::named(row.word(2))?));
    let mut kinds: Vec<_> = blocks(KINDS).filter_map(entry).collect();
    kinds.sort_unstable_by_key(|(kind, _)| *kind);
    kinds
});

/// A Go struct of the Kubernetes API, which is also a protobuf message.
pub struct Message {
    name: &'static str,
    header: Row,
    body: &'static str,
    layout: OnceLock<Layout>,
}

pub(crate) struct Layout {
    /// Sorted by protobuf number. A struct that JSON inlines is one field here.
    pub(crate) declared: Vec<Field>,
    /// What JSON shows, sorted by name.
    visible: Vec<Field>,
    /// The [`initial`] of each visible field.
    initials: Vec<u16>,
    /// The visible fields that Go writes even when they are unset.
    pub(crate) always_written: Vec<Field>,
    defaults: Vec<(&'static str, Value)>,
    pub(crate) typed: bool,
    pub(crate) union: bool,
    map_type: Option<&'static str>,
}

/// A name's first byte and length, which rule out almost every other field without a visit to its text.
fn initial(name: &str) -> u16 {
    u16::from_le_bytes([name.bytes().next().unwrap_or(0), name.len() as u8])
}

impl Message {
    fn new((header, body): (Row, &'static str)) -> Self {
        Self { name: header.word(0), header, body, layout: OnceLock::new() }
    }

    /// The type of a built-in kind, such as `("apps/v1", "Deployment")`.
    pub fn of_kind(api_version: &str, kind: &str) -> Option<&'static Self> {
        let index = MESSAGES_BY_KIND.binary_search_by(|(entry, _)| entry.cmp(&(api_version, kind))).ok()?;
        Some(MESSAGES_BY_KIND[index].1)
    }

    /// The type with this OpenAPI name, such as `io.k8s.api.core.v1.PodSpec`.
    pub fn named(name: &str) -> Option<&'static Self> {
        MESSAGES.binary_search_by(|message| message.name.cmp(name)).ok().map(|index| &MESSAGES[index])
    }

    /// The type of every object's `metadata`.
    pub fn object_meta() -> &'static Self {
        Self::named("io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta").expect("every release has ObjectMeta")
    }

    /// The name that OpenAPI gives this type.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The fields that JSON shows, apart from `apiVersion` and `kind`, sorted by name.
    pub fn fields(&self) -> &[Field] {
        &self.layout().visible
    }

    /// The field with this JSON name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        let (Layout { visible, initials, .. }, wanted) = (self.layout(), initial(name));
        let mut likely = initials.iter().zip(visible).filter(|(own, _)| **own == wanted);
        likely.find(|(_, field)| field.name == name).map(|(_, field)| field)
    }

    /// The published defaults that change something: the name of each field, and its value when unset.
    pub fn defaults(&self) -> &[(&'static str, Value)] {
        &self.layout().defaults
    }

    /// Whether values carry `apiVersion` and `kind`.
    pub fn is_typed(&self) -> bool {
        self.layout().typed
    }

    /// Whether JSON shows just one of the fields, bare, such as "a schema or a boolean".
    pub fn is_union(&self) -> bool {
        self.layout().union
    }

    /// OpenAPI's `x-kubernetes-map-type`.
    pub fn map_type(&self) -> Option<&'static str> {
        self.layout().map_type
    }

    /// OpenAPI's `x-kubernetes-unions`, as JSON.
    pub fn unions_json(&self) -> Option<&'static str> {
        self.header.value("unions")
    }

    pub(crate) fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| {
            let mut declared: Vec<_> = rows(self.body).map(Field::new).collect();
            declared.sort_by_key(|field| field.number);
            let mut visible = Vec::new();
            for field in &declared {
                match field.inlined() {
                    Some(inner) => visible.extend_from_slice(inner.fields()),
                    None => visible.push(field.clone()),
                }
            }
            visible.sort_by_key(|field| field.name);
            let always_written = visible.iter().filter(|field| field.is_always_written()).cloned().collect();
            let (typed, union) = (self.header.flag("typed"), self.header.flag("union"));
            let defaults = visible.iter().filter_map(|field| Some((field.name, field.effective_default()?))).collect();
            let initials = visible.iter().map(|field| initial(field.name)).collect();
            Layout {
                declared,
                visible,
                initials,
                always_written,
                defaults,
                typed,
                union,
                map_type: self.header.value("map"),
            }
        })
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_parses_and_can_be_found() {
        assert!(MESSAGES.len() > 500);
        for message in MESSAGES.iter() {
            assert_eq!(Message::named(message.name).map(Message::name), Some(message.name));
            let numbers: Vec<_> = message.layout().declared.iter().map(|field| field.number).collect();
            assert!(numbers.is_sorted_by(|a, b| a < b), "{message:?} repeats a field number");
        }
        assert_eq!(MESSAGES_BY_KIND.len(), blocks(KINDS).count());
    }
}
