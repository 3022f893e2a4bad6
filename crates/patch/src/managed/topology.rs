//! Which values have parts with owners of their own, and how those parts are named.

use std::borrow::Cow;

use coracle_schema::{Field, Message, Shape};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::{go, set::FieldSet};

/// The type of a value, as far as merging and ownership need it. It reads its source as it goes, and builds nothing.
#[derive(Clone, Copy, Debug)]
pub struct Topology<'a>(Node<'a>);

#[derive(Clone, Copy, Debug)]
enum Node<'a> {
    Struct {
        message: &'static Message,
        atomic: bool,
    },
    /// Anything else in the table, with the field that holds it.
    Shaped(&'static Shape, Option<&'static Field>),
    /// `open` holds under any level that preserves unknown fields.
    Schema {
        schema: &'a Value,
        open: bool,
        is_resource: bool,
    },
    Deduced,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Text,
    Number,
    Boolean,
    AnyScalar,
    Map { atomic: bool },
    List { atomic: bool },
}

/// What a value is made of. An atomic or an empty list or map is one whole.
pub(super) enum Parts<'v> {
    Whole,
    Fields(&'v Map<String, Value>),
    Items(&'v [Value]),
}

impl<'v> Parts<'v> {
    pub(super) fn fields(&self) -> Option<&'v Map<String, Value>> {
        if let Self::Fields(fields) = self { Some(fields) } else { None }
    }

    pub(super) fn items(&self) -> &'v [Value] {
        if let Self::Items(items) = self { items } else { &[] }
    }
}

/// The fields that identify a list's items. A set has none.
pub(super) struct Keys<'a> {
    /// Sorted.
    names: Vec<&'a str>,
    item: Topology<'a>,
}

impl<'a> Topology<'a> {
    /// Without a schema, maps are merged by key and lists are atomic.
    pub const DEDUCED: Self = Self(Node::Deduced);

    /// That of a built-in type.
    pub fn of_message(message: &'static Message) -> Self {
        Self::of_struct(message, None)
    }

    /// That of a custom resource with this `openAPIV3Schema`.
    pub fn of_schema(schema: &'a Value) -> Self {
        Self(Node::Schema { schema, open: preserves_unknown(schema), is_resource: true })
    }

    fn of_struct(message: &'static Message, field: Option<&'static Field>) -> Self {
        if message.is_union() {
            return Self::DEDUCED;
        }
        let atomic = field.and_then(Field::map_type).or_else(|| message.map_type()) == Some("atomic");
        Self(Node::Struct { message, atomic })
    }

    fn of_shape(shape: &'static Shape, field: Option<&'static Field>) -> Self {
        shape.message().map_or(Self(Node::Shaped(shape, field)), |message| Self::of_struct(message, field))
    }

    fn nested(schema: &'a Value, open: bool) -> Self {
        let is_resource = schema["x-kubernetes-embedded-resource"] == true;
        Self(Node::Schema { schema, open: open || preserves_unknown(schema), is_resource })
    }

    /// `value` decides only where the type leaves it open.
    pub(super) fn form(self, value: &Value) -> Form {
        let deduce = |map, list| match value {
            Value::Object(_) | Value::Null => map,
            Value::Array(_) => list,
            _ => Form::AnyScalar,
        };
        match self.0 {
            Node::Struct { atomic, .. } => Form::Map { atomic },
            Node::Shaped(shape, field) => match shape {
                Shape::String | Shape::Bytes => Form::Text,
                Shape::Int32 | Shape::Int64 | Shape::Float64 => Form::Number,
                Shape::Bool => Form::Boolean,
                Shape::Time | Shape::MicroTime | Shape::Quantity => Form::AnyScalar,
                Shape::Map(_) => Form::Map { atomic: field.and_then(Field::map_type) == Some("atomic") },
                Shape::List(_) | Shape::WrappedList(_) => Form::List { atomic: !field.is_some_and(is_merged) },
                _ => deduce(Form::Map { atomic: true }, Form::List { atomic: true }),
            },
            Node::Schema { schema, .. } => {
                let map = || Form::Map { atomic: schema["x-kubernetes-map-type"] == "atomic" };
                let list =
                    || Form::List { atomic: !matches!(schema["x-kubernetes-list-type"].as_str(), Some("map" | "set")) };
                match schema["type"].as_str().unwrap_or_default() {
                    "object" => map(),
                    "array" => list(),
                    "string" if matches!(schema["format"].as_str(), None | Some("byte")) => Form::Text,
                    "string" => Form::AnyScalar,
                    "integer" | "number" => Form::Number,
                    "boolean" => Form::Boolean,
                    _ => deduce(map(), list()),
                }
            }
            Node::Deduced => deduce(Form::Map { atomic: false }, Form::List { atomic: true }),
        }
    }

    pub(super) fn is_granular(self, value: &Value) -> bool {
        matches!(self.form(value), Form::Map { atomic: false } | Form::List { atomic: false })
    }

