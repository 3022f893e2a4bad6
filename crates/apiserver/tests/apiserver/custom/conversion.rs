//! Several versions. `v1` is stored and has a `colour`, which `v2` calls `hue`.

use serde_json::{Value, json};

use super::*;
use crate::support::hook::Hook;

const NEWER: &str = "/apis/example.com/v2/namespaces/default/widgets";
const NEWER_WIDGET: &str = "/apis/example.com/v2/namespaces/default/widgets/a";

fn two_versions() -> Value {
    let version = |name, field: &str, schema: Value| {
        let path = format!(".spec.{field}");
        served(name, record(json!({"spec": record(json!({field: schema, "size": {"type": "integer"}}))}))).with(json!({
            "selectableFields": [{"jsonPath": path}], "additionalPrinterColumns": [{"name": field, "type": "string", "jsonPath": path}],
        }))
    };
    with_versions([version("v1", "colour", string()), version("v2", "hue", json!({"type": "string", "maxLength": 4}))])
}

fn newer(name: &str, hue: &str) -> Value {
    holding(name, json!({"hue": hue})).with(json!({"apiVersion": "example.com/v2"}))
}

fn answer(review: &Value) -> Value {
    let request = &review["request"];
    let (from, to) =
        if request["desiredAPIVersion"] == "example.com/v2" { ("colour", "hue") } else { ("hue", "colour") };
    // What it leaves under the old name is pruned.
    let convert = |object: &Value| {
        object.with(json!({"apiVersion": request["desiredAPIVersion"], "spec": {to: object["spec"][from]}}))
    };
    let objects: Value = request["objects"].as_array().unwrap().iter().map(convert).collect();
    let response = json!({"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects});
    review.with(json!({"request": null, "response": response}))
}

async fn converting(edit: fn(&mut Value)) -> (Api, Hook) {
    let hook = Hook::start(move |review: Value| async move {
        let mut reply = answer(&review);
        edit(&mut reply);
        reply
    })
    .await;
    let webhook = json!({"clientConfig": hook.client_config(), "conversionReviewVersions": ["v9", "v1"]});
    (
        defining(two_versions().with(json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})))
            .await,
        hook,
    )
}

#[tokio::test]
async fn without_a_webhook_each_version_keeps_the_fields_that_it_knows() {
    let api = defining(two_versions()).await;
    api.create(WIDGETS, holding("a", json!({"colour": "red", "size": 1}))).await;
    assert_eq!(api.get(NEWER_WIDGET).await.ok()["spec"], json!({"size": 1}));
    api.post(NEWER, newer("b", "purple")).await.invalid(&["spec.hue"]);
    assert_eq!(api.create(NEWER, newer("b", "red")).await["spec"], json!({}));
}

#[tokio::test]
async fn a_deprecated_version_points_to_a_newer_one() {
    let old = served("v1beta1", anything()).with(json!({"deprecated": true}));
    let api = defining(with_versions([old, served("v1", anything())])).await;
    let warnings = api.get("/apis/example.com/v1beta1/widgets").await.warnings();
    assert_eq!(warnings, ["example.com/v1beta1 Widget is deprecated; use example.com/v1 Widget"]);
}

#[tokio::test]
async fn the_webhook_converts_on_every_verb() {
    let (api, hook) = converting(|_| {}).await;
    api.create(WIDGETS, holding("b", json!({"colour": "purple"}))).await;
    assert!(hook.heard().is_empty());
    let mut watch = api.get(NEWER).watch().await;
    assert_eq!(watch.expect("ADDED").await["spec"], json!({"hue": "purple"}));

    let created = api.create(NEWER, newer("a", "red").held()).await;
    assert_eq!(created["spec"], json!({"hue": "red"}));
    assert_eq!(watch.expect("ADDED").await, created);
    assert_eq!(api.get(WIDGET).await.ok()["spec"], json!({"colour": "red"}));
    assert_eq!(api.put(NEWER_WIDGET, created.clone()).await.ok(), created);
    let patched = api.patch(NEWER_WIDGET, json!({"spec": {"hue": "blue"}})).await.ok();
    assert_has(&patched, json!({"metadata": {"generation": 2}, "spec": {"hue": "blue"}}));
    assert_eq!(watch.expect("MODIFIED").await, patched);

    let calls = hook.heard().len();
    assert_has(&api.get(NEWER).await.ok(), json!({"items": [patched, {"spec": {"hue": "purple"}}]}));
    assert_eq!(hook.heard().len(), calls + 1);
    assert_eq!(api.get(NEWER_WIDGET).view("Table").await.ok()["rows"][0]["cells"], json!(["a", "blue"]));

    assert_eq!(api.delete(NEWER_WIDGET).await.ok()["spec"], patched["spec"]);
    let last = api.release(NEWER_WIDGET).await;
    assert_has(&watch.until("DELETED").await, json!({"apiVersion": "example.com/v2", "spec": last["spec"]}));
    assert_has(&api.delete(NEWER).await.ok(), json!({"items": [{"spec": {"hue": "purple"}}]}));
}

