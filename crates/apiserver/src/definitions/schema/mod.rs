//! A structural schema, compiled for the objects that it shapes and checks.

mod coercion;
mod extensions;
pub(super) mod formats;
mod keywords;
mod pattern;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    sync::Arc,
};

pub(super) use coercion::with_plain_numbers;
pub(super) use keywords::Budget;
use pattern::Pattern;
pub(super) use pattern::Patterns;
use serde_json::Value;

use crate::{object::Json, validation::Problems};

pub(super) const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub(super) const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub(super) const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
pub(super) const LIST_TYPE: &str = "x-kubernetes-list-type";
pub(super) const MAP_TYPE: &str = "x-kubernetes-map-type";
pub(super) const PRESERVES: &str = "x-kubernetes-preserve-unknown-fields";
pub(super) const RULES: &str = "x-kubernetes-validations";

/// The fields that every resource has, whether or not its schema names them.
pub(super) const RESOURCE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
pub(super) const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
/// An integer or a string, as messages name it.
const EITHER_TYPE: &str = "integer,string";

#[derive(Default)]
pub(super) struct Schema {
    /// One of `TYPES`, `EITHER_TYPE`, or `""` for any.
    type_name: &'static str,
    nullable: bool,
    preserves_unknown: bool,
    embedded: bool,
    /// Whether it, or any schema inside it, has CEL rules.
    has_rules: bool,
    /// With the length of its JSON.
    default: Option<Box<(Value, usize)>>,
    properties: BTreeMap<Box<str>, Schema>,
    /// The properties that have a default.
    defaulted: Box<[Box<str>]>,
    others: Others,
    items: Option<Box<Schema>>,
    list: ListType,
    /// Most of a large schema has none.
    constraints: Option<Box<Constraints>>,
}

/// What `additionalProperties` says.
#[derive(Default)]
enum Others {
    #[default]
    Unspecified,
    Allowed(bool),
    Each(Box<Schema>),
}

#[derive(Default)]
enum ListType {
    #[default]
    Atomic,
    Set,
    Map(BTreeSet<Box<str>>),
}

struct Constraints {
    format: Option<(Box<str>, formats::Check)>,
    pattern: Option<Result<Arc<Pattern>, String>>,
    choices: Vec<Value>,
    required: Box<[Box<str>]>,
    length: Bounds,
    items: Bounds,
    properties: Bounds,
    /// With whether it is exclusive.
    minimum: Option<(f64, bool)>,
    maximum: Option<(f64, bool)>,
    multiple_of: Option<f64>,
    all_of: Vec<Schema>,
    any_of: Vec<Schema>,
    one_of: Vec<Schema>,
    not: Option<Schema>,
}

struct Bounds {
    min: i64,
    max: i64,
}

fn texts<T: FromIterator<Box<str>>>(list: &Value) -> T {
    list.items().iter().map(|text| text.text().into()).collect()
}

impl Schema {
    pub(super) fn new(source: &Value, patterns: &mut Patterns) -> Self {
        let properties: BTreeMap<Box<str>, _> =
            source["properties"].entries().map(|(name, field)| ((**name).into(), Self::new(field, patterns))).collect();
        let defaulted = properties.iter().filter(|(_, field)| field.default.is_some()).map(|(name, _)| name.clone());
        let default = Some(&source["default"]).filter(|default| !default.is_null());
        let mut schema = Self {
            type_name: match source[INT_OR_STRING] == true {
                true => EITHER_TYPE,
                false => TYPES.into_iter().find(|name| source["type"] == *name).unwrap_or_default(),
            },
            nullable: source["nullable"] == true,
            preserves_unknown: source[PRESERVES] == true,
            embedded: source[EMBEDDED] == true,
            has_rules: source.get(RULES).is_some(),
            default: default.map(|default| Box::new((default.clone(), default.to_string().len()))),
            defaulted: defaulted.collect(),
            properties,
            others: match &source["additionalProperties"] {
                Value::Null => Others::Unspecified,
                Value::Bool(allowed) => Others::Allowed(*allowed),
                each => Others::Each(Box::new(Self::new(each, patterns))),
            },
            items: source.get("items").map(|items| Box::new(Self::new(items, patterns))),
            list: match source[LIST_TYPE].text() {
                "set" => ListType::Set,
                "map" => ListType::Map(texts(&source[LIST_KEYS])),
                _ => ListType::Atomic,
            },
            constraints: Constraints::new(source, patterns).map(Box::new),
        };
        schema.has_rules |= schema.properties.values().chain(schema.items.as_deref()).any(Self::has_rules)
            || matches!(&schema.others, Others::Each(each) if each.has_rules);
        schema
    }

