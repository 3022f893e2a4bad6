//! Making values that are likely to be valid, and adding them to an object.

use coracle_schema::{Field, Message, Shape};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{kinds::Kind, places::struct_within, samples::Samples};

/// Every generated time is in this year, which tells it from a server's clock.
pub const YEAR: &str = "2020";

/// How to add a field.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// In the structs that are there, along with some of its neighbours.
    Generous,
    /// In the structs that are there.
    Plain,
    /// In new structs and list items, since what is there may exclude it.
    Afresh,
}

pub struct Grower<'a> {
    pub samples: &'a Samples,
    pub rng: &'a mut Rng,
}

impl Grower<'_> {
    /// A small valid object.
    pub fn base(&mut self, kind: &Kind) -> Value {
        let mut object = self.structure(kind.message, None);
        if let Some(spec) = kind.message.field("spec").filter(|_| object.get("spec").is_none()) {
            object["spec"] = self.field(kind.message, spec);
        }
        if object.get("metadata").is_none() {
            object["metadata"] = json!({"name": self.number("item-#")});
        }
        object["apiVersion"] = kind.facts.api_version.into();
        object["kind"] = kind.facts.kind.into();
        object
    }

    /// Sets the field at the end of `route`, and makes whatever is missing on the way.
    pub fn graft(&mut self, message: &'static Message, object: &mut Value, route: &[&Field], manner: Manner) {
        let ([field, rest @ ..], Some(members)) = (route, object.as_object_mut()) else { return };
        if let Some(inner) = struct_within(field.shape()).filter(|_| !rest.is_empty()) {
            let slot = members.entry(field.name()).or_insert(Value::Null);
            let next = self.enter(field.shape(), slot, rest[0], manner);
            return self.graft(inner, next, rest, manner);
        }
        members.insert(field.name().into(), self.field(message, field));
        if manner == Manner::Generous {
            for neighbour in message.fields().iter().filter(|field| struct_within(field.shape()).is_none()) {
                if !members.contains_key(neighbour.name()) && self.rng.usize(..message.fields().len()) < 3 {
                    members.insert(neighbour.name().into(), self.field(message, neighbour));
                }
            }
        }
    }

    /// The struct in `slot` that is to get the field `next`.
    fn enter<'v>(&mut self, shape: &Shape, slot: &'v mut Value, next: &Field, manner: Manner) -> &'v mut Value {
        match shape {
            Shape::Map(item) => {
                if !slot.is_object() {
                    *slot = json!({});
                }
                self.enter(item, &mut slot["key"], next, manner)
            }
            Shape::List(item) | Shape::WrappedList(item) => {
                let mut items = if let Value::Array(items) = slot.take() { items } else { Vec::new() };
                let mut index = self.rng.usize(..items.len().max(1));
                if items.is_empty() || (manner == Manner::Afresh && items[index].get(next.name()).is_none()) {
                    index = items.len();
                    items.push(Value::Null);
                }
                *slot = items.into();
                self.enter(item, &mut slot[index], next, manner)
            }
            _ => {
                let Some(message) = shape.message() else { return slot };
                let outlined = self.samples.outlines(message).iter().any(|outline| outline.get(next.name()).is_some());
                if !slot.is_object() || (manner == Manner::Afresh && outlined && slot.get(next.name()).is_none()) {
                    *slot = self.structure(message, Some(next));
                }
                slot
            }
        }
    }

    /// One of the struct's outlines, with the field `wanted` if any has it.
    fn structure(&mut self, message: &'static Message, wanted: Option<&Field>) -> Value {
        let outlines = self.samples.outlines(message);
        let fits = |outline: &&Value| wanted.is_some_and(|field| outline.get(field.name()).is_some());
        let fitting: Vec<_> = outlines.iter().filter(fits).collect();
        let outline = self.rng.choice(fitting).or_else(|| self.rng.choice(outlines));
        self.complete(&Shape::Message(message), outline.unwrap_or(&json!({})))
    }

    /// Fills in a sample's nulls, numbers and required fields.
    fn complete(&mut self, shape: &Shape, sample: &Value) -> Value {
        match (sample, shape.item(), struct_within(shape)) {
            (Value::Null, ..) => self.any(shape, &[]),
            (Value::String(text), ..) => self.number(text).into(),
            (Value::Array(items), Some(item), _) => items.iter().map(|each| self.complete(item, each)).collect(),
            (Value::Object(members), Some(item), _) => {
                members.iter().map(|(key, each)| (self.number(key), self.complete(item, each))).collect()
            }
            (Value::Object(members), None, Some(message)) => {
                let member = |field: &Field| match members.get(field.name()) {
                    Some(Value::Null) => Some((field.name(), self.field(message, field))),
                    Some(given) => Some((field.name(), self.complete(field.shape(), given))),
                    None => field.is_required().then(|| (field.name(), self.field(message, field))),
                };
                message.fields().iter().filter_map(member).collect()
            }
            _ => sample.clone(),
        }
    }

    fn field(&mut self, message: &Message, field: &Field) -> Value {
        let allowed: Vec<Value> =
            field.enum_json().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let samples = if allowed.is_empty() { self.samples.values(message, field) } else { &allowed };
        self.any(field.shape(), samples)
    }

    /// One of the samples that have this shape, or else something made from the shape alone.
    fn any(&mut self, shape: &Shape, samples: &[Value]) -> Value {
        let fitting: Vec<_> = samples.iter().filter(|sample| fits(shape, sample)).collect();
        if let Some(sample) = self.rng.choice(fitting) {
            return self.complete(shape, sample);
        }
        let choices = match shape {
            Shape::List(item) | Shape::WrappedList(item) => {
                let mut items: Vec<_> = (0..self.rng.usize(2..5) / 2).map(|_| self.any(item, samples)).collect();
                items.dedup();
                return items.into();
            }
            Shape::Map(item) if matches!(**item, Shape::Quantity) => {
                json!([{"cpu": "500m"}, {"memory": "1024Mi"}, {"cpu": 1, "memory": "1G"}])
            }
            Shape::Map(item) => return json!({self.number("key#"): self.any(item, samples)}),
            Shape::Message(message) if !message.is_union() => return self.structure(message, None),
            Shape::String => return self.number("text-#").into(),
            Shape::Bool => json!([true, true, false]),
            Shape::Int32 | Shape::Int64 => json!([1, 2, 5, 30]),
            Shape::Float64 => json!([1, 2.5]),
            Shape::Bytes => json!(["aGVsbG8=", "AAEC/w=="]),
            Shape::Time => json!([format!("{YEAR}-02-03T04:05:06Z"), format!("{YEAR}-06-07T08:09:10.5+02:00")]),
            Shape::MicroTime => json!([format!("{YEAR}-02-03T04:05:06.000007Z")]),
            Shape::Quantity => json!(["1", "1024Mi", "0.5", 2]),
            Shape::IntOrString => json!([1, 2, "25%"]),
            Shape::Fields => json!([{"f:metadata": {"f:labels": {"f:other": {}}}}]),
            _ => json!([{"type": "string"}]),
        };
        choices.as_array().and_then(|choices| self.rng.choice(choices)).cloned().unwrap_or_default()
    }

    fn number(&mut self, text: &str) -> String {
        text.replace('#', &self.rng.u8(10..100).to_string())
    }
}

