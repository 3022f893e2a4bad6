use coracle_schema::{Message, ResourceFacts, protobuf, yaml};
use http::Method;
use serde_json::Value;
use serde_json::json;

use crate::support::*;

/// The smallest valid object of each kind, with the path of its collection.
fn samples() -> Vec<(String, Value)> {
    let list = yaml::parse(include_bytes!("../../../../fixtures/every-kind.yaml")).unwrap().value;
    let located = list["items"].as_array().unwrap().iter().map(|object| {
        let facts = ResourceFacts::builtin().find(|facts| is_of(object, facts)).unwrap();
        let root = if facts.api_version == "v1" { "api" } else { "apis" };
        let scope = if facts.namespaced { "/namespaces/default" } else { "" };
        (format!("/{root}/{}{scope}/{}", facts.api_version, facts.plural), object.clone())
    });
    located.collect()
}

fn is_of(object: &Value, facts: &ResourceFacts) -> bool {
    object["apiVersion"] == facts.api_version && object["kind"] == facts.kind
}

#[test]
fn every_stored_kind_has_a_sample() {
    let samples = samples();
    for facts in ResourceFacts::builtin().filter(|facts| facts.verbs.contains(&"watch")) {
        assert!(samples.iter().any(|(_, object)| is_of(object, &facts)), "{} {}", facts.api_version, facts.kind);
    }
}

#[tokio::test]
async fn every_kind_lives_a_whole_life() {
    for (collection, sample) in samples() {
        let (api, path) = (Api::start().await, format!("{collection}/{}", name(&sample)));
        let mut watch = api.watch_changes(&collection).await;
        let created = api.create(&collection, sample.held()).await;
        assert_eq!(watch.expect("ADDED").await, created);

        let stored = api.get(&path).await.ok();
        assert_eq!(api.put(&path, stored.clone()).await.ok(), stored, "writing it back changes nothing");
        api.patch_as(STRATEGIC_PATCH, &path, json!({"metadata": {"labels": {"k": "v"}}})).await.ok();
        assert_eq!(api.get(&collection).query("labelSelector", "k=v").await.names(), [name(&sample)]);
        let table = api.get(&path).view("Table").await.ok();
        assert_eq!(
            table["rows"][0]["cells"].as_array().unwrap().len(),
            table["columnDefinitions"].as_array().unwrap().len()
        );

        let marked = api.delete(&path).query("propagationPolicy", "Background").await.ok();
        assert!(marked["metadata"]["deletionTimestamp"].is_string(), "{path}");
        api.release(&path).await;
        if collection == NAMESPACES {
            api.put(format!("{path}/finalize"), sample.clone()).await.ok();
        }
        assert_eq!(watch.until("DELETED").await["metadata"]["uid"], created["metadata"]["uid"]);
    }
}

#[tokio::test]
async fn every_kind_is_the_same_in_every_format() {
    let api = Api::start().await;
    for (collection, sample) in samples() {
        let path = format!("{collection}/{}", name(&sample));
        api.create(&collection, sample.clone()).await;
        let stored = api.get(&path).await.ok();
        let message =
            Message::of_kind(sample["apiVersion"].as_str().unwrap(), sample["kind"].as_str().unwrap()).unwrap();
        let binary = api.get(&path).accept(protobuf::MEDIA_TYPE).await.body;
        assert_eq!(protobuf::decode(&binary, message).unwrap(), stored);
        let text = api.get(&path).accept("application/yaml").await.body;
        for (media_type, body) in [(protobuf::MEDIA_TYPE, binary), ("application/yaml", text)] {
            assert_eq!(api.request(Method::PUT, &path).body(media_type, body).await.ok(), stored, "{media_type}");
        }
    }
}
