use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn only_a_strategic_patch_merges_lists_by_key() {
    let api = Api::start().await;
    api.create(DEPLOYMENTS, deployment("a")).await;
    let containers = |list| json!({"spec": {"template": {"spec": {"containers": list}}}});
    let patch = containers(json!([{"name": "side", "image": "side:1"}]));
    let send = |media_type| api.patch_as(media_type, format!("{DEPLOYMENTS}/a"), patch.clone()).dry_run();
    let side = json!({"name": "side", "imagePullPolicy": "IfNotPresent"});
    assert_has(&send(STRATEGIC_PATCH).await.ok(), containers(json!([side, {"name": "app"}])));
    assert_has(&send(MERGE_PATCH).await.ok(), containers(json!([side])));
    send("application/json").await.refused(415, "UnsupportedMediaType");
}

#[tokio::test]
async fn a_strategic_patch_cannot_change_the_type() {
    let api = Api::start().await;
    let created = api.create(CONFIG_MAPS, named("a")).await;
    let retyped = json!({"apiVersion": "v2", "kind": "Secret"});
    assert_eq!(api.patch_as(STRATEGIC_PATCH, config_map("a"), retyped.clone()).await.ok(), created);
    api.patch(config_map("a"), retyped).await.invalid(&["patch"]);
}

#[tokio::test]
async fn a_json_patch_applies_whole_or_not_at_all() {
    let api = Api::start().await;
    let created = api.create(CONFIG_MAPS, named("a")).await;
    let patch = |name| {
        let add = json!({"op": "add", "path": "/data", "value": {"k": "v"}});
        api.patch_as(JSON_PATCH, config_map("a"), json!([add, {"op": "test", "path": "/metadata/name", "value": name}]))
    };
    patch("b").await.refused(422, "Invalid");
    assert_eq!(api.get(config_map("a")).await.ok(), created);
    assert_eq!(patch("a").await.ok()["data"], json!({"k": "v"}));
}

#[tokio::test]
async fn a_json_patch_may_count_from_the_end_and_omit_a_value() {
    let api = Api::start().await;
    api.create(CONFIG_MAPS, named("a").with_metadata(json!({"finalizers": ["x/1", "x/2"], "labels": {"k": "v"}})))
        .await;
    let patch = |operation| api.patch_as(JSON_PATCH, config_map("a"), json!([operation])).dry_run();
    for (operation, index, expected) in [
        ("remove", -1, json!(["x/1"])),
        ("replace", -2, json!(["x/3", "x/2"])),
        ("add", -1, json!(["x/1", "x/2", "x/3"])),
        ("add", -3, json!(["x/3", "x/1", "x/2"])),
    ] {
        let step = json!({"op": operation, "path": format!("/metadata/finalizers/{index}"), "value": "x/3"});
        assert_eq!(patch(step).await.ok()["metadata"]["finalizers"], expected, "{operation} {index}");
    }
    patch(json!({"op": "remove", "path": "/metadata/finalizers/-3"})).await.refused(422, "Invalid");
    let cleared = patch(json!({"op": "add", "path": "/metadata/labels"})).await.ok();
    assert_has(&cleared, json!({"metadata": {"labels": null}}));
}

#[tokio::test]
async fn a_patched_object_is_checked_like_any_other() {
    let api = Api::start().await;
    api.create(CONFIG_MAPS, named("a")).await;
    let patch = |metadata| api.patch(config_map("a"), json!({"metadata": metadata}));
    patch(json!({"resourceVersion": "1"})).await.refused(409, "Conflict");
    patch(json!({"name": "b"})).await.refused(400, "BadRequest");
    patch(json!({"uid": "other"})).await.invalid(&["metadata.uid"]);
    patch(json!({"labels": 1})).await.invalid(&["patch"]);
    patch(json!({"lables": {}})).query("fieldValidation", "Strict").await.invalid(&["patch"]);
    api.patch(config_map("b"), json!({})).await.refused(404, "NotFound");
}
