//! Finding the values in an object, and the field of the schema that each belongs to.

use std::fmt;

use coracle_schema::{Field, Message, Shape};
use serde_json::Value;

/// A field of a type, wherever that type is used. Coverage is counted in these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldId {
    message: &'static str,
    field: &'static str,
}

impl FieldId {
    pub fn new(message: &Message, field: &Field) -> Self {
        Self { message: message.name(), field: field.name() }
    }
}

impl fmt::Display for FieldId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.message.rsplit('.').next().unwrap_or_default(), self.field)
    }
}

/// The value of a field, or an item of that value.
pub struct Place {
    pub pointer: String,
    pub id: FieldId,
    pub shape: &'static Shape,
}

pub fn places(message: &'static Message, object: &Value) -> Vec<Place> {
    let mut found = Vec::new();
    add_fields(message, object, "", &mut found);
    found
}

fn add_fields(message: &'static Message, object: &Value, pointer: &str, found: &mut Vec<Place>) {
    for (name, value) in object.as_object().into_iter().flatten() {
        if let Some(field) = message.field(name).filter(|_| !value.is_null()) {
            let place = Place { pointer: below(pointer, name), id: FieldId::new(message, field), shape: field.shape() };
            add(place, value, found);
        }
    }
}

fn add(place: Place, value: &Value, found: &mut Vec<Place>) {
    if let Some(shape) = place.shape.item() {
        for (pointer, item) in children(&place.pointer, value) {
            add(Place { pointer, id: place.id, shape }, item, found);
        }
    } else if let Some(message) = struct_within(place.shape) {
        add_fields(message, value, &place.pointer, found);
    }
    found.push(place);
}

/// The struct that a value, or each of its items, shows in JSON.
pub fn struct_within(shape: &Shape) -> Option<&'static Message> {
    shape.item().map_or_else(|| shape.message().filter(|message| !message.is_union()), struct_within)
}

/// The members or items of the value at `pointer`, each with its own pointer.
pub fn children<'a>(pointer: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    match value {
        Value::Object(members) => members.iter().map(|(key, member)| (below(pointer, key), member)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(at, item)| (format!("{pointer}/{at}"), item)).collect(),
        _ => Vec::new(),
    }
}

fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

pub fn remove(object: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, last) = pointer.rsplit_once('/')?;
    match object.pointer_mut(parent)? {
        Value::Object(members) => members.remove(&last.replace("~1", "/").replace("~0", "~")),
        Value::Array(items) => last.parse().ok().filter(|index| *index < items.len()).map(|index| items.remove(index)),
        _ => None,
    }
}
