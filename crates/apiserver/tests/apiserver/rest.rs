use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn an_object_is_created_read_replaced_and_deleted() {
    let api = Api::start().await;
    let created = api.create(CONFIG_MAPS, named("a").with(json!({"data": {"k": "1"}}))).await;
    assert_has(&created, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default"}}));
    assert_eq!(api.get(config_map("a")).await.ok(), created);
    let status = api.post(CONFIG_MAPS, named("a")).await.refused(409, "AlreadyExists");
    assert_eq!(status["details"], json!({"kind": "configmaps", "name": "a"}));

    let replaced = api.put(config_map("a"), created.with(json!({"data": {"k": "2"}}))).await.ok();
    assert_has(&replaced, json!({"metadata": {"uid": created["metadata"]["uid"]}, "data": {"k": "2"}}));
    assert!(version(&replaced) > version(&created));

    api.delete(config_map("a")).await.ok();
    api.get(config_map("a")).await.refused(404, "NotFound");
    api.put(config_map("a"), named("a")).await.refused(404, "NotFound");
    api.delete(config_map("a")).await.refused(404, "NotFound");
}

#[tokio::test]
async fn the_server_owns_its_part_of_the_metadata() {
    let api = Api::start().await;
    let long_ago = "2001-01-01T00:00:00Z";
    let forged = json!({"uid": "mine", "creationTimestamp": long_ago, "deletionTimestamp": long_ago});
    let created = api.create(CONFIG_MAPS, named("a").with_metadata(forged)).await;
    assert_ne!(created["metadata"]["uid"], "mine");
    assert_ne!(created["metadata"]["creationTimestamp"], long_ago);
    assert_has(&created, json!({"metadata": {"deletionTimestamp": null}}));

    let forged = json!({"metadata": {"generation": 9, "creationTimestamp": long_ago}});
    assert_eq!(api.patch(config_map("a"), forged).await.ok(), created, "nothing changed, so nothing is written");
}

#[tokio::test]
async fn a_name_is_generated_from_its_prefix() {
    let api = Api::start().await;
    let created = api.create(CONFIG_MAPS, json!({"metadata": {"generateName": "web-"}})).await;
    assert_eq!(name(&created).strip_prefix("web-").unwrap().len(), 5);
    api.post(CONFIG_MAPS, json!({})).await.invalid(&["metadata.name"]);
}

#[tokio::test]
async fn an_update_must_be_about_the_stored_object() {
    let api = Api::start().await;
    let stale = api.create(CONFIG_MAPS, named("a")).await;
    api.put(config_map("a"), named("a").with(json!({"data": {"k": "v"}}))).await.ok();
    api.put(config_map("a"), stale).await.refused(409, "Conflict");
    api.put(config_map("a"), named("a").with_metadata(json!({"uid": "other"}))).await.refused(409, "Conflict");
    api.put(config_map("a"), named("b")).await.refused(400, "BadRequest");
    api.put(config_map("a"), named("a").with_metadata(json!({"namespace": "other"}))).await.refused(400, "BadRequest");
}

#[tokio::test]
async fn a_lease_is_created_by_put_and_then_needs_its_version() {
    let api = Api::start().await;
    let lease = "/apis/coordination.k8s.io/v1/namespaces/default/leases/a";
    api.put(lease, named("a")).await.expect(201);
    api.put(lease, named("a")).await.invalid(&["metadata.resourceVersion"]);
}

#[tokio::test]
async fn spec_and_status_are_written_apart_and_only_the_spec_counts_generations() {
    let api = Api::start().await;
    let both = |replicas| json!({"spec": {"replicas": replicas}, "status": {"replicas": replicas}});
    let state = |generation, wanted, observed: Option<i32>| json!({"metadata": {"generation": generation}, "spec": {"replicas": wanted}, "status": {"replicas": observed}});
    assert_has(&api.create(DEPLOYMENTS, deployment("a").with(both(2))).await, state(1, 2, None));
    assert_has(&api.patch(format!("{DEPLOYMENTS}/a/status"), both(3)).await.ok(), state(1, 2, Some(3)));
    assert_has(&api.patch(format!("{DEPLOYMENTS}/a"), both(4)).await.ok(), state(2, 4, Some(3)));
}

#[tokio::test]
async fn scale_reads_and_writes_the_replicas() {
    let api = Api::start().await;
    api.create(DEPLOYMENTS, deployment("a")).await;
    let scale = format!("{DEPLOYMENTS}/a/scale");
    let scaled = api.patch(&scale, json!({"spec": {"replicas": 3}})).await.ok();
    assert_has(&scaled, json!({"kind": "Scale", "spec": {"replicas": 3}, "status": {"selector": "app=a"}}));
    assert_eq!(api.get(format!("{DEPLOYMENTS}/a")).await.ok()["spec"]["replicas"], 3);
    api.patch(&scale, json!({"spec": {"replicas": -1}})).await.invalid(&["spec.replicas"]);
}

#[tokio::test]
async fn a_dry_run_answers_and_stores_nothing() {
    let api = Api::start().await;
    api.create(CONFIG_MAPS, named("a")).await;
    let before = api.get(CONFIG_MAPS).await.ok();
    api.post(CONFIG_MAPS, named("b")).dry_run().await.expect(201);
    api.post(CONFIG_MAPS, named("a")).dry_run().await.refused(409, "AlreadyExists");
    assert_eq!(api.patch(config_map("a"), json!({"data": {"k": "v"}})).dry_run().await.ok()["data"]["k"], "v");
    api.delete(config_map("a")).dry_run().await.ok();
    api.delete(CONFIG_MAPS).query("propagationPolicy", "Orphan").dry_run().await.ok();
    assert_eq!(api.get(CONFIG_MAPS).await.ok(), before);
}

#[tokio::test]
async fn only_a_dry_run_may_create_with_a_resource_version() {
    let api = Api::start().await;
    let exported = named("a").with_metadata(json!({"resourceVersion": "5"}));
    api.post(CONFIG_MAPS, exported.clone()).dry_run().await.expect(201);
    api.post(CONFIG_MAPS, exported).await.expect(500);
}

#[tokio::test]
async fn racing_patches_all_land_and_survive_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let folder = coracle_store::Folder::lock(folder.path()).unwrap();
    let start = || Api::start_with(|options| options.folder = Some(folder.clone()));
    let api = start().await;
    api.create(CONFIG_MAPS, named("a")).await;
    let patches = (0..16).map(|key| api.patch(config_map("a"), json!({"data": {key.to_string(): "v"}})).into_future());
    assert!(join_all(patches).await.iter().all(|reply| reply.code == 200));
    let stored = api.get(config_map("a")).await.ok();
    assert_eq!(stored["data"].as_object().unwrap().len(), 16);
    drop(api);
    assert_eq!(start().await.get(config_map("a")).await.ok(), stored);
}
