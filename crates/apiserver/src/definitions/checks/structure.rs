//! A schema is structural if it gives every field one type, outside its alternatives, which only add constraints.

use std::ptr;

use coracle_schema::Path;
use serde_json::{Value, json};

use super::{each_branch, or_empty};
use crate::{
    definitions::schema::{EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVES, Patterns, RULES},
    object::Json,
    validation::Problems,
};

/// What a branch must not have, and the word for its absence.
const NOT_IN_BRANCHES: [(&str, &str); 13] = [
    ("additionalProperties", "undefined"),
    ("default", "undefined"),
    ("description", "empty"),
    ("nullable", "false"),
    ("title", "empty"),
    ("type", "empty"),
    (EMBEDDED, "false"),
    (INT_OR_STRING, "false"),
    (LIST_KEYS, "empty"),
    (LIST_TYPE, "undefined"),
    (MAP_TYPE, "undefined"),
    (PRESERVES, "false"),
    (RULES, "empty"),
];

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Root,
    Item,
    Field,
}

pub(super) fn check(schema: &Value, path: &Path<'_>, patterns: &mut Patterns, problems: &mut Problems) {
    each_branch(schema, path, |branch, branch_path| check_declared((branch, branch_path), (schema, path), problems));
    Walk { patterns, problems }.node(schema, Level::Root, path);
}

struct Walk<'a> {
    patterns: &'a mut Patterns,
    problems: &'a mut Problems,
}

impl Walk<'_> {
    fn node(&mut self, schema: &Value, level: Level, path: &Path<'_>) {
        match schema.get("items") {
            Some(items) => self.node(items, Level::Item, &path.field("items")),
            None if schema["type"] == "array" => self.problems.required(path.field("items"), "must be specified"),
            None => {}
        }
        for (name, property) in schema["properties"].entries() {
            self.node(property, Level::Field, &path.field("properties").key(name));
        }
        if let Some(others) = schema.get("additionalProperties") {
            let path = path.field("additionalProperties");
            if level == Level::Root {
                self.problems.forbidden(path, "must not be used at the root");
            }
            if schema[EMBEDDED] == true {
                self.problems.forbidden(path, format_args!("must not be used if {EMBEDDED} is set"));
            }
            if others.is_object() {
                self.node(others, Level::Field, &path);
            }
        }
        self.constraints(schema, &[&schema["anyOf"], &schema["allOf"][0]["anyOf"]], path);
        check_type(schema, level, path, self.problems);
        if level == Level::Root || schema[EMBEDDED] == true {
            check_resource(schema, level, path, self.problems);
        }
    }

    /// The one use of a type in a branch is to spell out an integer or a string, in one of the `spellings`.
    fn constraints(&mut self, schema: &Value, spellings: &[&Value], path: &Path<'_>) {
        let spelling = schema.get("anyOf").filter(|any| {
            spellings.iter().any(|allowed| ptr::eq(*allowed, *any))
                && **any == json!([{"type": "integer"}, {"type": "string"}])
        });
        each_branch(schema, path, |branch, path| {
            if !spelling.is_some_and(|any| any.items().iter().any(|typed| ptr::eq(typed, branch))) {
                self.branch(branch, spellings, path);
            }
        });
        if let Some(Err(cause)) = schema["pattern"].as_str().map(|pattern| self.patterns.get(pattern)) {
            let detail = format_args!("must be a valid regular expression, but isn't: {cause}");
            self.problems.invalid(path.field("pattern"), &schema["pattern"], detail);
        }
    }

    fn branch(&mut self, branch: &Value, spellings: &[&Value], path: &Path<'_>) {
        self.constraints(branch, spellings, path);
        if let Some(items) = branch.get("items") {
            self.branch(items, &[], &path.field("items"));
        }
        for (name, property) in branch["properties"].entries() {
            let properties = path.field("properties");
            if name == "metadata" {
                self.problems.forbidden(properties.key(name), "must not be specified in a nested context");
            }
            self.branch(property, &[], &properties.key(name));
        }
        for (keyword, absent) in NOT_IN_BRANCHES {
            if branch.get(keyword).is_some_and(|value| keyword != "additionalProperties" || value != false) {
                self.problems.forbidden(path.field(keyword), format_args!("must be {absent} to be structural"));
            }
        }
    }
}

fn check_type(schema: &Value, level: Level, path: &Path<'_>, problems: &mut Problems) {
    let (given, field) = (&schema["type"], path.field("type"));
    for keyword in [EMBEDDED, PRESERVES] {
        if schema[INT_OR_STRING] == true && schema[keyword] == true {
            problems.invalid(
                path.field(keyword),
                &true.into(),
                format_args!("must be false if {INT_OR_STRING} is true"),
            );
        }
    }
    if schema[EMBEDDED] == true {
        problems.must_be(field, given, "object", &format!("must be object if {EMBEDDED} is true"));
        if schema[PRESERVES] != true && schema["properties"].is_null() {
            let detail = format!("must not be empty if {EMBEDDED} is true without {PRESERVES}");
            problems.required(path.field("properties"), &detail);
        }
    } else if given.is_null() && schema[INT_OR_STRING] != true && schema[PRESERVES] != true {
        let detail = match level {
            Level::Root => "must not be empty at the root",
            Level::Item => "must not be empty for specified array items",
            Level::Field => "must not be empty for specified object fields",
        };
        problems.required(field, detail);
    }
    if level == Level::Root && !given.is_null() && given != "object" {
        problems.invalid(field, given, "must be object at the root");
    }
}

fn check_resource(schema: &Value, level: Level, path: &Path<'_>, problems: &mut Problems) {
    let (properties, path) = (&schema["properties"], path.field("properties"));
    for (name, wanted) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        if let Some(given) = properties.get(name).map(|property| &property["type"]).filter(|given| *given != wanted) {
            problems.invalid(path.key(name).field("type"), &or_empty(given), format_args!("must be {wanted}"));
        }
    }
    let is_allowed = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "properties" => value.entries().all(|(name, _)| name == "name" || name == "generateName"),
        other => matches!(other, "type" | "default" | "example" | "externalDocs"),
    };
    if level == Level::Root && !properties["metadata"].entries().all(is_allowed) {
        let detail = "must not specify anything other than name and generateName, but metadata is implicitly specified";
        problems.forbidden(path.key("metadata"), detail);
    }
}

/// What a branch of the root constrains must be declared outside it.
fn check_declared(
    (branch, branch_path): (&Value, &Path<'_>),
    (schema, path): (&Value, &Path<'_>),
    problems: &mut Problems,
) {
    if schema.is_null() {
        return problems.required(path, &format!("because it is defined in {branch_path}"));
    }
    each_branch(branch, branch_path, |inner, inner_path| check_declared((inner, inner_path), (schema, path), problems));
    if let Some(items) = branch.get("items") {
        check_declared((items, &branch_path.field("items")), (&schema["items"], &path.field("items")), problems);
    }
    let (branch_path, path) = (branch_path.field("properties"), path.field("properties"));
    for (name, property) in branch["properties"].entries() {
        check_declared((property, &branch_path.key(name)), (&schema["properties"][name], &path.key(name)), problems);
    }
}
