//! A default must fit the schema that it is in.

use std::borrow::Cow;

use coracle_schema::{Message, Path};
use serde_json::{Value, json};

use crate::{
    definitions::schema::{Budget, EMBEDDED, Patterns, RESOURCE_FIELDS, Schema, with_plain_numbers},
    object::Json,
    validation::Problems,
};

pub(super) fn check(schema: &Value, path: &Path<'_>, shared: (&mut Patterns, &mut Budget), problems: &mut Problems) {
    Walk { patterns: shared.0, budget: shared.1, problems }.node(schema, true, None, path);
}

/// Puts a value where it belongs in a resource.
type Surround<'a> = &'a dyn Fn(Value) -> Value;

struct Walk<'a> {
    patterns: &'a mut Patterns,
    budget: &'a mut Budget,
    problems: &'a mut Problems,
}

impl Walk<'_> {
    /// `surround` is given within a resource's `apiVersion`, `kind` and `metadata`.
    fn node(&mut self, schema: &Value, is_root: bool, surround: Option<Surround<'_>>, path: &Path<'_>) {
        if schema.get("default").is_some() {
            // The root is a resource, whether or not it says so.
            let mut source = Cow::Borrowed(schema);
            if is_root {
                source.to_mut().set(EMBEDDED, true);
            }
            self.default(&source, surround, &path.field("default").to_string());
        }
        if let Some(items) = schema.get("items") {
            let in_list = surround.map(|surround| move |item| surround(json!([item])));
            self.node(items, false, in_list.as_ref().map(|surround| surround as _), &path.field("items"));
        }
        let is_resource = is_root || schema[EMBEDDED] == true;
        for (name, property) in schema["properties"].entries() {
            let in_field = |value| match surround {
                Some(surround) => surround(json!({name: value})),
                None => json!({"apiVersion": "validation/v1", "kind": "Validation", name: value}),
            };
            let is_inside = surround.is_some() || is_resource && RESOURCE_FIELDS.contains(&name.as_str());
            self.node(property, false, is_inside.then_some(&in_field), &path.field("properties").key(name));
        }
    }

    fn default(&mut self, source: &Value, surround: Option<Surround<'_>>, field: &str) {
        let (schema, given) = (Schema::new(source, self.patterns), &source["default"]);
        let mut default = given.clone();
        if let Some(surround) = surround {
            if let Some(cause) = metadata_fault(surround(given.clone())) {
                return self.problems.invalid(field, given, format_args!("must result in valid metadata: {cause}"));
            }
        } else {
            let dropped = schema.prune_part(&mut default);
            if dropped.unknown.iter().any(|path| !path.contains("metadata.")) {
                self.problems.invalid(field, given, "must not have unknown fields");
            }
            if let Some((path, value, cause)) = dropped.malformed {
                return self.problems.invalid(format_args!("{field}.{path}"), &value, cause);
            }
        }
        if self.problems.passes(|problems| problems.under(field, |found| schema.validate_embedded(&default, found))) {
            schema.validate((&with_plain_numbers(given.clone()), None), field, self.budget, self.problems);
        }
    }
}

fn metadata_fault(mut resource: Value) -> Option<String> {
    if let Some(Err(cause)) = resource.get_mut("metadata").map(|metadata| Message::object_meta().normalize(metadata)) {
        return Some(cause.to_string());
    }
    let mut problems = Problems::default();
    Schema::new(&json!({EMBEDDED: true}), &mut Patterns::default()).validate_embedded(&resource, &mut problems);
    (!problems.is_empty()).then(|| problems.to_string())
}
