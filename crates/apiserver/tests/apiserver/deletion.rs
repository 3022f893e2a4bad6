use jiff::Timestamp;
use serde_json::Value;
use serde_json::json;

use crate::support::*;

const ORPHAN: &str = "orphan";
const FOREGROUND: &str = "foregroundDeletion";
const JOBS: &str = "/apis/batch/v1/namespaces/default/jobs";

fn policy(name: &str) -> Value {
    json!({"propagationPolicy": name})
}

fn job(name: &str) -> Value {
    named(name).with(json!({"spec": {"template": {"spec": pod(name)["spec"].with(json!({"restartPolicy": "Never"}))}}}))
}

fn scheduled_pod(name: &str) -> Value {
    pod(name).with(json!({"spec": {"nodeName": "node"}}))
}

/// Its deletion time in seconds, and its grace period.
fn mark(object: &Value) -> (i64, i64) {
    let time: Timestamp = object["metadata"]["deletionTimestamp"].as_str().unwrap().parse().unwrap();
    (time.as_second(), object["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap())
}

#[tokio::test]
async fn a_removal_answers_with_a_status_or_for_some_kinds_the_object() {
    let api = Api::start().await;
    let uid = api.create(DEPLOYMENTS, deployment("a")).await["metadata"]["uid"].take();
    let details = json!({"group": "apps", "kind": "deployments", "name": "a", "uid": uid});
    let status = api.delete(format!("{DEPLOYMENTS}/a")).await.ok();
    assert_has(&status, json!({"kind": "Status", "status": "Success", "code": null, "details": details}));

    let accounts = "/api/v1/namespaces/default/serviceaccounts";
    api.create(accounts, named("a")).await;
    assert_eq!(api.delete(format!("{accounts}/a")).await.ok()["kind"], "ServiceAccount");
}

#[tokio::test]
async fn the_policy_becomes_a_finalizer() {
    let api = Api::start().await;
    let rows: [(&[&str], Value, u16, &[&str]); 11] = [
        (&[], json!({}), 200, &[]),
        (&[], json!({"gracePeriodSeconds": 30}), 200, &[]),
        (&[], json!({"orphanDependents": false}), 200, &[]),
        (&[], json!({"orphanDependents": true}), 200, &[ORPHAN]),
        (&[], policy("Orphan"), 200, &[ORPHAN]),
        (&[], policy("Foreground"), 200, &[FOREGROUND]),
        (&[ORPHAN], json!({}), 200, &[ORPHAN]),
        (&[ORPHAN], policy("Background"), 200, &[]),
        (&[ORPHAN, HOLD], policy("Orphan"), 200, &[ORPHAN, HOLD]),
        (&[ORPHAN, HOLD], policy("Foreground"), 200, &[HOLD, FOREGROUND]),
        (&[FOREGROUND, HOLD], json!({"orphanDependents": false}), 202, &[HOLD]),
    ];
    for (row, (before, options, code, after)) in rows.into_iter().enumerate() {
        let name = format!("row-{row}");
        api.create(CONFIG_MAPS, named(&name).with_metadata(json!({"finalizers": before}))).await;
        let reply = api.delete(config_map(&name)).json(options).await.expect(code);
        assert_eq!(api.exists(config_map(&name)).await, !after.is_empty(), "{name}");
        if !after.is_empty() {
            assert_has(&reply, json!({"metadata": {"finalizers": after, "deletionGracePeriodSeconds": 0}}));
        }
    }
}

#[tokio::test]
async fn a_repeated_delete_may_change_the_policy_and_counts_no_generation() {
    let api = Api::start().await;
    api.create(DEPLOYMENTS, deployment("a")).await;
    let path = format!("{DEPLOYMENTS}/a");
    let first = api.delete(&path).json(policy("Foreground")).await.ok();
    assert_eq!(api.delete(&path).await.ok(), first);
    let second = api.delete(&path).json(policy("Orphan")).await.ok();
    assert_has(&second, json!({"metadata": {"generation": 2, "finalizers": [ORPHAN]}}));
    assert_eq!(mark(&second), mark(&first));
    api.delete(&path).json(policy("Background")).await.ok();
    assert!(!api.exists(&path).await);
}

#[tokio::test]
async fn a_job_orphans_by_default_and_an_event_never_does() {
    let api = Api::start().await;
    api.create(JOBS, job("a")).await;
    let reply = api.delete(format!("{JOBS}/a")).await;
    assert_eq!(reply.ok()["metadata"]["finalizers"], json!([ORPHAN]));
    assert!(reply.warnings()[0].starts_with("child pods are preserved by default"));

    let events = "/api/v1/namespaces/default/events";
    api.create(events, named("a").with(json!({"involvedObject": {"namespace": "default"}}))).await;
    assert_eq!(api.delete(format!("{events}/a")).json(policy("Orphan")).await.ok()["status"], "Success");
}

#[tokio::test]
async fn without_a_collector_a_policy_neither_adds_nor_removes_finalizers() {
    let api = Api::start_with(|options| options.garbage_collection = false).await;
    for options in [json!({}), policy("Orphan"), policy("Foreground")] {
        api.create(JOBS, job("a")).await;
        api.delete(format!("{JOBS}/a")).json(options).await.ok();
        assert!(!api.exists(format!("{JOBS}/a")).await);
    }
    api.create(CONFIG_MAPS, named("a").with_metadata(json!({"finalizers": [ORPHAN]}))).await;
    api.delete(config_map("a")).json(policy("Sideways")).await.invalid(&["propagationPolicy"]);
    let marked = api.delete(config_map("a")).json(policy("Background")).await.ok();
    assert_eq!(marked["metadata"]["finalizers"], json!([ORPHAN]));
}

#[tokio::test]
async fn options_come_from_the_body_or_else_the_query_and_are_checked() {
    let api = Api::start().await;
    api.create(CONFIG_MAPS, named("a")).await;
    let delete = || api.delete(config_map("a"));
    delete().raw_query("orphanDependents=true&propagationPolicy=Orphan").await.invalid(&["propagationPolicy"]);
    delete().query("gracePeriodSeconds", "soon").await.refused(400, "BadRequest");
    let status = delete().json(json!({"dryRun": ["a", "b"]})).await.invalid(&["dryRun"]);
    assert_has(
        &status["details"]["causes"],
        json!([{"message": r#"Unsupported value: ["a","b"]: supported values: "All""#}]),
    );
    for field in ["uid", "resourceVersion"] {
        let status = delete().json(json!({"preconditions": {field: "1"}})).await.refused(409, "Conflict");
        assert_eq!(status["details"]["kind"], "ConfigMap");
    }
    delete().query("propagationPolicy", "Orphan").json(json!({})).await.ok();
    assert!(!api.exists(config_map("a")).await);
}

#[tokio::test]
async fn a_mark_can_be_neither_forged_nor_undone() {
    let api = Api::start().await;
    api.create(CONFIG_MAPS, named("a").held()).await;
    let patch = |metadata| api.patch(config_map("a"), json!({"metadata": metadata}));
    patch(json!({"deletionTimestamp": "2030-01-01T00:00:00Z"})).await.invalid(&["metadata.deletionTimestamp"]);
    let marked = api.delete(config_map("a")).await.ok();
    assert_eq!(patch(json!({"deletionTimestamp": null, "deletionGracePeriodSeconds": null})).await.ok(), marked);
    patch(json!({"deletionGracePeriodSeconds": 5})).await.invalid(&["metadata.deletionGracePeriodSeconds"]);
    patch(json!({"finalizers": [HOLD, "example.com/more"]})).await.invalid(&["metadata.finalizers"]);
    assert_eq!(patch(json!({"labels": {"k": "v"}})).await.ok()["metadata"]["labels"]["k"], "v");
}

#[tokio::test]
async fn the_update_that_clears_the_last_finalizer_removes_and_is_never_stored() {
    let api = Api::start().await;
    api.create(CONFIG_MAPS, named("a").held()).await;
    let marked = api.delete(config_map("a")).await.ok();
    let mut watch = api.watch_changes(CONFIG_MAPS).await;
    let cleared = marked.with(json!({"metadata": {"finalizers": null, "managedFields": null}, "data": {"k": "v"}}));
    for request in [api.put(config_map("a"), cleared.clone()).dry_run(), api.put(config_map("a"), cleared.clone())] {
        assert_eq!(request.await.ok().with_metadata(json!({"managedFields": null})), cleared);
    }
    assert_has(&watch.expect("DELETED").await, json!({"metadata": {"finalizers": [HOLD]}, "data": null}));
}

/// A Namespace with neither list of finalizers is left as a crash between a deletion's two writes would leave it.
#[tokio::test]
async fn an_update_removes_a_marked_object_that_had_no_finalizers() {
    let api = Api::start().await;
    let path = format!("{NAMESPACES}/a");
    api.create(NAMESPACES, named("a")).await;
    api.put(format!("{path}/finalize"), named("a")).await.ok();
    api.delete(&path).await.ok();
    let marked = api.get(&path).await.ok();
    assert!(marked["metadata"]["deletionTimestamp"].is_string());
    assert_has(&marked, json!({"metadata": {"finalizers": null}, "spec": {"finalizers": null}}));
    assert_eq!(api.put(&path, marked.clone()).await.ok(), marked);
    assert!(!api.exists(&path).await);
}

#[tokio::test]
async fn a_grace_period_can_only_shrink() {
    let api = Api::start().await;
    api.create(PODS, scheduled_pod("a").held()).await;
    let path = format!("{PODS}/a");
    let delete = |seconds: i64| api.delete(&path).query("gracePeriodSeconds", seconds);
    let marked = delete(3000).await.ok();
    assert_eq!(delete(4000).query("propagationPolicy", "Orphan").await.ok(), marked);
    assert_eq!(api.delete(&path).await.ok(), marked);
    assert_eq!(mark(&delete(1000).await.ok()), (mark(&marked).0 - 2000, 1000));
    assert_eq!(mark(&delete(-5).await.ok()).1, 1);
    api.release(&path).await;
    assert!(api.exists(&path).await, "an update does not cut the grace period short");
    delete(0).await.ok();
    assert!(!api.exists(&path).await);
}

#[tokio::test]
async fn only_a_pod_that_may_be_running_gets_grace() {
    let api = Api::start().await;
    for pod in [pod("unscheduled"), scheduled_pod("failed"), scheduled_pod("running"), pod("held").held()] {
        api.create(PODS, pod).await;
    }
    api.patch(format!("{PODS}/failed/status"), json!({"status": {"phase": "Failed"}})).await.ok();
    let mut watch = api.watch_changes(PODS).await;
    for (name, grace) in [("unscheduled", 0), ("failed", 0), ("running", 30), ("held", 0)] {
        assert_eq!(mark(&api.delete(format!("{PODS}/{name}")).await.ok()).1, grace, "{name}");
    }
    watch.sees(&["MODIFIED unscheduled", "DELETED unscheduled", "MODIFIED failed", "DELETED failed"]).await;
    assert_eq!(api.get(PODS).await.names(), ["held", "running"]);
}

#[tokio::test]
async fn deleting_a_collection_returns_what_it_listed() {
    let api = Api::start().await;
    for object in [named("a"), named("b").held(), named("c")] {
        api.create(CONFIG_MAPS, object).await;
    }
    assert_eq!(api.delete(CONFIG_MAPS).query("fieldSelector", "metadata.name!=c").await.names(), ["a", "b"]);
    assert_eq!(api.get(CONFIG_MAPS).await.names(), ["b", "c"]);
    api.delete("/api/v1/configmaps").await.refused(405, "MethodNotAllowed");
}

#[tokio::test]
async fn finalizers_and_owners_are_validated() {
    let api = Api::start().await;
    let create = |metadata| api.post(CONFIG_MAPS, named("a").with_metadata(metadata));
    create(json!({"finalizers": [ORPHAN, FOREGROUND]})).await.invalid(&["metadata.finalizers"]);
    create(json!({"finalizers": ["plain"]})).await.invalid(&["metadata.finalizers[0]"]);
    let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": "absent", "uid": "1", "controller": true});
    let owned_by = |owners: &[Value]| create(json!({"ownerReferences": owners}));
    owned_by(&[owner.with(json!({"uid": null}))]).await.invalid(&["metadata.ownerReferences.uid"]);
    owned_by(&[owner.with(json!({"kind": "Event"}))]).await.invalid(&["metadata.ownerReferences"]);
    owned_by(&[owner.clone(), owner.with(json!({"uid": "2"}))]).await.invalid(&["metadata.ownerReferences"]);
    let reply = owned_by(&[owner.clone(), owner.clone()]).await;
    assert_eq!(reply.expect(201)["metadata"]["ownerReferences"], json!([owner]));
    assert!(reply.warnings()[0].contains("duplicate entries"));
}
