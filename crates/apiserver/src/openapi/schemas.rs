//! The schemas of a document: each type that is mentioned, and every type that those mention.

use coracle_schema::{Field, Message, Shape};
use serde_json::{Map, Value, json};

use crate::{
    catalog::{Resource, split_api_version},
    object::Json,
};

const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1";
const EXTENSIONS: &str = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1";
pub(super) const KIND_EXTENSION: &str = "x-kubernetes-group-version-kind";

#[derive(Default)]
pub(super) struct Schemas(pub(super) Map<String, Value>);

pub(super) fn group_version_kind(api_version: &str, kind: &str) -> Value {
    let (group, version) = split_api_version(api_version);
    json!({"group": group, "version": version, "kind": kind})
}

/// Each method adds what it needs, and returns a reference or an inline schema.
impl Schemas {
    /// Text, for a kind that is not in the table, such as the options of a proxy.
    pub(super) fn builtin(&mut self, api_version: &str, kind: &str) -> Value {
        let Some(message) = Message::of_kind(api_version, kind) else { return json!({"type": "string"}) };
        let reference = self.message(message);
        self.0[message.name()].set(KIND_EXTENSION, vec![group_version_kind(api_version, kind)]);
        reference
    }

    pub(super) fn patch(&mut self) -> Value {
        self.define(&format!("{META}.Patch"), |_| json!({"type": "object"}))
    }

    /// The object and its list.
    pub(super) fn resource(&mut self, resource: &Resource) -> (Value, Value) {
        let Resource { api_version, kind, list_kind, .. } = resource;
        let Some(definition) = resource.definition.as_ref().map(|stored| stored.value()) else {
            return (self.builtin(api_version, kind), self.builtin(api_version, list_kind));
        };
        let version = definition.at("spec.versions").items().iter().find(|version| version["name"] == resource.version);
        let schema = version.map(|version| version.at("schema.openAPIV3Schema").clone()).unwrap_or_default();
        let object = self.custom(resource, kind, schema, "ObjectMeta");
        let list = json!({"type": "object", "required": ["items"], "properties": {"items": {"type": "array", "items": object}}});
        (object, self.custom(resource, list_kind, list, "ListMeta"))
    }

    fn custom(&mut self, resource: &Resource, kind: &str, mut schema: Value, metadata: &str) -> Value {
        let package: Vec<_> = resource.group.rsplit('.').collect();
        let metadata = Message::named(&format!("{META}.{metadata}")).map(|message| self.message(message));
        let properties = schema.child("properties");
        properties.set("apiVersion", json!({"type": "string"}));
        properties.set("kind", json!({"type": "string"}));
        properties.set("metadata", json!({"allOf": [metadata]}));
        schema.set(KIND_EXTENSION, vec![group_version_kind(&resource.api_version, kind)]);
        self.define(&format!("{}.{}.{kind}", package.join("."), resource.version), |_| schema)
    }

    fn define(&mut self, name: &str, schema: impl FnOnce(&mut Self) -> Value) -> Value {
        if !self.0.contains_key(name) {
            // A placeholder ends the recursion of a type that contains itself.
            self.0.insert(name.into(), Value::Null);
            self.0[name] = schema(self);
        }
        json!({"$ref": format!("#/components/schemas/{name}")})
    }

    fn message(&mut self, message: &'static Message) -> Value {
        self.define(message.name(), |schemas| {
            if message.is_union() {
                return json!({});
            }
            let mut schema = json!({"type": "object"});
            for name in ["apiVersion", "kind"].into_iter().filter(|_| message.is_typed()) {
                schema.child("properties").set(name, json!({"type": "string"}));
            }
            for field in message.fields() {
                schema.child("properties").set(field.name(), schemas.field(field));
            }
            schema.set(
                "required",
                non_empty(message.fields().iter().filter(|field| field.is_required()).map(Field::name)),
            );
            schema.set("x-kubernetes-map-type", message.map_type());
            schema.set("x-kubernetes-unions", parsed(message.unions_json()));
            schema
        })
    }

    fn field(&mut self, field: &Field) -> Value {
        let mut schema = self.shape(field.shape());
        if !schema["$ref"].is_null() {
            schema = json!({"allOf": [schema]});
        }
        let enumerated = if schema["items"].is_null() { &mut schema } else { schema.child("items") };
        enumerated.set("enum", parsed(field.enum_json()));
        schema.set("default", parsed(field.default_json()));
        schema.set("x-kubernetes-list-type", field.list_type());
        schema.set("x-kubernetes-list-map-keys", non_empty(field.list_keys()));
        schema.set("x-kubernetes-map-type", field.map_type());
        schema.set("x-kubernetes-patch-strategy", field.patch_strategy());
        schema.set("x-kubernetes-patch-merge-key", field.patch_merge_key());
        schema
    }

    fn shape(&mut self, shape: &Shape) -> Value {
        let time = |_: &mut Self| json!({"type": "string", "format": "date-time"});
        let object = |_: &mut Self| json!({"type": "object"});
        match shape {
            Shape::String => json!({"type": "string"}),
            Shape::Bool => json!({"type": "boolean"}),
            Shape::Int32 => json!({"type": "integer", "format": "int32"}),
            Shape::Int64 => json!({"type": "integer", "format": "int64"}),
            Shape::Float64 => json!({"type": "number", "format": "double"}),
            Shape::Bytes => json!({"type": "string", "format": "byte"}),
            Shape::Time => self.define(&format!("{META}.Time"), time),
            Shape::MicroTime => self.define(&format!("{META}.MicroTime"), time),
            Shape::Fields => self.define(&format!("{META}.FieldsV1"), object),
            Shape::Embedded => self.define("io.k8s.apimachinery.pkg.runtime.RawExtension", object),
            Shape::Quantity => self.define(
                "io.k8s.apimachinery.pkg.api.resource.Quantity",
                |_| json!({"oneOf": [{"type": "string"}, {"type": "number"}]}),
            ),
            Shape::IntOrString => self.define(
                "io.k8s.apimachinery.pkg.util.intstr.IntOrString",
                |_| json!({"format": "int-or-string", "oneOf": [{"type": "integer"}, {"type": "string"}]}),
            ),
            Shape::List(item) | Shape::WrappedList(item) => json!({"type": "array", "items": self.item(item)}),
            Shape::Map(item) => json!({"type": "object", "additionalProperties": self.item(item)}),
            Shape::Message(message) => self.message(message),
            _ => self.define(&format!("{EXTENSIONS}.JSON"), |_| json!({})),
        }
    }

    /// The items of lists and maps publish Go's zero value as their default.
    fn item(&mut self, shape: &Shape) -> Value {
        let mut schema = self.shape(shape);
        match shape {
            Shape::Message(message) if !message.is_union() => schema = json!({"default": {}, "allOf": [schema]}),
            Shape::String => schema.set("default", ""),
            Shape::Int32 | Shape::Int64 => schema.set("default", 0),
            _ => {}
        }
        schema
    }
}

fn parsed(json: Option<&str>) -> Value {
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

fn non_empty<'a>(names: impl Iterator<Item = &'a str>) -> Option<Vec<&'a str>> {
    Some(names.collect::<Vec<_>>()).filter(|names| !names.is_empty())
}
