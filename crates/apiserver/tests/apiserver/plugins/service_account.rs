use serde_json::json;

use super::{cause, pod_with};
use crate::support::*;

const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";

#[tokio::test]
async fn a_pod_gets_the_default_account_and_a_token_the_moment_its_namespace_exists() {
    let api = Api::start().await;
    api.create(NAMESPACES, named("new")).await;
    let spec = api.create("/api/v1/namespaces/new/pods", pod("p")).await["spec"].take();
    assert_has(&spec, json!({"serviceAccountName": "default", "serviceAccount": "default"}));
    assert_eq!(spec["containers"][0]["volumeMounts"][0]["name"], spec["volumes"][0]["name"]);
    assert_eq!(spec["volumes"][0]["projected"]["sources"][0]["serviceAccountToken"]["expirationSeconds"], 3607);
}

#[tokio::test]
async fn another_account_must_exist_and_passes_on_its_settings() {
    let api = Api::start().await;
    let pod = |name, automount: Option<bool>| {
        pod_with(name, json!({}), json!({"serviceAccountName": "app", "automountServiceAccountToken": automount}))
    };
    assert_eq!(
        cause(&api.post(PODS, pod("a", None)).await),
        r#"error looking up service account default/app: serviceaccount "app" not found"#
    );
    let pull_secrets = json!([{"name": "registry"}]);
    api.create(
        ACCOUNTS,
        json!({"metadata": {"name": "app"}, "automountServiceAccountToken": false, "imagePullSecrets": pull_secrets}),
    )
    .await;
    let spec = api.create(PODS, pod("a", None)).await["spec"].take();
    assert_eq!((spec.get("volumes"), &spec["imagePullSecrets"]), (None, &pull_secrets));
    assert!(api.create(PODS, pod("b", Some(true))).await["spec"]["volumes"].is_array());
}

#[tokio::test]
async fn an_account_can_confine_its_pods_to_its_own_secrets() {
    let api = Api::start().await;
    let metadata = json!({"name": "default", "annotations": {"kubernetes.io/enforce-mountable-secrets": "True"}});
    api.create(ACCOUNTS, json!({"metadata": metadata, "secrets": [{"name": "own"}]})).await;
    let pod = |secret| pod_with(secret, json!({"envFrom": [{"secretRef": {"name": secret}}]}), json!({}));
    api.create(PODS, pod("own")).await;
    assert!(cause(&api.post(PODS, pod("other")).await).contains("\"other\" is not allowed"));
    let debugger = json!({"name": "debug", "image": "i", "envFrom": [{"secretRef": {"name": "other"}}]});
    let added =
        api.patch(format!("{PODS}/own/ephemeralcontainers"), json!({"spec": {"ephemeralContainers": [debugger]}}));
    assert!(cause(&added.await).contains("\"other\" is not allowed"));
}
