use coracle_schema::{Message, protobuf, yaml};
use http::Method;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn yaml_goes_in_and_comes_out() {
    let api = Api::start().await;
    let body = "metadata: {name: a}\nimmutable: yes\ndata: {k: 'no'}".to_owned();
    let reply = api.request(Method::POST, CONFIG_MAPS).body("application/yaml", body).accept("application/yaml").await;
    assert_eq!(reply.header("content-type"), "application/yaml");
    let stored = api.get(config_map("a")).await.ok();
    assert_has(&stored, json!({"immutable": true, "data": {"k": "no"}}));
    assert_eq!(yaml::parse(&reply.body).unwrap().value, stored);
}

#[tokio::test]
async fn protobuf_carries_lists_events_and_failures() {
    let api = Api::start().await;
    let created = api.create(CONFIG_MAPS, named("a")).await;
    let decode = |bytes: &[u8], kind| protobuf::decode(bytes, Message::of_kind("v1", kind).unwrap()).unwrap();
    let get = |path: &str| api.get(path).accept(protobuf::MEDIA_TYPE);
    assert_eq!(decode(&get(CONFIG_MAPS).await.body, "ConfigMapList"), api.get(CONFIG_MAPS).await.ok());
    assert_eq!(decode(&get(&config_map("b")).await.body, "Status")["reason"], "NotFound");
    api.server.end_watches();
    let frames = get(CONFIG_MAPS).query("watch", true).await.body;
    let (event_type, object) = protobuf::read_event(&frames[4..]).unwrap();
    assert_eq!((event_type, decode(object, "ConfigMap")), ("ADDED", created));
}

#[tokio::test]
async fn the_best_acceptable_format_wins() {
    let api = Api::start().await;
    let reply = api.get(CONFIG_MAPS).accept("text/html, application/json;q=0.1, application/yaml").await;
    assert_eq!(reply.header("content-type"), "application/yaml");
    api.get(CONFIG_MAPS).accept("text/html").await.refused(406, "NotAcceptable");
}

#[tokio::test]
async fn a_table_has_cells_and_as_much_of_each_object_as_asked() {
    let api = Api::start().await;
    api.create(NAMESPACES, named("a")).await;
    let table = |include| api.get(format!("{NAMESPACES}/a")).view("Table").query("includeObject", include);
    let plain = table("").await.ok();
    assert_has(&plain, json!({"columnDefinitions": [{"name": "Name"}, {"name": "Status"}, {"name": "Age"}]}));
    assert_eq!(plain["rows"][0]["cells"].as_array().unwrap()[..2], ["a", "Active"]);
    assert_eq!(plain["rows"][0]["object"]["kind"], "PartialObjectMetadata");
    assert_eq!(table("Object").await.ok()["rows"][0]["object"]["kind"], "Namespace");
    assert_has(&table("None").await.ok(), json!({"rows": [{"object": null}]}));
    table("Some").await.refused(400, "BadRequest");
}

#[tokio::test]
async fn the_metadata_view_leaves_the_rest_out() {
    let api = Api::start().await;
    let created = api.create(PODS, pod("a")).await;
    let partial =
        json!({"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": created["metadata"]});
    assert_eq!(api.get(format!("{PODS}/a")).view("PartialObjectMetadata").await.ok(), partial);
    assert_eq!(api.get(PODS).view("PartialObjectMetadataList").await.ok()["items"], json!([partial]));
    assert_eq!(api.get(PODS).view("PartialObjectMetadata").watch().await.expect("ADDED").await, partial);
    api.get(PODS).view("PartialObjectMetadata").await.refused(406, "NotAcceptable");
}

#[tokio::test]
async fn a_scale_has_views_too() {
    let api = Api::start().await;
    api.create(DEPLOYMENTS, deployment("a")).await;
    let scale = || api.get(format!("{DEPLOYMENTS}/a/scale"));
    let table = scale().view("Table").query("includeObject", "Object").await.ok();
    assert_eq!(table["rows"][0]["cells"].as_array().unwrap()[..3], [json!("a"), json!(1), json!(0)]);
    assert_eq!(table["rows"][0]["object"], scale().await.ok());
    assert_has(&scale().view("PartialObjectMetadata").await.ok(), json!({"metadata": {"name": "a"}, "spec": null}));
}