    pub(super) fn parts(self, value: &Value) -> Parts<'_> {
        match value {
            Value::Object(fields) if !fields.is_empty() && self.form(value) == (Form::Map { atomic: false }) => {
                Parts::Fields(fields)
            }
            Value::Array(items) if !items.is_empty() && self.form(value) == (Form::List { atomic: false }) => {
                Parts::Items(items)
            }
            _ => Parts::Whole,
        }
    }

    /// The type of a field that this type names.
    pub(super) fn declared(self, name: &str) -> Option<Self> {
        let text = Self(Node::Shaped(&Shape::String, None));
        match (self.0, name) {
            (Node::Struct { message, .. }, "apiVersion" | "kind") if message.is_typed() => Some(text),
            (Node::Struct { message, .. }, _) => {
                message.field(name).map(|field| Self::of_shape(field.shape(), Some(field)))
            }
            (Node::Schema { is_resource: true, .. }, "apiVersion" | "kind") => Some(text),
            (Node::Schema { is_resource: true, .. }, "metadata") => Some(Self::of_message(Message::object_meta())),
            (Node::Schema { schema, open, .. }, _) => {
                schema["properties"].get(name).map(|field| Self::nested(field, open))
            }
            _ => None,
        }
    }

    /// The type of the fields that it does not name, if it allows any.
    pub(super) fn undeclared(self) -> Option<Self> {
        match self.0 {
            Node::Struct { message, .. } => message.fields().is_empty().then_some(Self::DEDUCED),
            Node::Shaped(Shape::Map(value), _) => Some(Self::of_shape(value, None)),
            Node::Schema { schema, open, is_resource } => match &schema["additionalProperties"] {
                Value::Null => {
                    let names_none = !is_resource && schema["properties"].as_object().is_none_or(Map::is_empty);
                    (open || names_none).then_some(Self::DEDUCED)
                }
                Value::Bool(allowed) => allowed.then_some(Self::DEDUCED),
                value => Some(Self::nested(value, open)),
            },
            _ => Some(Self::DEDUCED),
        }
    }

    pub(super) fn field(self, name: &str) -> Self {
        self.declared(name).or_else(|| self.undeclared()).unwrap_or(Self::DEDUCED)
    }

    pub(super) fn item(self) -> Self {
        match self.0 {
            Node::Shaped(Shape::List(item) | Shape::WrappedList(item), _) => Self::of_shape(item, None),
            Node::Schema { schema, open, .. } => Self::nested(&schema["items"], open),
            _ => Self::DEDUCED,
        }
    }

    pub(super) fn keys(self) -> Keys<'a> {
        let mut names: Vec<_> = match self.0 {
            Node::Shaped(_, Some(field)) => {
                let fallback = field.list_type().is_none().then(|| field.patch_merge_key()).flatten();
                field.list_keys().chain(fallback).collect()
            }
            Node::Schema { schema, .. } => schema["x-kubernetes-list-map-keys"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .collect(),
            _ => Vec::new(),
        };
        names.sort_unstable();
        Keys { names, item: self.item() }
    }

    /// What a field of this type is when unset.
    fn default_of(self, name: &str) -> Option<Value> {
        match self.0 {
            Node::Struct { message, .. } => serde_json::from_str(message.field(name)?.default_json()?).ok(),
            Node::Schema { schema, .. } => schema["properties"][name].get("default").cloned(),
            _ => None,
        }
    }

    /// Adds each named field that has something in the set, so that a struct goes with the last of its contents.
    pub(super) fn with_named_fields(self, mut set: FieldSet) -> FieldSet {
        self.walk(&mut set, &|_, child, is_declared| child.member |= is_declared);
        set
    }

    /// Whoever owned a part of what a new schema makes atomic now owns all of it.
    pub(super) fn reconcile(self, set: &mut FieldSet) {
        self.walk(set, &|topology, child, _| {
            if matches!(topology.form(&Value::Null), Form::Map { atomic: true } | Form::List { atomic: true }) {
                *child = FieldSet::leaf();
            }
        });
    }

    /// Visits each place that has others under it, with its type and whether it is a declared field.
    fn walk(self, set: &mut FieldSet, visit: &impl Fn(Self, &mut FieldSet, bool)) {
        set.children.edit(|step, child| {
            if child.children.is_empty() {
                return;
            }
            let name = step.strip_prefix("f:");
            let declared = name.and_then(|name| self.declared(name));
            let topology = declared.unwrap_or_else(|| name.map_or_else(|| self.item(), |name| self.field(name)));
            visit(topology, child, declared.is_some());
            topology.walk(child, visit);
        });
    }
}

impl Keys<'_> {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().copied()
    }

    /// The step from the list to this item.
    pub(super) fn step(&self, item: &Value) -> String {
        if self.names.is_empty() {
            return ["v:", &go::json(item)].concat();
        }
        ["k:", &go::json(&Identity(self, item))].concat()
    }
}

/// An item's keys, as an object.
struct Identity<'a>(&'a Keys<'a>, &'a Value);

impl Serialize for Identity<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(keys, item) = self;
        let value = |name| item.get(name).map(Cow::Borrowed).or_else(|| keys.item.default_of(name).map(Cow::Owned));
        serializer.collect_map(keys.names().filter_map(|name| Some((name, value(name)?))))
    }
}

fn preserves_unknown(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
}

/// A list without a type follows its strategic merge.
fn is_merged(list: &Field) -> bool {
    match list.list_type() {
        Some(list_type) => list_type != "atomic",
        None => list.patch_strategy().is_some_and(|strategy| strategy.starts_with("merge")),
    }
}
