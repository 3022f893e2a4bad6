//! The type that a structural schema gives its values.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value as Json;

use super::types::{Kind, Listing, Simple, Type};

/// What bounds a value that its schema does not: the size of a request.
const MAX_BYTES: u64 = 3 << 20;

fn strings(list: &Json) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Json::as_str)
}

impl Type {
    /// `None` for a schema that states no type, whose values rules cannot see. A resource also has its `apiVersion`,
    /// `kind`, `metadata.name` and `metadata.generateName`.
    pub fn of_schema(schema: &Json, is_resource: bool) -> Option<Self> {
        if schema["x-kubernetes-int-or-string"] == true {
            return Some(Self::DYN.sized(max_length(schema)));
        }
        let inner = |schema: &Json| Self::of_schema(schema, schema["x-kubernetes-embedded-resource"] == true);
        let bound = |limit: &str, bytes_each: u64| schema[limit].as_u64().unwrap_or((MAX_BYTES - 2) / bytes_each);
        Some(match schema["type"].as_str()? {
            "boolean" => Self::BOOL.at_least(4),
            "integer" => Self::simple(Simple::Int),
            "number" => Self::simple(Simple::Double),
            "string" => match schema["format"].as_str() {
                Some("byte") => Self::simple(Simple::Bytes).sized(bound("maxLength", 1)).at_least(2),
                Some("duration") => Self::simple(Simple::Duration).at_least(3),
                Some("date") => Self::simple(Simple::Timestamp).at_least(12),
                Some("date-time") => Self::simple(Simple::Timestamp).at_least(21),
                _ => Self::STRING.sized(max_length(schema)).at_least(2),
            },
            "array" => {
                let items = inner(&schema["items"])?;
                let size = bound("maxItems", items.least_bytes + 1);
                Self::list(items, listing(schema)).sized(size).at_least(2)
            }
            "object" if schema["additionalProperties"].is_object() => {
                let values = inner(&schema["additionalProperties"])?;
                let size = bound("maxProperties", values.least_bytes + 6);
                Self::map(Self::STRING, values).sized(size).at_least(2)
            }
            "object" => {
                let properties = schema["properties"].as_object().into_iter().flatten();
                let mut fields: BTreeMap<_, _> =
                    properties.filter_map(|(name, property)| Some((name.clone(), inner(property)?))).collect();
                if is_resource {
                    add_identity(&mut fields);
                }
                let needed =
                    strings(&schema["required"]).filter(|name| schema["properties"][name]["default"].is_null());
                let bytes = needed.filter_map(|name| Some(name.len() as u64 + fields.get(name)?.least_bytes + 4));
                let bytes = bytes.fold(2, |sum, bytes| MAX_BYTES.min(sum + bytes));
                Self::new(Kind::Object(Arc::new(fields)), 0).at_least(bytes)
            }
            _ => return None,
        })
    }

    /// How many values of a schema's type fit in one request.
    pub fn most_occurrences(&self) -> u64 {
        MAX_BYTES / (self.least_bytes + 1)
    }

    fn at_least(mut self, bytes: u64) -> Self {
        self.least_bytes = bytes;
        self
    }
}

/// In bytes, of which a character takes up to four.
fn max_length(schema: &Json) -> u64 {
    let longest_choice = || strings(&schema["enum"]).map(|choice| choice.len() as u64).max();
    schema["maxLength"].as_u64().map(|length| length.saturating_mul(4)).or_else(longest_choice).unwrap_or(MAX_BYTES - 2)
}

fn listing(schema: &Json) -> Listing {
    match schema["x-kubernetes-list-type"].as_str() {
        Some("set") => Listing::Set,
        Some("map") => Listing::Keyed(strings(&schema["x-kubernetes-list-map-keys"]).map(String::from).collect()),
        _ => Listing::Atomic,
    }
}

fn add_identity(fields: &mut BTreeMap<String, Type>) {
    let (own, names) = (["apiVersion", "kind"], ["name", "generateName"]);
    let has_names = |metadata: &Type| names.iter().all(|name| metadata.field(name).is_some());
    if own.iter().all(|name| fields.contains_key(*name)) && fields.get("metadata").is_some_and(has_names) {
        return;
    }
    let text = |name: &str| (name.to_owned(), Type::STRING.sized(MAX_BYTES - 2).at_least(2));
    fields.extend(own.map(text));
    fields.insert("metadata".into(), Type::new(Kind::Object(Arc::new(names.map(text).into())), 0).at_least(2));
}
