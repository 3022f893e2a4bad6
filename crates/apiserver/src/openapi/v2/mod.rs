//! OpenAPI v2, which helm and older clients read: one document for the whole server, translated from the v3 form.

mod protobuf;

use bytes::Bytes;
use serde_json::{Map, Value, json};

use crate::object::Json;

pub(super) fn translate(paths: Map<String, Value>, schemas: Map<String, Value>, as_protobuf: bool) -> Bytes {
    let definitions = schemas.into_iter().map(|(name, mut schema)| {
        let is_builtin = coracle_schema::Message::named(&name).is_some();
        if name.ends_with(".api.resource.Quantity") || name.ends_with(".intstr.IntOrString") {
            schema.set("type", "string");
        }
        lower(&mut schema, is_builtin);
        (name, schema)
    });
    let mut document = json!({"swagger": "2.0", "info": super::info()});
    document["definitions"] = definitions.collect();
    document["paths"] = paths.into_iter().map(|(path, item)| (path, path_item(&item))).collect();
    if as_protobuf { protobuf::document(&document).into() } else { document.to_string().into() }
}

/// What v2 cannot say is left unsaid, so that a client that validates refuses nothing that the server would take.
fn lower(schema: &mut Value, is_builtin: bool) {
    if !schema.is_object() {
        return;
    }
    let wrapped = schema.unset("allOf");
    let reference = [&schema["$ref"], &wrapped[0]["$ref"]].into_iter().find_map(Value::as_str);
    schema.set("$ref", reference.map(|reference| reference.replace("#/components/schemas/", "#/definitions/")));
    for keyword in ["anyOf", "oneOf", "not"].into_iter().chain(is_builtin.then_some("default")) {
        schema.unset(keyword);
    }
    let is_nullable = schema.unset("nullable") == true;
    if is_nullable || schema["x-kubernetes-preserve-unknown-fields"] == true {
        let is_kind = !schema[super::schemas::KIND_EXTENSION].is_null();
        for keyword in ["items", "properties"].into_iter().chain((!is_kind).then_some("type")) {
            schema.unset(keyword);
        }
    }
    let is_required = |name: &&Value| schema["properties"][name.text()]["nullable"] != true;
    let required: Vec<_> = schema["required"].items().iter().filter(is_required).cloned().collect();
    schema.set("required", Some(required).filter(|required| !required.is_empty()));
    if schema["x-kubernetes-embedded-resource"] == true && schema["properties"].is_object() {
        for (field, data_type) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
            schema.child("properties").set(field, json!({"type": data_type}));
        }
    }
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match keyword.as_str() {
            "items" | "additionalProperties" => lower(value, is_builtin),
            "properties" => value.as_object_mut().into_iter().flatten().for_each(|(_, field)| lower(field, is_builtin)),
            _ => {}
        }
    }
}

fn path_item(item: &Value) -> Value {
    let translated = |(key, value): (&String, &Value)| {
        (key.clone(), if key == "parameters" { parameters(value).into() } else { operation(value) })
    };
    item.entries().map(translated).collect()
}

fn parameters(list: &Value) -> Vec<Value> {
    let flattened = |parameter: &Value| {
        let mut parameter = parameter.clone();
        let schema = parameter.unset("schema");
        parameter.copy_from(&schema, "type");
        parameter
    };
    list.items().iter().map(flattened).collect()
}

fn operation(source: &Value) -> Value {
    let media_types =
        |holder: &Value| Vec::from_iter(holder["content"].entries().map(|(media_type, _)| media_type.clone()));
    let schema = |holder: &Value| {
        let mut schema =
            holder["content"].entries().next().map(|(_, content)| content["schema"].clone()).unwrap_or_default();
        lower(&mut schema, true);
        schema
    };
    let (mut operation, mut inputs) = (source.clone(), parameters(&source["parameters"]));
    if let body @ Value::Object(_) = operation.unset("requestBody") {
        inputs.push(json!({"name": "body", "in": "body", "required": body["required"], "schema": schema(&body)}));
        operation.set("consumes", media_types(&body));
    }
    operation.set("parameters", inputs);
    operation.set("produces", media_types(&source["responses"]["200"]));
    for (_, response) in operation["responses"].as_object_mut().into_iter().flatten() {
        response.set("schema", schema(response));
        response.unset("content");
    }
    operation
}
