//! Which keywords of OpenAPI a schema may use, and how the extensions of Kubernetes go together.

use std::collections::{BTreeSet, HashSet};

use coracle_schema::Path;
use serde_json::Value;

use super::{each_branch, or_empty};
use crate::{
    definitions::schema::{
        EMBEDDED, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVES, RESOURCE_FIELDS, RULES, TYPES, formats,
    },
    object::Json,
    validation::Problems,
};

const UNSUPPORTED: [&str; 6] = ["id", "additionalItems", "patternProperties", "definitions", "dependencies", "$ref"];
/// The status is checked alone, so the root may have nothing that ties it to other fields.
const AT_ROOT_WITH_STATUS: &str = "Description Type Format Title Maximum ExclusiveMaximum Minimum ExclusiveMinimum \
    MaxLength MinLength Pattern MaxItems MinItems UniqueItems MultipleOf Required Items Properties ExternalDocs Example \
    XPreserveUnknownFields XValidations";

/// Whether `test` holds for a schema or for any inside it.
fn any<'a>(schema: &'a Value, test: &mut impl FnMut(&'a Value) -> bool) -> bool {
    test(schema)
        || schema.entries().any(|(keyword, value)| match keyword.as_str() {
            "properties" => value.entries().any(|(_, property)| any(property, test)),
            "allOf" | "anyOf" | "oneOf" => value.items().iter().any(|branch| any(branch, test)),
            "additionalProperties" | "items" | "not" => any(value, test),
            _ => false,
        })
}

/// Whether it has something that no structural schema can express.
pub(super) fn has_unsupported(schema: &Value) -> bool {
    any(schema, &mut |schema| {
        let is_unsupported = |(keyword, value): (&String, &Value)| {
            keyword == "$schema" || keyword == PRESERVES && value == false || UNSUPPORTED.contains(&keyword.as_str())
        };
        schema.is_array() || schema.entries().any(is_unsupported)
    })
}

/// The formats of strings that nothing checks.
pub(crate) fn unknown_formats(definition: &Value) -> BTreeSet<&str> {
    let mut unknown = BTreeSet::new();
    for version in definition.at("spec.versions").items() {
        any(version.at("schema.openAPIV3Schema"), &mut |schema| {
            let format = schema["format"].as_str().filter(|_| schema["type"] == "string");
            unknown.extend(format.filter(|format| formats::named(format).is_none()));
            false
        });
    }
    unknown
}

pub(super) fn check_root_with_status(schema: &Value, path: &Path<'_>, problems: &mut Problems) {
    let is_allowed = |keyword: &str| {
        keyword == PRESERVES
            || keyword == RULES
            || AT_ROOT_WITH_STATUS.split(' ').any(|name| name.eq_ignore_ascii_case(keyword))
    };
    let place = "at the root of the schema if the status subresource is enabled";
    if schema.get("type").is_some_and(|given| given != "object") {
        problems.invalid(
            path.field("type"),
            &schema["type"],
            format_args!(r#"only "object" is allowed as the type {place}"#),
        );
    } else if let Some((keyword, _)) = schema.entries().find(|(keyword, _)| !is_allowed(keyword)) {
        problems.invalid(
            path,
            &keyword.as_str().into(),
            format_args!("only [{AT_ROOT_WITH_STATUS}] fields are allowed {place}"),
        );
    }
}

pub(super) fn check(schema: &Value, path: &Path<'_>, problems: &mut Problems) {
    if schema["nullable"] == true {
        problems.forbidden(path.field("nullable"), "nullable cannot be true at the root");
    }
    check_node(schema, Place { is_root: true, ..Place::default() }, path, problems);
    if problems.is_empty() && any(schema, &mut |schema| schema.get("$schema").is_some()) {
        problems.invalid(path, &"".into(), "OpenAPIV3Schema 'schema' is not supported");
    }
}

#[derive(Clone, Copy, Default)]
struct Place<'a> {
    is_root: bool,
    in_resource_field: bool,
    /// Where this is, if that rules out defaults.
    without_defaults: Option<&'a str>,
}

fn check_node(schema: &Value, place: Place<'_>, path: &Path<'_>, problems: &mut Problems) {
    check_keywords(schema, place, path, problems);
    let inner = Place { is_root: false, ..place };
    if let Some(others) = schema.get("additionalProperties") {
        let path = path.field("additionalProperties");
        if others != true && schema.get("properties").is_some() {
            problems.forbidden(path, "additionalProperties and properties are mutual exclusive");
        }
        let in_metadata = place.in_resource_field.then_some("inside additionalProperties applying to object metadata");
        check_node(
            others,
            Place { without_defaults: in_metadata.or(place.without_defaults), ..inner },
            &path,
            problems,
        );
    }
    for (name, property) in schema["properties"].entries() {
        let is_resource_field = RESOURCE_FIELDS.contains(&name.as_str()) && (place.is_root || schema[EMBEDDED] == true);
        let at_top = (is_resource_field && place.is_root).then(|| format!("in top-level {name}"));
        let place = Place {
            in_resource_field: place.in_resource_field || is_resource_field,
            without_defaults: at_top.as_deref().or(place.without_defaults),
            is_root: false,
        };
        check_node(property, place, &path.field("properties").key(name), problems);
    }
    each_branch(schema, path, |branch, path| check_node(branch, inner, path, problems));
    if let Some(items) = schema.get("items") {
        check_node(items, inner, &path.field("items"), problems);
    }
    check_topology(schema, path, problems);
}