    pub(super) fn has_rules(&self) -> bool {
        self.has_rules
    }

    /// The schema of an object's field.
    pub(super) fn field(&self, name: &str) -> Option<&Self> {
        match (self.properties.get(name), &self.others) {
            (None, Others::Each(each)) => Some(each),
            (property, _) => property,
        }
    }
}

impl Constraints {
    fn new(source: &Value, patterns: &mut Patterns) -> Option<Self> {
        let constrains = |key: &str| {
            key.starts_with('m')
                || key.ends_with("Of")
                || matches!(key, "enum" | "format" | "not" | "pattern" | "required")
        };
        source.entries().find(|(key, _)| constrains(key))?;
        let bounds =
            |min: &str, max: &str| Bounds { min: source[min].int(), max: source[max].as_i64().unwrap_or(i64::MAX) };
        let limit = |limit: &str, exclusive: &str| Some((source[limit].as_f64()?, source[exclusive] == true));
        let [all_of, any_of, one_of] = ["allOf", "anyOf", "oneOf"]
            .map(|junctor| source[junctor].items().iter().map(|branch| Schema::new(branch, patterns)).collect());
        Some(Self {
            format: source["format"].as_str().and_then(|name| Some((name.into(), formats::named(name)?))),
            pattern: source["pattern"].as_str().map(|pattern| patterns.get(pattern)),
            choices: source["enum"].items().iter().cloned().map(with_plain_numbers).collect(),
            required: texts(&source["required"]),
            length: bounds("minLength", "maxLength"),
            items: bounds("minItems", "maxItems"),
            properties: bounds("minProperties", "maxProperties"),
            minimum: limit("minimum", "exclusiveMinimum"),
            maximum: limit("maximum", "exclusiveMaximum"),
            multiple_of: source["multipleOf"].as_f64(),
            all_of,
            any_of,
            one_of,
            not: source.get("not").map(|not| Schema::new(not, patterns)),
        })
    }
}

/// How Kubernetes prints the path of a whole object.
pub(super) const NO_FIELD: &str = "<nil>";

/// `inner` as seen from outside the value at `outer`. Either may be empty.
fn nested_field(outer: &str, inner: &str) -> String {
    match (outer, inner) {
        ("", "" | NO_FIELD) => NO_FIELD.into(),
        (only, "" | NO_FIELD) | ("", only) => only.into(),
        _ => format!("{outer}.{inner}"),
    }
}

impl Problems {
    /// Runs checks that know only the value at `path`, and reports what they find under that path.
    pub(super) fn under(&mut self, path: impl Display, check: impl FnOnce(&mut Self)) {
        const REASONS: [&str; 7] = [
            "FieldValueDuplicate",
            "FieldValueForbidden",
            "FieldValueNotSupported",
            "FieldValueRequired",
            "FieldValueTooLong",
            "FieldValueTooMany",
            "FieldValueTypeInvalid",
        ];
        let mut found = Self::default();
        check(&mut found);
        for cause in found.causes().items() {
            let reason = REASONS.into_iter().find(|reason| cause["reason"] == *reason).unwrap_or("FieldValueInvalid");
            self.add(reason, nested_field(&path.to_string(), cause["field"].text()), cause["message"].text(), "");
        }
    }
}
