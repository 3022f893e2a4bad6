//! Ownership of objects that pass through a webhook.

use base64::{Engine, prelude::BASE64_STANDARD};
use coracle_schema::FOLDED_FIELDS;
use serde_json::json;

use super::*;
use crate::support::hook::Hook;

fn answer(review: &Value, response: Value) -> Value {
    let response = response.with(json!({"uid": review["request"]["uid"]}));
    json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
}

/// `spec.size` in v1 is `spec.count` in v2.
async fn rename(review: Value) -> Value {
    let wanted = &review["request"]["desiredAPIVersion"];
    let (from, to) = if wanted == "example.com/v2" { ("size", "count") } else { ("count", "size") };
    let convert =
        |object: &Value| object.with(json!({"apiVersion": wanted, "spec": {from: null, to: object["spec"][from]}}));
    let converted: Value = review["request"]["objects"].as_array().unwrap().iter().map(convert).collect();
    answer(&review, json!({"result": {"status": "Success"}, "convertedObjects": converted}))
}

#[tokio::test]
async fn a_field_keeps_its_owner_under_another_versions_name() {
    let (api, hook) = (Api::start().await, Hook::start(rename).await);
    let v1 = widget_definition()["spec"]["versions"][0].take();
    let webhook = json!({"clientConfig": hook.client_config(), "conversionReviewVersions": ["v1"]});
    let versions = [v1.with(json!({"name": "v2", "storage": false})), v1];
    let spec = json!({"versions": versions, "conversion": {"strategy": "Webhook", "webhook": webhook}});
    api.create(DEFINITIONS, widget_definition().with(json!({"spec": spec}))).await;
    let send = |version: &str, manager, spec| {
        let config =
            json!({"apiVersion": format!("example.com/{version}"), "metadata": {"labels": {"k": "v"}}, "spec": spec});
        apply(&api, format!("{}/a", WIDGETS.replace("v1", version)), manager, widget("a").with(config))
    };
    send("v1", "ada", json!({"size": 1, "colour": "red"})).await.expect(201);
    assert_eq!(contested(send("v2", "bob", json!({"count": 2})).await), [".spec.size"]);
    assert_eq!(send("v2", "ada", json!({"count": 3})).await.ok()["spec"], json!({"count": 3}));
    assert_eq!(send("v1", "ada", json!({"colour": "red"})).await.ok()["spec"], json!({"colour": "red"}));

    send("v2", "bob", json!({"count": 2})).await.ok();
    let calls = hook.heard().len();
    let relabelled = api.patch(format!("{WIDGETS}/a"), json!({"metadata": {"labels": {"k": "other"}}})).await.ok();
    assert_eq!((&owners(&relabelled)["bob"]["f:metadata"], hook.heard().len()), (&Value::Null, calls));
    assert!(hook.heard().iter().all(|review| !review.to_string().contains(FOLDED_FIELDS)));
}

#[tokio::test]
async fn what_admission_adds_has_no_owner_and_what_it_damages_is_restored() {
    let patch = json!([
        {"op": "add", "path": "/data/added", "value": "1"},
        {"op": "remove", "path": "/metadata/managedFields/0/fieldsType"},
    ]);
    let response =
        json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())});
    let (api, hook) =
        (Api::start().await, Hook::start(move |review| std::future::ready(answer(&review, response.clone()))).await);
    let webhook = json!({
        "name": "old.example.com", "clientConfig": hook.client_config(), "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
    });
    let configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    api.create(configurations, named("old").with(json!({"webhooks": [webhook]}))).await;
    let reply = apply(&api, config_map("a"), "ada", data(json!({"x": "1"}))).await;
    let created = reply.expect(201);
    assert_has(&created, json!({"data": {"added": "1"}, "metadata": {"managedFields": [{"fieldsType": "FieldsV1"}]}}));
    assert_eq!(owners(&created), json!({"ada": {"f:data": {"f:x": {}}}}));
    assert_has(&hook.heard()[0]["object"]["metadata"]["managedFields"][0], json!({"fieldsV1": {"f:data": {}}}));
    assert!(reply.warnings()[0].ends_with("missing fieldsType in managed fields entry 0"), "{:?}", reply.warnings());
}
