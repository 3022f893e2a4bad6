use serde_json::Value;
use serde_json::json;

use crate::support::*;

const DEFINITION: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";

async fn with_widgets() -> Api {
    let api = Api::start().await;
    api.create(DEFINITIONS, widget_definition()).await;
    api
}

fn condition<'a>(definition: &'a Value, name: &str) -> &'a Value {
    definition["status"]["conditions"].as_array().unwrap().iter().find(|condition| condition["type"] == name).unwrap()
}

#[tokio::test]
async fn a_definition_is_served_as_soon_as_it_is_created() {
    let api = with_widgets().await;
    let definition = api.get(DEFINITION).await.ok();
    assert_eq!(condition(&definition, "Established")["status"], "True");
    assert_has(&definition["status"], json!({"acceptedNames": {"listKind": "WidgetList"}, "storedVersions": ["v1"]}));
    let resources = json!({"resources": [{"name": "widgets"}, {"name": "widgets/status"}]});
    assert_has(&api.get("/apis/example.com/v1").await.ok(), resources);
    let created = api.create(WIDGETS, widget("a").with(json!({"spec": {"size": 1}, "status": {"size": 1}}))).await;
    assert_has(&created, json!({"metadata": {"generation": 1}, "spec": {"size": 1}, "status": null}));
    assert_has(
        &api.get(WIDGETS).await.ok(),
        json!({"kind": "WidgetList", "metadata": {"continue": ""}, "items": [created]}),
    );
}

#[tokio::test]
async fn custom_resources_differ_from_built_in_ones() {
    let api = with_widgets().await;
    let path = format!("{WIDGETS}/a");
    api.post(WIDGETS, named("a")).await.refused(400, "BadRequest");
    api.post(WIDGETS, widget("a").with(json!({"kind": "Gadget"}))).await.invalid(&["kind"]);
    let reply = api.post(WIDGETS, widget("a").with_metadata(json!({"finalizers": ["plain", "example.com"]}))).await;
    assert!(reply.warnings()[0].contains("domain-qualified finalizer name to avoid"));
    assert!(reply.warnings()[1].contains("domain-qualified finalizer name including a path"));
    assert!(api.patch(&path, json!({"spec": {}})).await.warnings().is_empty(), "only new finalizers are remarked on");
    api.put(&path, widget("a")).await.invalid(&["metadata.resourceVersion"]);
    api.patch(&path, json!({"kind": "Gadget"})).await.invalid(&["kind"]);
    api.patch_as(STRATEGIC_PATCH, &path, json!({})).await.refused(415, "UnsupportedMediaType");
    assert_eq!(api.get(format!("{path}/scale")).await.refused(404, "NotFound")["details"]["name"], "a");
    assert_eq!(api.get("/apis/example.com/v1/gadgets").await.body, "404 page not found\n");
}

#[tokio::test]
async fn a_new_version_shows_the_same_objects_and_ends_old_watches() {
    let api = with_widgets().await;
    api.create(WIDGETS, widget("a")).await;
    let mut watch = api.watch_changes(WIDGETS).await;
    let v1 = &widget_definition()["spec"]["versions"][0];
    api.patch(DEFINITION, json!({"spec": {"versions": [v1, v1.with(json!({"name": "v2", "storage": false}))]}}))
        .await
        .ok();
    assert_eq!(watch.next().await, None);
    assert_eq!(api.get("/apis/example.com").await.ok()["preferredVersion"]["version"], "v2");
    assert_has(
        &api.get("/apis/example.com/v2/widgets").await.ok(),
        json!({"items": [{"apiVersion": "example.com/v2"}]}),
    );
}

#[tokio::test]
async fn a_name_that_is_taken_is_accepted_once_it_is_free() {
    let api = with_widgets().await;
    let rival = json!({"metadata": {"name": "rivals.example.com"}, "spec": {"names": {"plural": "rivals"}}});
    api.create(DEFINITIONS, widget_definition().with(rival)).await;
    let rival = api.get(format!("{DEFINITIONS}/rivals.example.com")).await.ok();
    assert_eq!(condition(&rival, "NamesAccepted")["status"], "False");
    assert!(!api.exists("/apis/example.com/v1/rivals").await);

    let watch = api.get(DEFINITIONS).query("fieldSelector", "metadata.name=rivals.example.com");
    let mut watch = watch.query("resourceVersion", version(&rival)).watch().await;
    api.delete(DEFINITION).await.ok();
    assert_eq!(condition(&watch.expect("MODIFIED").await, "Established")["status"], "True");
    assert!(api.exists("/apis/example.com/v1/rivals").await);
}

#[tokio::test]
async fn deleting_a_definition_deletes_its_objects_and_waits_for_their_finalizers() {
    let api = with_widgets().await;
    api.create(WIDGETS, widget("a")).await;
    api.create(WIDGETS, widget("b").held()).await;
    let (mut widgets, mut definitions) = (api.watch_changes(WIDGETS).await, api.watch_changes(DEFINITIONS).await);
    let status = api.delete(DEFINITION).query("uid", "other").await.refused(409, "Conflict");
    assert_eq!(status["details"]["kind"], "customresourcedefinitions");

    let marked = api.delete(DEFINITION).query("propagationPolicy", "Orphan").await.ok();
    assert_eq!(marked["metadata"]["finalizers"], json!(["customresourcecleanup.apiextensions.k8s.io"]));
    assert_has(condition(&marked, "Terminating"), json!({"status": "True", "reason": "InstanceDeletionPending"}));
    widgets.sees(&["DELETED a", "MODIFIED b"]).await;
    api.post(WIDGETS, widget("c")).await.refused(403, "Forbidden");
    let verbs = &api.get("/apis/example.com/v1").await.ok()["resources"][0]["verbs"];
    assert_eq!(*verbs, json!(["delete", "deletecollection", "get", "list", "watch"]));

    api.release(format!("{WIDGETS}/b")).await;
    widgets.sees(&["DELETED b"]).await;
    assert_eq!(widgets.next().await, None);
    definitions.until("DELETED").await;
    assert!(!api.exists(WIDGETS).await && !api.exists("/apis/example.com").await);
}

#[tokio::test]
async fn a_cleanup_under_way_finishes_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let folder = coracle_store::Folder::lock(folder.path()).unwrap();
    let start = || Api::start_with(|options| options.folder = Some(folder.clone()));
    let api = start().await;
    api.create(DEFINITIONS, widget_definition()).await;
    api.create(WIDGETS, widget("a").held()).await;
    api.delete(DEFINITION).await.ok();
    drop(api);

    let api = start().await;
    let mut definitions = api.watch_changes(DEFINITIONS).await;
    api.release(format!("{WIDGETS}/a")).await;
    assert_eq!(name(&definitions.until("DELETED").await), "widgets.example.com");
}

#[tokio::test]
async fn a_definition_is_validated() {
    let api = Api::start().await;
    let create = |patch| api.post(DEFINITIONS, widget_definition().with(patch));
    create(named("gadgets.example.com")).await.invalid(&["metadata.name"]);
    create(json!({"spec": {"scope": "Galaxy"}})).await.invalid(&["spec.scope"]);
    create(json!({})).await.expect(201);
    api.patch(DEFINITION, json!({"spec": {"scope": "Cluster"}})).await.invalid(&["spec.scope"]);
}
