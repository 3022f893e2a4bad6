//! The operations of a resource. kubectl reads them to learn which kinds take which patches and parameters.

use serde_json::{Map, Value, json};

use super::schemas::{KIND_EXTENSION, Schemas, group_version_kind};
use crate::{
    catalog::{Resource, Version},
    object::Json,
    verbs::PatchType,
};

const LIST: &str = "allowWatchBookmarks:boolean continue fieldSelector labelSelector limit:integer resourceVersion \
                    resourceVersionMatch sendInitialEvents:boolean timeoutSeconds:integer watch:boolean";
const WRITE: &str = "dryRun fieldManager fieldValidation";
const PATCH: &str = "dryRun fieldManager fieldValidation force:boolean";
const DELETE: &str = "dryRun gracePeriodSeconds:integer orphanDependents:boolean propagationPolicy";
const DELETE_COLLECTION: &str = "continue dryRun fieldSelector gracePeriodSeconds:integer labelSelector limit:integer \
                                 orphanDependents:boolean propagationPolicy resourceVersion resourceVersionMatch";

/// One path, and what it reads and writes.
struct Endpoint<'a> {
    path: String,
    verbs: Vec<&'a str>,
    /// What follows the verb, group and version in the names of its operations.
    title: String,
    kind: Value,
    schema: Value,
}

pub(super) fn add(paths: &mut Map<String, Value>, schemas: &mut Schemas, version: &Version, resource: &Resource) {
    let Resource { api_version, plural, kind, .. } = resource;
    let (object, list) = schemas.resource(resource);
    let (scope, scoped) = if resource.namespaced { ("/namespaces/{namespace}", "Namespaced") } else { ("", "") };
    let collection = format!("/{}{scope}/{plural}", version.path());
    let own = |path: String, verbs: &[&str], title: String| Endpoint {
        path,
        verbs: resource.verbs.iter().copied().filter(|verb| verbs.contains(verb)).collect(),
        title,
        kind: group_version_kind(api_version, kind),
        schema: object.clone(),
    };
    let mut endpoints = vec![
        own(collection.clone(), &["list", "create", "deletecollection"], format!("{scoped}{kind}")),
        own(format!("{collection}/{{name}}"), &["get", "update", "patch", "delete"], format!("{scoped}{kind}")),
    ];
    if resource.namespaced {
        endpoints.push(own(format!("/{}/{plural}", version.path()), &["list"], format!("{kind}ForAllNamespaces")));
    }
    for subresource in &resource.subresources {
        let api_version = subresource.api_version.unwrap_or(api_version);
        endpoints.push(Endpoint {
            path: format!("{collection}/{{name}}/{}", subresource.name),
            verbs: subresource.verbs.clone(),
            title: format!("{scoped}{kind}{}", capitalized(subresource.name)),
            kind: group_version_kind(api_version, &subresource.kind),
            schema: if subresource.kind == *kind {
                object.clone()
            } else {
                schemas.builtin(api_version, &subresource.kind)
            },
        });
    }
    for endpoint in endpoints.iter().filter(|endpoint| !endpoint.verbs.is_empty()) {
        let variables = ["name", "namespace"].into_iter().filter(|name| endpoint.path.contains(&format!("{{{name}}}")));
        let variables =
            variables.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
        let mut item = json!({"parameters": variables.chain(parameters("pretty")).collect::<Value>()});
        for verb in &endpoint.verbs {
            let (method, operation) = operation(schemas, resource, endpoint, verb, &list);
            item.set(method, operation);
        }
        paths.insert(endpoint.path.clone(), item);
    }
}

fn operation(
    schemas: &mut Schemas,
    resource: &Resource,
    endpoint: &Endpoint<'_>,
    verb: &str,
    list: &Value,
) -> (&'static str, Value) {
    let (method, action, name, query) = match verb {
        "get" => ("get", "get", "read", ""),
        "list" => ("get", "list", "list", LIST),
        "create" => ("post", "post", "create", WRITE),
        "update" => ("put", "put", "replace", WRITE),
        "patch" => ("patch", "patch", "patch", PATCH),
        "delete" => ("delete", "delete", "delete", DELETE),
        _ => ("delete", "deletecollection", "delete", DELETE_COLLECTION),
    };
    let returned = match verb {
        "list" => list.clone(),
        "delete" if resource.traits.delete_returns_object => endpoint.schema.clone(),
        "delete" | "deletecollection" => schemas.builtin("v1", "Status"),
        _ => endpoint.schema.clone(),
    };
    let mut formats = vec!["application/json", "application/yaml"];
    formats.extend(resource.message.map(|_| coracle_schema::protobuf::MEDIA_TYPE));
    let success = json!({"description": "OK", "content": content(formats, &returned)});
    let group = if resource.group.is_empty() { "core" } else { resource.group.trim_end_matches(".k8s.io") };
    let prefix: String = group.split(['.', '-']).chain([&*resource.version]).map(capitalized).collect();
    let mut operation = json!({
        "operationId": format!("{name}{prefix}{}{}", if verb == "deletecollection" { "Collection" } else { "" }, endpoint.title),
        "parameters": parameters(query).collect::<Value>(),
        "responses": {"200": success, "401": {"description": "Unauthorized"}},
        "x-kubernetes-action": action,
        KIND_EXTENSION: endpoint.kind,
    });
    let body = match method {
        "post" | "put" => content(["*/*"], &endpoint.schema),
        "patch" => content(PatchType::supported(resource.message).map(PatchType::media_type), &schemas.patch()),
        "delete" => content(["*/*"], &schemas.builtin("v1", "DeleteOptions")),
        _ => return (method, operation),
    };
    operation.set("requestBody", json!({"content": body, "required": method != "delete"}));
    if matches!(method, "post" | "put") {
        operation.child("responses").set("201", json!({"description": "Created", "content": success["content"]}));
    }
    (method, operation)
}

fn content<'a>(media_types: impl IntoIterator<Item = &'a str>, schema: &Value) -> Value {
    media_types.into_iter().map(|media_type| (media_type, json!({"schema": schema}))).collect()
}

/// From words such as `continue` and `limit:integer`.
fn parameters(words: &str) -> impl Iterator<Item = Value> {
    words.split_whitespace().map(|word| {
        let (name, kind) = word.split_once(':').unwrap_or((word, "string"));
        json!({"name": name, "in": "query", "schema": {"type": kind, "uniqueItems": true}})
    })
}

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
