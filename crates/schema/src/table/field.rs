use serde_json::Value;

use super::{Message, Row, Shape};

/// A field of a [`Message`].
#[derive(Clone, Debug)]
pub struct Field {
    pub(crate) name: &'static str,
    pub(crate) number: u64,
    pub(crate) shape: Shape,
    pub(crate) pointer: bool,
    pub(crate) omit_empty: bool,
    pub(crate) omit_zero: bool,
    inline: bool,
    // Every write asks for these, so they are not looked up in the row.
    list_type: Option<&'static str>,
    list_keys: Option<&'static str>,
    map_type: Option<&'static str>,
    row: Row,
}

impl Field {
    pub(super) fn new(row: Row) -> Self {
        Self {
            name: row.word(0),
            number: row.word(1).parse().expect("the table gives every field a number"),
            shape: Shape::parse(row.word(2)),
            pointer: row.flag("pointer"),
            omit_empty: row.flag("omitempty"),
            omit_zero: row.flag("omitzero"),
            inline: row.flag("inline"),
            list_type: row.value("list"),
            list_keys: row.value("keys"),
            map_type: row.value("map"),
            row,
        }
    }

    /// The name in JSON.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The type of the value.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Whether OpenAPI lists the field as required.
    pub fn is_required(&self) -> bool {
        self.row.flag("required")
    }

    /// How a strategic merge patch treats the field: `merge`, `replace`, `retainKeys`, or several with commas.
    pub fn patch_strategy(&self) -> Option<&'static str> {
        self.row.value("patch")
    }

    /// The field by which a strategic merge patch pairs the items of this list.
    pub fn patch_merge_key(&self) -> Option<&'static str> {
        self.row.value("key")
    }

    /// OpenAPI's `x-kubernetes-list-type`.
    pub fn list_type(&self) -> Option<&'static str> {
        self.list_type
    }

    /// OpenAPI's `x-kubernetes-list-map-keys`.
    pub fn list_keys(&self) -> impl Iterator<Item = &'static str> {
        self.list_keys.into_iter().flat_map(|keys| keys.split(','))
    }

    /// OpenAPI's `x-kubernetes-map-type`.
    pub fn map_type(&self) -> Option<&'static str> {
        self.map_type
    }

    /// The default that OpenAPI publishes, as JSON.
    pub fn default_json(&self) -> Option<&'static str> {
        self.row.value("default")
    }

    /// The values that OpenAPI allows for the field or its items, as a JSON list.
    pub fn enum_json(&self) -> Option<&'static str> {
        self.row.value("enum")
    }

    pub(crate) fn inlined(&self) -> Option<&'static Message> {
        self.shape.message().filter(|_| self.inline)
    }

    /// OpenAPI also publishes Go's zero values as defaults.
    pub(super) fn effective_default(&self) -> Option<Value> {
        let json =
            self.default_json().filter(|json| self.pointer || !matches!(*json, "{}" | "\"\"" | "0" | "false"))?;
        serde_json::from_str(json).ok()
    }

    /// Go's `omitempty` never omits a struct.
    pub(super) fn is_always_written(&self) -> bool {
        !self.omit_zero && (!self.omit_empty || (!self.pointer && self.shape.is_struct()))
    }
}
