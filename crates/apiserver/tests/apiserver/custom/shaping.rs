//! Pruning and defaults.

use serde_json::json;

use super::*;

#[tokio::test]
async fn unknown_fields_go_unless_they_are_preserved() {
    let parts = json!({"type": "array", "items": record(json!({"id": string()}))});
    let free = anything().with(record(json!({"known": record(json!({"id": string()}))})));
    let api = defining(with_spec(record(json!({"parts": parts, "free": free, "inner": embedded()})))).await;
    let spec = json!({
        "parts": [{"id": "a", "junk": 1}], "free": {"junk": [2.0, null], "known": {"junk": 1}},
        "inner": {"apiVersion": "v1", "kind": "A", "metadata": {"name": "a", "junk": 1}},
    });
    let reply = api.post(WIDGETS, holding("a", spec.clone())).await;
    let kept = json!({
        "parts": [{"id": "a"}], "free": {"junk": [2, null], "known": {}},
        "inner": {"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}},
    });
    assert_eq!(reply.expect(201)["spec"], kept);
    let unknown = ["free.known.junk", "inner.metadata.junk", "parts[0].junk"];
    assert_eq!(reply.warnings(), unknown.map(|path| format!("unknown field \"spec.{path}\"")));
    api.post(WIDGETS, holding("b", spec)).query("fieldValidation", "Strict").await.refused(400, "BadRequest");
    api.post(WIDGETS, holding("b", json!({"inner": {"kind": 1}}))).await.refused(400, "BadRequest");
}

#[tokio::test]
async fn defaults_fill_what_is_absent_or_meaninglessly_null() {
    let three = json!({"type": "integer", "default": 3});
    let inner = record(json!({"n": three}));
    let api = defining(with_spec(record(json!({
        "size": three, "maybe": three.with(json!({"nullable": true})), "text": string(), "lazy": inner,
        "eager": inner.with(json!({"default": {}})), "list": {"type": "array", "items": three},
    }))))
    .await;
    let created =
        api.create(WIDGETS, holding("a", json!({"size": null, "maybe": null, "text": null, "list": [null, 0]}))).await;
    assert_eq!(created["spec"], json!({"size": 3, "maybe": null, "eager": {"n": 3}, "list": [3, 0]}));
}

#[tokio::test]
async fn a_status_that_a_create_drops_gets_its_default() {
    let status = record(json!({"phase": string()})).with(json!({"default": {"phase": "New"}}));
    let version = served("v1", record(json!({"status": status}))).with(json!({"subresources": {"status": {}}}));
    let api = defining(with_versions([version])).await;
    let created = api.create(WIDGETS, widget("a").with(json!({"status": {"phase": "Done"}}))).await;
    assert_eq!(created["status"]["phase"], "New");
}

#[tokio::test]
async fn an_object_is_read_through_the_schema_of_today() {
    let api = defining(with_spec(record(json!({"old": string()})))).await;
    let created = api.create(WIDGETS, holding("a", json!({"old": "x"}))).await;
    let untouched = api.create(WIDGETS, widget("b")).await;
    redefine(&api, with_spec(record(json!({"new": {"type": "string", "default": "y"}})))).await;
    let shown = created.with(json!({"spec": {"old": null, "new": "y"}}));
    for _ in 0..2 {
        assert_eq!(api.get(WIDGETS).await.ok()["items"], json!([shown, untouched]));
    }
    assert_eq!(api.get(WIDGETS).watch().await.expect("ADDED").await, shown);

    let rewritten = api.patch(WIDGET, json!({})).await.ok();
    assert!(version(&rewritten) > version(&created), "an empty update stores what was only shown");
    assert_eq!(rewritten["metadata"]["generation"], 1);
    assert_eq!(api.patch(WIDGET, json!({})).await.ok(), rewritten);
}

#[tokio::test]
async fn defaults_cannot_blow_up_a_small_request() {
    let item = record(json!({"text": {"type": "string", "default": "x".repeat(100_000)}}));
    let api = defining(with_spec(json!({"type": "array", "items": item}))).await;
    api.post(WIDGETS, holding("a", vec![json!({}); 100_000].into())).await.refused(400, "BadRequest");
}
