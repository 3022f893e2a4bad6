use serde_json::json;

use crate::support::*;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

#[tokio::test]
async fn both_forms_name_the_same_resources() {
    let api = Api::start().await;
    let aggregated = api.get("/apis").accept(AGGREGATED).await.ok();
    let groups = aggregated["items"].as_array().unwrap();
    assert_eq!(groups.len(), api.get("/apis").await.ok()["groups"].as_array().unwrap().len());
    for group in groups {
        for version in group["versions"].as_array().unwrap() {
            let plain = api.get(format!("/apis/{}/{}", name(group), version["version"].as_str().unwrap())).await.ok();
            let plain = plain["resources"].as_array().unwrap().iter().map(|resource| &resource["name"]);
            let aggregated = version["resources"].as_array().unwrap().iter().map(|resource| &resource["resource"]);
            assert!(plain.filter(|name| !name.as_str().unwrap().contains('/')).eq(aggregated), "{}", name(group));
        }
    }
}

#[tokio::test]
async fn an_etag_holds_until_what_is_served_changes() {
    let api = Api::start().await;
    let first = api.get("/apis").accept(AGGREGATED).await;
    let again = || api.get("/apis").accept(AGGREGATED).header("if-none-match", first.header("etag"));
    assert_eq!(again().await.code, 304);
    api.create(DEFINITIONS, widget_definition()).await;
    assert_eq!(again().await.code, 200);
}

#[tokio::test]
async fn discovery_speaks_protobuf() {
    let api = Api::start().await;
    for (path, kind, field) in [
        ("/api", "APIVersions", "versions"),
        ("/apis", "APIGroupList", "groups"),
        ("/apis/apps", "APIGroup", "versions"),
        ("/api/v1", "APIResourceList", "resources"),
    ] {
        let reply = api.get(path).accept(coracle_schema::protobuf::MEDIA_TYPE).await;
        let message = coracle_schema::Message::of_kind("v1", kind).unwrap();
        let decoded = coracle_schema::protobuf::decode(&reply.body, message).unwrap();
        assert_has(&decoded, json!({"kind": kind, field: api.get(path).await.ok()[field]}));
    }
}

#[tokio::test]
async fn an_openapi_document_is_cached_by_its_hash_and_a_stale_hash_is_redirected() {
    let api = Api::start().await;
    let index = api.get("/openapi/v3").await.ok();
    let url = index["paths"]["apis/apps/v1"]["serverRelativeURL"].as_str().unwrap();
    let reply = api.get(url).await;
    assert!(reply.header("cache-control").contains("immutable"));
    let kind = &reply.ok()["components"]["schemas"]["io.k8s.api.apps.v1.Deployment"]["x-kubernetes-group-version-kind"];
    assert_eq!(*kind, json!([{"group": "apps", "version": "v1", "kind": "Deployment"}]));
    let stale = api.get("/openapi/v3/apis/apps/v1?hash=0").await;
    assert_eq!((stale.code, stale.header("location")), (301, url));
}

#[tokio::test]
async fn a_stopping_server_is_alive_but_not_ready() {
    let api = Api::start().await;
    let codes = async || {
        let mut codes = Vec::new();
        for path in ["/healthz", "/livez", "/readyz", "/readyz/shutdown"] {
            codes.push(api.get(path).await.code);
        }
        codes
    };
    assert_eq!(codes().await, [200; 4]);
    api.server.end_watches();
    assert_eq!(codes().await, [200, 200, 500, 500]);
}

#[tokio::test]
async fn openapi_v2_follows_the_definitions_and_says_only_what_v2_can() {
    let api = Api::start().await;
    let before = api.get("/openapi/v2").await;
    let spec = &before.ok()["definitions"]["io.k8s.api.core.v1.Pod"]["properties"]["spec"];
    assert_eq!(*spec, json!({"$ref": "#/definitions/io.k8s.api.core.v1.PodSpec"}));

    let mut definition = widget_definition();
    let properties =
        json!({"size": {"type": "integer", "nullable": true}, "name": {"type": "string", "anyOf": [{"minLength": 1}]}});
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "required": ["name", "size"], "properties": properties});
    api.create(DEFINITIONS, definition).await;
    let widget = &api.get("/openapi/v2").header("if-none-match", before.header("etag")).await.ok()["definitions"]["com.example.v1.Widget"];
    let [size, name] = ["size", "name"].map(|field| &widget["properties"][field]);
    assert_eq!([size, name, &widget["required"]], [&json!({}), &json!({"type": "string"}), &json!(["name"])]);

    let binary = api.get("/openapi/v2").accept("application/com.github.proto-openapi.spec.v2@v1.0+protobuf").await;
    assert_eq!(binary.header("content-type"), "application/com.github.proto-openapi.spec.v2.v1.0+protobuf");
    assert!(binary.body.starts_with(b"\x0a\x032.0"));
}
