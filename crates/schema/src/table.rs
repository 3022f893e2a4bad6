//! The generated table of types. Only its headers are read at first use; a type's fields are parsed when needed.

use std::{
    fmt,
    sync::{LazyLock, OnceLock},
};

use serde_json::Value;

const TYPES: &str = include_str!("../tables/1.34/types.txt");
const KINDS: &str = include_str!("../tables/1.34/kinds.txt");

/// Sorted by name, as in the file.
static MESSAGES: LazyLock<Vec<Message>> = LazyLock::new(|| blocks(TYPES).map(Message::new).collect());

static MESSAGES_BY_KIND: LazyLock<Vec<((&str, &str), &Message)>> = LazyLock::new(|| {
    let entry = |(row, _): (Row, _)| Some(((row.word(0), row.word(1)), Message::named(row.word(2))?));
    let mut kinds: Vec<_> = blocks(KINDS).filter_map(entry).collect();
    kinds.sort_unstable_by_key(|(kind, _)| *kind);
    kinds
});

/// One line of a table: positional words, then `flag` and `name=value` words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row(&'static str);

impl Row {
    pub(crate) fn word(self, index: usize) -> &'static str {
        self.0.split(' ').nth(index).unwrap_or_default()
    }

    pub(crate) fn flag(self, name: &str) -> bool {
        self.0.split(' ').skip(1).any(|word| word == name)
    }

    pub(crate) fn value(self, name: &str) -> Option<&'static str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    pub(crate) fn list(self, name: &str) -> impl Iterator<Item = &'static str> + use<> {
        self.value(name).into_iter().flat_map(|value| value.split(','))
    }
}

/// Each unindented line of a table, with the indented lines below it.
pub(crate) fn blocks(table: &'static str) -> impl Iterator<Item = (Row, &'static str)> {
    let mut rest = table;
    std::iter::from_fn(move || {
        let (header, below) = rest.split_once('\n')?;
        let length = below.split_inclusive('\n').take_while(|line| line.starts_with(' ')).map(str::len).sum();
        let body;
        (body, rest) = below.split_at(length);
        Some((Row(header.trim_end()), body))
    })
    .filter(|(header, _)| !header.0.starts_with('#'))
}

pub(crate) fn rows(body: &'static str) -> impl Iterator<Item = Row> {
    body.lines().map(|line| Row(line.trim_start()))
}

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
    /// The visible fields that Go writes even when they are unset.
    pub(crate) always_written: Vec<Field>,
    defaults: Vec<(&'static str, Value)>,
    pub(crate) typed: bool,
    pub(crate) union: bool,
    map_type: Option<&'static str>,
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
        let fields = self.fields();
        // The first byte settles most comparisons, without a call to `memcmp`.
        let order =
            |field: &Field| field.name.bytes().next().cmp(&name.bytes().next()).then_with(|| field.name.cmp(name));
        fields.binary_search_by(order).ok().map(|index| &fields[index])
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
            Layout { declared, visible, always_written, defaults, typed, union, map_type: self.header.value("map") }
        })
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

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
    fn new(row: Row) -> Self {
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
    fn effective_default(&self) -> Option<Value> {
        let json =
            self.default_json().filter(|json| self.pointer || !matches!(*json, "{}" | "\"\"" | "0" | "false"))?;
        serde_json::from_str(json).ok()
    }

    /// Go's `omitempty` never omits a struct.
    fn is_always_written(&self) -> bool {
        !self.omit_zero && (!self.omit_empty || (!self.pointer && self.shape.is_struct()))
    }
}

/// The type of a value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Shape {
    /// Text.
    String,
    /// True or false.
    Bool,
    /// A 32-bit integer.
    Int32,
    /// A 64-bit integer.
    Int64,
    /// A floating-point number.
    Float64,
    /// Bytes, which JSON shows in base64.
    Bytes,
    /// A time to the second.
    Time,
    /// A time to the microsecond.
    MicroTime,
    /// A [`Quantity`](crate::Quantity).
    Quantity,
    /// A 32-bit integer or text.
    IntOrString,
    /// Another object, kept as it is (`RawExtension`).
    Embedded,
    /// A set of managed fields (`FieldsV1`).
    Fields,
    /// Any JSON value.
    Json,
    /// A list.
    List(Box<Shape>),
    /// A list that protobuf wraps in a message of its own.
    WrappedList(Box<Shape>),
    /// A map with text keys.
    Map(Box<Shape>),
    /// A struct.
    Message(&'static Message),
}

impl Shape {
    fn parse(word: &'static str) -> Self {
        match (word.split_at_checked(2), word) {
            (Some(("[]", item)), _) => Self::List(Box::new(Self::parse(item))),
            (Some(("()", item)), _) => Self::WrappedList(Box::new(Self::parse(item))),
            (Some(("{}", item)), _) => Self::Map(Box::new(Self::parse(item))),
            (_, "string") => Self::String,
            (_, "bool") => Self::Bool,
            (_, "int32") => Self::Int32,
            (_, "int64") => Self::Int64,
            (_, "float64") => Self::Float64,
            (_, "bytes") => Self::Bytes,
            (_, "time") => Self::Time,
            (_, "microtime") => Self::MicroTime,
            (_, "quantity") => Self::Quantity,
            (_, "intorstring") => Self::IntOrString,
            (_, "embedded") => Self::Embedded,
            (_, "fields") => Self::Fields,
            (_, "json") => Self::Json,
            _ => Self::Message(Message::named(word).expect("the table defines every type that it mentions")),
        }
    }

    /// The struct, if this is one.
    pub fn message(&self) -> Option<&'static Message> {
        match self {
            Self::Message(message) => Some(message),
            _ => None,
        }
    }

    /// The type of the items, if this is a list or a map.
    pub fn item(&self) -> Option<&Shape> {
        match self {
            Self::List(item) | Self::WrappedList(item) | Self::Map(item) => Some(item),
            _ => None,
        }
    }

    pub(crate) fn is_struct(&self) -> bool {
        let plain = matches!(self, Self::String | Self::Bool | Self::Int32 | Self::Int64 | Self::Float64 | Self::Bytes);
        !plain && self.item().is_none()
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