fn check_keywords(schema: &Value, place: Place<'_>, path: &Path<'_>, problems: &mut Problems) {
    for (keyword, value) in schema.entries() {
        let field = path.field(keyword);
        match (keyword.as_str(), place.without_defaults) {
            ("type", _) => {
                problems.one_of(field, value.text(), &TYPES);
                if value == "null" {
                    problems.forbidden(field, "type cannot be set to null, use nullable as an alternative");
                }
            }
            ("default", Some(place)) => problems.forbidden(field, format_args!("must not be set {place}")),
            ("items", _) if value.is_array() => {
                problems.forbidden(field, "items must be a schema object and not an array")
            }
            ("uniqueItems", _) => {
                problems.forbidden(
                    field,
                    "uniqueItems cannot be set to true since the runtime complexity becomes quadratic",
                );
            }
            (EMBEDDED, _) if place.in_resource_field => {
                problems.forbidden(field, "must not be used inside of resource meta")
            }
            (PRESERVES, _) if value == false => problems.invalid(field, value, "must be true or undefined"),
            (other, _) if UNSUPPORTED.contains(&other) => {
                problems.forbidden(field, format_args!("{other} is not supported"))
            }
            _ => {}
        }
    }
}

fn check_topology(schema: &Value, path: &Path<'_>, problems: &mut Problems) {
    let topologies: [(_, _, &[_]); 2] =
        [(MAP_TYPE, "object", &["atomic", "granular"]), (LIST_TYPE, "array", &["atomic", "set", "map"])];
    for (keyword, wanted, choices) in topologies {
        if let Some(topology) = schema[keyword].as_str() {
            problems.must_be(
                path.field("type"),
                &schema["type"],
                wanted,
                &format!("must be {wanted} if {keyword} is specified"),
            );
            problems.one_of(path.field(keyword), topology, choices);
        }
    }
    if schema.get(LIST_KEYS).is_some() {
        problems.must_be(
            path.field(LIST_TYPE),
            &schema[LIST_TYPE],
            "map",
            &format!("must be map if {LIST_KEYS} is non-empty"),
        );
    }
    let (topology @ ("set" | "map"), items) = (schema[LIST_TYPE].text(), &schema["items"]) else { return };
    let items_path = path.field("items");
    let granular = match items["type"].text() {
        "array" if items.get(LIST_TYPE).is_some_and(|inner| inner != "atomic") => Some(LIST_TYPE),
        "object" if items[MAP_TYPE] != "atomic" => Some(MAP_TYPE),
        _ => None,
    };
    if topology == "map" {
        check_map_list(schema, path, problems);
    } else if let Some(keyword) = granular.filter(|_| schema["type"] == "array") {
        let detail = format_args!("must be atomic as item of a list with {LIST_TYPE}=set");
        problems.invalid(items_path.field(keyword), &items[LIST_TYPE], detail);
    }
    if items["nullable"] == true {
        problems
            .forbidden(items_path.field("nullable"), format_args!("cannot be nullable when {LIST_TYPE} is {topology}"));
    }
}

fn check_map_list(schema: &Value, path: &Path<'_>, problems: &mut Problems) {
    let (keys, keys_path, items, items_path) =
        (&schema[LIST_KEYS], path.field(LIST_KEYS), &schema["items"], path.field("items"));
    if keys.is_null() {
        problems.required(keys_path, &format!("must not be empty if {LIST_TYPE} is map"));
    }
    if items.is_null() {
        return problems.required(items_path, &format!("must have a schema if {LIST_TYPE} is map"));
    } else if items.is_array() {
        return problems.invalid(
            items_path,
            items,
            format_args!("must only have a single schema if {LIST_TYPE} is map"),
        );
    } else if items["type"] != "object" {
        let detail = format_args!("must be object if parent array's {LIST_TYPE} is map");
        return problems.invalid(items_path.field("type"), &or_empty(&items["type"]), detail);
    }
    let (properties, required) =
        (items_path.field("properties"), items["required"].items().iter().collect::<HashSet<_>>());
    let named: BTreeSet<_> = keys.items().iter().map(Value::text).collect();
    if named.iter().any(|name| items["properties"][name].is_null()) {
        problems.invalid(keys_path, keys, "entries must all be names of item properties");
    }
    if named.len() < keys.items().len() {
        problems.invalid(keys_path, keys, "must not contain duplicate entries");
    }
    for (name, key) in named.into_iter().filter_map(|name| Some((name, items["properties"].get(name)?))) {
        let path = properties.key(name);
        if matches!(key["type"].text(), "array" | "object") {
            let detail = format_args!("must be a scalar type if parent array's {LIST_TYPE} is map");
            problems.invalid(path.field("type"), &items["type"], detail);
        }
        if key["default"].is_null() && !required.contains(&Value::from(name)) {
            let detail =
                format!("this property is in {LIST_KEYS}, so it must have a default or be a required property");
            problems.required(path.field("default"), &detail);
        }
        if key["nullable"] == true {
            problems.forbidden(
                path.field("nullable"),
                format_args!("this property is in {LIST_KEYS}, so it cannot be nullable"),
            );
        }
    }
}
