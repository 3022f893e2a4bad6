use serde_json::json;

use crate::support::*;

const TEAM: &str = "/api/v1/namespaces/team";
const TEAM_MAPS: &str = "/api/v1/namespaces/team/configmaps";

#[tokio::test]
async fn the_system_namespaces_exist_and_three_cannot_be_deleted() {
    let api = Api::start().await;
    assert_eq!(api.get(NAMESPACES).await.names(), ["default", "kube-node-lease", "kube-public", "kube-system"]);
    for name in ["default", "kube-public", "kube-system"] {
        api.delete(format!("{NAMESPACES}/{name}")).await.refused(403, "Forbidden");
    }
    api.delete(NAMESPACES).await.refused(405, "MethodNotAllowed");
}

#[tokio::test]
async fn a_plain_update_changes_neither_finalizers_nor_phase() {
    let api = Api::start().await;
    let created = api.create(NAMESPACES, named("team")).await;
    assert_has(&created, json!({"spec": {"finalizers": ["kubernetes"]}, "status": {"phase": "Active"}}));
    let forged = json!({"metadata": {"labels": null}, "spec": {"finalizers": []}, "status": {"phase": "Terminating"}});
    assert_eq!(api.patch(TEAM, forged.clone()).await.ok(), created);
    api.patch(format!("{TEAM}/status"), forged.clone()).await.invalid(&["status.Phase"]);
    api.patch(format!("{TEAM}/finalize"), forged).await.refused(405, "MethodNotAllowed");
}

#[tokio::test]
async fn a_namespace_goes_when_both_lists_of_finalizers_are_empty() {
    let api = Api::start().await;
    api.create(NAMESPACES, named("team").held()).await;
    let marked = api.delete(TEAM).await.ok();
    assert_has(&marked, json!({"metadata": {"deletionGracePeriodSeconds": null}, "status": {"phase": "Terminating"}}));
    assert_eq!(api.delete(TEAM).await.ok(), marked);
    let released = api.release(TEAM).await;
    assert!(api.exists(TEAM).await);
    api.put(format!("{TEAM}/finalize"), released.with(json!({"spec": null}))).await.ok();
    assert!(!api.exists(TEAM).await);
}

#[tokio::test]
async fn deleting_a_namespace_has_rules_of_its_own() {
    let api = Api::start().await;
    api.create(NAMESPACES, named("team")).await;
    let status = api.delete(TEAM).json(json!({"preconditions": {"uid": "other"}})).await.refused(409, "Conflict");
    assert_eq!(status["details"]["kind"], "namespaces");
    let marked = api.delete(TEAM).query("orphanDependents", false).await.expect(202);
    assert_eq!(marked["metadata"]["finalizers"], json!(["foregroundDeletion"]));
}

#[tokio::test]
async fn a_terminating_namespace_refuses_only_creation() {
    let api = Api::start().await;
    api.create(NAMESPACES, named("team")).await;
    api.create(TEAM_MAPS, named("a")).await;
    api.delete(TEAM).await.ok();
    let status = api.post(TEAM_MAPS, json!({"metadata": {"generateName": "web-"}})).await.refused(403, "Forbidden");
    let cause = json!({"reason": "NamespaceTerminating", "field": "metadata.namespace"});
    assert_has(&status, json!({"details": {"name": "web-", "causes": [cause]}}));
    api.put(format!("{TEAM}/limitranges/a"), named("a")).await.refused(403, "Forbidden");
    api.patch(format!("{TEAM_MAPS}/a"), json!({"data": {"k": "v"}})).await.ok();
    api.delete(format!("{TEAM_MAPS}/a")).await.ok();
}

#[tokio::test]
async fn a_missing_namespace_refuses_creation_unless_the_plugin_is_off() {
    let api = Api::start().await;
    let status = api.post(TEAM_MAPS, named("a")).await.refused(404, "NotFound");
    assert_eq!(status["details"], json!({"kind": "namespaces", "name": "team"}));
    let lax = Api::start_with(|options| options.admission.disable("NamespaceLifecycle").unwrap()).await;
    lax.post(TEAM_MAPS, named("a")).await.expect(201);
}