fn fits(shape: &Shape, sample: &Value) -> bool {
    match shape {
        Shape::List(item) | Shape::WrappedList(item) => {
            sample.as_array().is_some_and(|items| items.iter().all(|each| each.is_null() || fits(item, each)))
        }
        Shape::Map(_) => sample.is_object(),
        Shape::Message(message) => sample.is_object() || message.is_union(),
        Shape::String | Shape::Bytes => sample.is_string(),
        Shape::Bool => sample.is_boolean(),
        Shape::Int32 | Shape::Int64 | Shape::Float64 => sample.is_number(),
        Shape::Quantity | Shape::IntOrString => sample.is_string() || sample.is_number(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::differ::places::places;

    #[test]
    fn every_field_can_be_set_in_an_object_that_decodes() {
        let samples = Samples::load().unwrap();
        let mut grower = Grower { samples: &samples, rng: &mut Rng::with_seed(1) };
        for kind in Kind::select(&[]).unwrap() {
            for (id, routes) in &kind.routes {
                let mut object = grower.base(&kind);
                grower.graft(kind.message, &mut object, &routes[0], Manner::Generous);
                assert!(places(kind.message, &object).iter().any(|place| place.id == *id), "{id} in {object}");
                assert_eq!(kind.message.normalize(&mut object.clone()), Ok(Vec::new()), "{object}");
            }
        }
    }
}
