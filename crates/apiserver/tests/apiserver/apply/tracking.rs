use coracle_schema::{FOLDED_FIELDS, Message, protobuf};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_create_owns_its_defaults_but_not_its_name_or_status() {
    let api = Api::start().await;
    let sent = pod("a").with(json!({"metadata": {"labels": {"k": "v"}}, "status": {"phase": "Running"}}));
    let owners = owners(&api.post(PODS, sent).header("user-agent", "tool/1.0 (linux)").await.expect(201));
    assert_eq!(owners["tool"]["f:metadata"], json!({"f:labels": {".": {}, "f:k": {}}}));
    let containers = json!({".": null, r#"k:{"name":"app"}"#: {".": {}, "f:imagePullPolicy": {}}});
    assert_has(&owners["tool"], json!({"f:spec": {".": null, "f:containers": containers}, "f:status": null}));
}

#[tokio::test]
async fn a_cleared_record_stays_empty_until_an_apply() {
    for reset in [json!([]), json!([{}])] {
        let api = Api::start().await;
        api.create(CONFIG_MAPS, data(json!({"x": "1"}))).await;
        api.patch(config_map("a"), json!({"metadata": {"managedFields": reset}})).await.ok();
        assert_eq!(owners(&api.patch(config_map("a"), json!({"data": {"y": "1"}})).await.ok()), json!({}));
        let applied = apply(&api, config_map("a"), "ada", data(json!({"x": "2"}))).query("force", true).await.ok();
        let expected = json!({"ada": {"f:data": {"f:x": {}}}, "before-first-apply": {"f:data": {".": {}, "f:y": {}}}});
        assert_eq!(owners(&applied), expected);
    }
}

#[tokio::test]
async fn a_record_given_by_hand_counts_if_it_can_be_read() {
    let api = Api::start().await;
    let created = api.create(CONFIG_MAPS, data(json!({"x": "1"}))).await;
    let fields = json!({"f:data": {"f:x": {}}});
    let entry = json!({"manager": "hand", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields});
    let give =
        |change| api.patch(config_map("a"), json!({"metadata": {"managedFields": [entry.with(change)]}})).dry_run();
    assert_eq!(owners(&give(json!({})).await.ok()), json!({"hand": fields}));
    assert_eq!(owners(&give(json!({"apiVersion": "v0"})).await.ok()), json!({}));
    for damage in [
        json!({"operation": "Other"}),
        json!({"fieldsType": null}),
        json!({"fieldsV1": {"é": {}}}),
        json!({"fieldsV1": {"k:{": {}}}),
    ] {
        assert_eq!(give(damage).await.ok(), created);
    }
    give(json!({"manager": "m".repeat(129)})).await.invalid(&["metadata.managedFields[0].manager"]);
    assert_eq!(api.put(config_map("a"), created.with_metadata(json!({"managedFields": null}))).await.ok(), created);
}

#[tokio::test]
async fn the_oldest_of_more_than_ten_updaters_are_merged() {
    let api = Api::start().await;
    api.post(CONFIG_MAPS, data(json!({"00": ""}))).query("fieldManager", "m00").await.expect(201);
    for key in (1..12).map(|index| format!("{index:02}")) {
        api.patch(config_map("a"), json!({"data": {&key: ""}})).query("fieldManager", format!("m{key}")).await.ok();
    }
    let owners = owners(&api.get(config_map("a")).await.ok());
    assert_eq!(owners.as_object().unwrap().len(), 10);
    assert_eq!(owners["ancient-changes"], json!({"f:data": {".": {}, "f:00": {}, "f:01": {}, "f:02": {}}}));
}

#[tokio::test]
async fn the_record_survives_protobuf() {
    let api = Api::start().await;
    let applied = apply(&api, format!("{PODS}/a"), "ada", typed("v1", "Pod", pod("a"))).await.expect(201);
    let bytes = api.get(format!("{PODS}/a")).accept(protobuf::MEDIA_TYPE).await.body;
    assert_eq!(owners(&protobuf::decode(&bytes, Message::of_kind("v1", "Pod").unwrap()).unwrap()), owners(&applied));
    assert_eq!(api.request(Method::PUT, format!("{PODS}/a")).body(protobuf::MEDIA_TYPE, bytes).await.ok(), applied);
}

#[tokio::test]
async fn the_record_of_the_deepest_object_can_be_sent_back() {
    let api = Api::start().await;
    api.create(DEFINITIONS, widget_definition()).await;
    let deep = (1..coracle_schema::MAX_DEPTH).fold(json!(1), |inner, _| json!({"a": inner}));
    let created = api.create(WIDGETS, widget("a").with(json!({"spec": deep}))).await;
    assert_eq!(api.put(format!("{WIDGETS}/a"), created.clone()).await.ok(), created);
}

#[tokio::test]
async fn a_record_that_would_make_an_object_too_large_is_dropped_unless_it_is_an_applys() {
    let api = Api::start().await;
    api.create(DEFINITIONS, widget_definition()).await;
    let object = widget("a").with(json!({"spec": {"k".repeat(2 << 20): 1}}));
    assert_eq!(owners(&api.create(WIDGETS, object.with(named("b"))).await), json!({}));
    apply(&api, format!("{WIDGETS}/a"), "ada", object).await.refused(413, "RequestEntityTooLarge");
}

#[tokio::test]
async fn an_item_without_its_key_ends_the_tracking() {
    let api = Api::start().await;
    let create = |secret| {
        api.post("/api/v1/namespaces/default/serviceaccounts", named("a").with(json!({"secrets": [secret]}))).dry_run()
    };
    assert_has(&owners(&create(json!({"name": "s"})).await.expect(201)), json!({"unknown": {"f:secrets": {".": {}}}}));
    assert_eq!(owners(&create(json!({})).await.expect(201)), json!({}));
}

#[tokio::test]
async fn a_json_patch_finds_the_record_as_clients_see_it() {
    let api = Api::start().await;
    let created = api.create(CONFIG_MAPS, data(json!({"x": "1", "y": "1"}))).await;
    let send = |operation| api.patch_as("application/json-patch+json", config_map("a"), json!([operation]));
    for (path, value) in [("", &created), ("/metadata", &created["metadata"])] {
        assert_eq!(send(json!({"op": "test", "path": path, "value": value})).await.ok(), created);
    }
    let disowned = send(json!({"op": "remove", "path": "/metadata/managedFields/0/fieldsV1/f:data/f:x"})).await.ok();
    assert_eq!(disowned["metadata"]["managedFields"][0]["fieldsV1"], json!({"f:data": {".": {}, "f:y": {}}}));
}

#[tokio::test]
async fn a_client_cannot_send_a_folded_record() {
    let api = Api::start().await;
    let created = api.create(CONFIG_MAPS, data(json!({"x": "1"}))).await;
    let forged = created["metadata"]["managedFields"][0].with(json!({FOLDED_FIELDS: r#"{"f:forged":{}}"#}));
    let metadata = json!({"managedFields": [forged]});
    for request in [
        api.put(config_map("a"), created.with_metadata(metadata.clone())),
        api.patch(config_map("a"), json!({"metadata": metadata})),
    ] {
        let reply = request.await;
        assert_eq!(reply.ok(), created);
        assert!(reply.warnings()[0].contains("unknown field"), "{:?}", reply.warnings());
    }
}