#[tokio::test]
async fn fields_are_selected_after_conversion() {
    let (api, _hook) = converting(|_| {}).await;
    api.create(NEWER, newer("a", "red")).await;
    api.create(NEWER, newer("b", "blue")).await;
    let red = || api.get(NEWER).query("fieldSelector", "spec.hue=red");
    assert_eq!(red().await.names(), ["a"]);
    assert_eq!(red().view("PartialObjectMetadataList").await.names(), ["a"]);
    let mut watch = red().watch().await;
    for (name, spec) in [
        ("b", json!({"size": 1})),
        ("a", json!({"size": 1})),
        ("a", json!({"colour": "tan"})),
        ("b", json!({"colour": "red"})),
    ] {
        api.patch(format!("{WIDGETS}/{name}"), json!({"spec": spec})).await.ok();
    }
    watch.sees(&["ADDED a", "MODIFIED a", "DELETED a", "ADDED b"]).await;
}

#[tokio::test]
async fn a_webhook_may_change_no_metadata_but_labels_and_annotations() {
    let (api, _hook) = converting(|reply| {
        let object = &mut reply["response"]["convertedObjects"][0];
        *object = object.with_metadata(json!({"labels": {"converted": "yes"}, "generation": 9, "finalizers": [HOLD]}));
    })
    .await;
    api.create(WIDGETS, widget("a")).await;
    let expected = json!({"labels": {"converted": "yes"}, "generation": 1, "finalizers": null});
    assert_has(&api.get(NEWER_WIDGET).await.ok()["metadata"], expected);
}

#[tokio::test]
async fn a_wrong_answer_fails_the_request() {
    fn object(reply: &mut Value) -> &mut Value {
        &mut reply["response"]["convertedObjects"][0]
    }
    type Edit = fn(&mut Value);
    let cases: [(Edit, _); 9] = [
        (|reply| *reply = "nonsense".into(), "not JSON"),
        (|reply| reply["kind"] = "Other".into(), "expected webhook response of"),
        (|reply| reply["response"]["uid"] = "other".into(), "expected response.uid"),
        (|reply| reply["response"]["result"] = json!({"status": "Failure", "message": "no hue"}), "failed: no hue"),
        (|reply| reply["response"]["convertedObjects"] = json!([]), "returned 0 objects, expected 1"),
        (|reply| *object(reply) = 1.into(), "invalid groupVersion"),
        (|reply| object(reply)["kind"] = "Other".into(), "invalid kind"),
        (|reply| object(reply)["metadata"]["name"] = "other".into(), "must have the same name"),
        (|reply| object(reply)["metadata"]["labels"] = json!({"a b": "c"}), "invalid metadata"),
    ];
    for (edit, complaint) in cases {
        let (api, _hook) = converting(edit).await;
        api.create(WIDGETS, widget("a")).await;
        let status = api.get(NEWER_WIDGET).await.expect(500);
        assert!(status["message"].as_str().unwrap().contains(complaint), "{status}");
        api.post(NEWER, newer("b", "red")).await.expect(500);
        assert_eq!(api.get(NEWER).watch().await.expect("ERROR").await["code"], 500);
    }
}

#[tokio::test]
async fn the_collectors_requests_need_no_webhook() {
    let (api, hook) = converting(|_| {}).await;
    api.create(NEWER, newer("a", "red").held()).await;
    let calls = hook.heard().len();
    let mut watch = api.get(NEWER).view("PartialObjectMetadata").watch().await;
    assert_eq!(api.get(NEWER).view("PartialObjectMetadataList").await.names(), ["a"]);
    api.delete(NEWER_WIDGET).view("PartialObjectMetadata").await.ok();
    api.patch(NEWER_WIDGET, json!({"metadata": {"finalizers": null}})).view("PartialObjectMetadata").await.ok();
    watch.sees(&["ADDED a", "MODIFIED a", "DELETED a"]).await;
    assert_eq!(hook.heard().len(), calls);
}

#[tokio::test]
async fn a_version_that_is_not_served_stands_in_only_for_those_who_could_serve_it() {
    const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
    let (api, hook) = converting(|_| {}).await;
    api.create(WIDGETS, widget("a")).await;
    api.patch_as(JSON_PATCH, DEFINITION, json!([{"op": "replace", "path": "/spec/versions/0/served", "value": false}]))
        .await
        .ok();
    let rules = json!({"rules": [{"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["patch"]}]});
    api.create(format!("{RBAC}/clusterroles"), named("patcher").with(rules)).await;
    let binding =
        json!({"roleRef": {"kind": "ClusterRole", "name": "patcher"}, "subjects": [{"kind": "User", "name": "ada"}]});
    api.create(format!("{RBAC}/clusterrolebindings"), named("patcher").with(binding)).await;

    let hold = || api.patch(NEWER_WIDGET, json!({}).held()).view("PartialObjectMetadata");
    hold().await.ok();
    assert!(hook.heard().is_empty());
    hold().header("impersonate-user", "ada").await.ok();
    assert!(!hook.heard().is_empty());
}
