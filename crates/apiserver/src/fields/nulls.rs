//! Other writes to a custom resource drop a null that its schema does not allow. An apply keeps it, and so is invalid.

use serde_json::Value;

use crate::object::Json;

pub(super) fn has_null(value: &Value) -> bool {
    value.is_null() || value.items().iter().any(has_null) || value.entries().any(|(_, field)| has_null(field))
}

/// Puts back in `coerced` the nulls of `merged` that are in fields with a type.
pub(super) fn restore(schema: &Value, is_resource: bool, merged: &Value, coerced: &mut Value) {
    let descend = |schema: &Value, merged, coerced: &mut Value| {
        restore(schema, schema["x-kubernetes-embedded-resource"] == true, merged, coerced);
    };
    match coerced {
        Value::Array(items) => {
            merged.items().iter().zip(items).for_each(|(merged, item)| descend(&schema["items"], merged, item));
        }
        Value::Object(fields) => {
            for (name, merged) in merged.entries().filter(|(name, _)| !(is_resource && *name == "metadata")) {
                let schema = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                match fields.get_mut(name) {
                    Some(field) => descend(schema, merged, field),
                    None if merged.is_null() && schema["type"].is_string() => {
                        drop(fields.insert(name.clone(), Value::Null))
                    }
                    None => {}
                }
            }
        }
        _ => {}
    }
}
