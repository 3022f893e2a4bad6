//! What every cluster starts with.

use coracle_store::Folder;

use super::*;

#[tokio::test]
async fn each_default_is_valid_and_in_the_form_that_a_write_would_store() {
    let api = Api::start().await;
    for (plural, count) in [("clusterroles", 68), ("clusterrolebindings", 49), ("roles", 7), ("rolebindings", 7)] {
        let list = api.get(format!("/apis/{RBAC}/v1/{plural}")).await.ok();
        assert_eq!(list["items"].as_array().unwrap().len(), count, "{plural}");
        for object in list["items"].as_array().unwrap() {
            let scope = object["metadata"]["namespace"].as_str().map(|namespace| format!("namespaces/{namespace}/"));
            let path = format!("/apis/{RBAC}/v1/{}{plural}/{}", scope.unwrap_or_default(), name(object));
            assert_eq!(version(&api.put(&path, object.clone()).await.ok()), version(object), "{path}");
        }
    }
}

#[tokio::test]
async fn the_aggregated_roles_work_from_the_start() {
    let api = Api::start().await;
    let reads = [PODS, "/api/v1/namespaces/default/secrets", ROLES];
    for (role, codes) in [("view", [200, 403, 403]), ("edit", [200, 200, 403]), ("admin", [200; 3])] {
        api.create(BINDINGS, binding(role, "ClusterRole", role)).await;
        for (path, code) in reads.into_iter().zip(codes) {
            api.get(path).by_ann().await.expect(code);
        }
    }
}

#[tokio::test]
async fn a_restart_restores_what_is_missing_and_keeps_what_was_added() {
    let directory = tempfile::tempdir().unwrap();
    let folder = Folder::lock(directory.path()).unwrap();
    let start = async |authorities: &str| {
        Api::start_with(|options| {
            options.folder = Some(folder.clone());
            options.authentication.client_authorities = Some(authorities.into());
        })
        .await
    };
    let [deleted, changed, kept] =
        ["cluster-admin", "system:discovery", "system:basic-user"].map(|name| format!("{CLUSTER_ROLES}/{name}"));
    let (bound, added) = (format!("{CLUSTER_BINDINGS}/system:discovery"), rule("get", "", "pods"));
    let api = start("old").await;
    let original = api.get(&changed).await.ok()["rules"][0].take();
    api.delete(&deleted).await.ok();
    api.patch(&changed, json!({"rules": [added], "metadata": {"labels": null}})).await.ok();
    let opt_out = json!({"annotations": {"rbac.authorization.kubernetes.io/autoupdate": "false"}});
    api.patch(&kept, json!({"rules": [added], "metadata": opt_out})).await.ok();
    api.patch(&bound, json!({"subjects": [{"kind": "User", "name": "ann"}]})).await.ok();
    drop(api);

    let api = start("new").await;
    assert!(api.exists(&deleted).await);
    let labels = json!({"kubernetes.io/bootstrapping": "rbac-defaults"});
    assert_has(&api.get(&changed).await.ok(), json!({"rules": [added, original], "metadata": {"labels": labels}}));
    assert_eq!(api.get(&kept).await.ok()["rules"], json!([added]));
    assert_has(&api.get(&bound).await.ok(), json!({"subjects": [{"name": "ann"}, {"name": "system:authenticated"}]}));
    let published = api.get("/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication").await.ok();
    assert_eq!(published["data"], json!({"client-ca-file": "new"}));
    let revision = version(&api.get(CLUSTER_ROLES).await.ok());
    drop(api);
    assert_eq!(version(&start("new").await.get(CLUSTER_ROLES).await.ok()), revision);
}
