use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{CLAIMS, cause, claim, pod_with};
use crate::support::*;

const QUOTAS: &str = "/api/v1/namespaces/default/resourcequotas";

/// Waits until the quota's status says that this much is used.
async fn used(api: &Api, expected: Value) {
    let mut watch = api.get(QUOTAS).watch().await;
    while watch.next().await.unwrap()["object"]["status"]["used"] != expected {}
}

async fn quota(api: &Api, spec: Value, in_use: Value) {
    api.create(QUOTAS, json!({"metadata": {"name": "q"}, "spec": spec})).await;
    used(api, in_use).await;
}

#[tokio::test]
async fn a_quota_counts_what_exists_refuses_more_and_frees_what_goes() {
    let (api, pod) =
        (Api::start().await, |name, cpu| pod_with(name, json!({"resources": {"requests": {"cpu": cpu}}}), json!({})));
    api.create(PODS, pod("a", "600m")).await;
    quota(&api, json!({"hard": {"requests.cpu": "1", "pods": "5"}}), json!({"requests.cpu": "600m", "pods": "1"}))
        .await;
    let expected = "exceeded quota: q, requested: requests.cpu=500m, used: requests.cpu=600m, limited: requests.cpu=1";
    assert_eq!(cause(&api.post(PODS, pod("b", "500m")).await), expected);
    assert_eq!(
        cause(&api.post(PODS, pod_with("b", json!({}), json!({}))).await),
        "failed quota: q: must specify requests.cpu for: main"
    );
    api.post(PODS, pod("b", "400m")).dry_run().await.expect(201);
    api.create(PODS, pod("b", "400m")).await;
    assert_eq!(api.get(format!("{QUOTAS}/q")).await.ok()["status"]["used"], json!({"requests.cpu": "1", "pods": "2"}));
    api.patch(format!("{PODS}/a/status"), json!({"status": {"phase": "Succeeded"}})).await.ok();
    used(&api, json!({"requests.cpu": "400m", "pods": "1"})).await;
    api.delete(format!("{PODS}/b")).await.ok();
    used(&api, json!({"requests.cpu": "0", "pods": "0"})).await;
}

#[tokio::test]
async fn concurrent_creates_never_overdraw_a_quota() {
    let folder = tempfile::tempdir().unwrap();
    let api =
        Api::start_with(|options| options.folder = Some(coracle_store::Folder::lock(folder.path()).unwrap())).await;
    quota(&api, json!({"hard": {"count/configmaps": "7"}}), json!({"count/configmaps": "0"})).await;
    let replies = join_all((0..20).map(|index| api.post(CONFIG_MAPS, named(&format!("m{index}"))).into_future())).await;
    assert_eq!([201, 403].map(|code| replies.iter().filter(|reply| reply.code == code).count()), [7, 13]);
}

#[tokio::test]
async fn scopes_choose_the_pods_that_count() {
    let api = Api::start().await;
    quota(&api, json!({"hard": {"pods": "0"}, "scopes": ["BestEffort", "NotTerminating"]}), json!({"pods": "0"})).await;
    api.create(PODS, pod_with("sized", json!({"resources": {"limits": {"cpu": "1"}}}), json!({}))).await;
    api.create(PODS, pod_with("brief", json!({}), json!({"activeDeadlineSeconds": 5}))).await;
    assert!(cause(&api.post(PODS, pod("plain")).await).starts_with("exceeded quota"));
}

#[tokio::test]
async fn storage_is_counted_in_all_and_by_class() {
    let (api, by_class) = (Api::start().await, "fast.storageclass.storage.k8s.io/persistentvolumeclaims");
    quota(
        &api,
        json!({"hard": {"requests.storage": "2Gi", by_class: "0"}}),
        json!({"requests.storage": "0", by_class: "0"}),
    )
    .await;
    api.create(CLAIMS, claim("a", "1536Mi")).await;
    used(&api, json!({"requests.storage": "1536Mi", by_class: "0"})).await;
    let mut fast = claim("b", "1Mi");
    fast["spec"]["storageClassName"] = "fast".into();
    assert!(cause(&api.post(CLAIMS, fast).await).contains(by_class));
}
