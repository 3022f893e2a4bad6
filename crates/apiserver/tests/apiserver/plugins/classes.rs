use serde_json::json;

use super::{CLAIMS, cause, claim, pod_with};
use crate::support::*;

const PRIORITY_CLASSES: &str = "/apis/scheduling.k8s.io/v1/priorityclasses";
const STORAGE_CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

#[tokio::test]
async fn a_pod_takes_its_priority_from_its_class() {
    let (api, pod) = (Api::start().await, |spec| pod_with("p", json!({}), spec));
    let admitted = async |spec| api.post(PODS, pod(spec)).dry_run().await.expect(201)["spec"].take();
    assert_has(&admitted(json!({})).await, json!({"priority": 0, "preemptionPolicy": "PreemptLowerPriority"}));
    api.create(
        PRIORITY_CLASSES,
        json!({"metadata": {"name": "usual"}, "value": 5, "globalDefault": true, "preemptionPolicy": "Never"}),
    )
    .await;
    assert_has(
        &admitted(json!({})).await,
        json!({"priority": 5, "priorityClassName": "usual", "preemptionPolicy": "Never"}),
    );
    assert!(
        cause(&api.post(PODS, pod(json!({"priority": 6}))).await)
            .starts_with("the integer value of priority (6) must not")
    );
    assert_eq!(
        cause(&api.post(PODS, pod(json!({"priorityClassName": "none"}))).await),
        "no PriorityClass with name none was found"
    );
    let second =
        api.post(PRIORITY_CLASSES, json!({"metadata": {"name": "other"}, "value": 1, "globalDefault": true})).await;
    assert!(cause(&second).contains("usual is already marked as default"));
}

#[tokio::test]
async fn a_pod_tolerates_a_brief_outage_unless_it_says_otherwise_and_a_node_starts_tainted() {
    let api = Api::start().await;
    let own = json!({"key": "node.kubernetes.io/not-ready", "operator": "Exists"});
    let added = json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    assert_eq!(
        api.create(PODS, pod_with("p", json!({}), json!({"tolerations": [own]}))).await["spec"]["tolerations"],
        json!([own, added])
    );
    assert_eq!(
        api.create("/api/v1/nodes", named("n")).await["spec"]["taints"],
        json!([{"key": own["key"], "effect": "NoSchedule"}])
    );
}

#[tokio::test]
async fn a_runtime_class_sets_overhead_and_placement() {
    let (api, pod) = (Api::start().await, |spec| pod_with("p", json!({}), spec));
    assert_eq!(
        cause(&api.post(PODS, pod(json!({"runtimeClassName": "vm"}))).await),
        r#"pod rejected: RuntimeClass "vm" not found"#
    );
    let class = json!({"metadata": {"name": "vm"}, "handler": "vm", "overhead": {"podFixed": {"cpu": "1"}}, "scheduling": {"nodeSelector": {"a": "b"}}});
    api.create("/apis/node.k8s.io/v1/runtimeclasses", class).await;
    assert!(
        cause(&api.post(PODS, pod(json!({"runtimeClassName": "vm", "nodeSelector": {"a": "c"}}))).await)
            .starts_with("conflict")
    );
    assert!(
        cause(&api.post(PODS, pod(json!({"overhead": {"cpu": "1"}}))).await)
            .contains("without corresponding RuntimeClass")
    );
    assert_has(
        &api.create(PODS, pod(json!({"runtimeClassName": "vm"}))).await["spec"],
        json!({"overhead": {"cpu": "1"}, "nodeSelector": {"a": "b"}}),
    );
}

#[tokio::test]
async fn a_claim_gets_the_default_class_and_grows_only_if_that_allows_it() {
    let api = Api::start().await;
    let metadata = json!({"name": "usual", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}});
    api.create(STORAGE_CLASSES, json!({"metadata": metadata, "provisioner": "example.com/disk"})).await;
    let created = api.create(CLAIMS, claim("c", "1Gi")).await;
    assert_has(
        &created,
        json!({"metadata": {"finalizers": ["kubernetes.io/pvc-protection"]}, "spec": {"storageClassName": "usual"}}),
    );
    api.patch(format!("{CLAIMS}/c/status"), json!({"status": {"phase": "Bound"}})).await.ok();
    let grow = || api.patch(format!("{CLAIMS}/c"), json!({"spec": {"resources": {"requests": {"storage": "2Gi"}}}}));
    assert!(cause(&grow().await).contains("must support resize"));
    api.patch(format!("{STORAGE_CLASSES}/usual"), json!({"allowVolumeExpansion": true})).await.ok();
    grow().await.ok();
}

#[tokio::test]
async fn an_ingress_gets_the_default_class() {
    let api = Api::start().await;
    let metadata = json!({"name": "usual", "annotations": {"ingressclass.kubernetes.io/is-default-class": "true"}});
    api.create(
        "/apis/networking.k8s.io/v1/ingressclasses",
        json!({"metadata": metadata, "spec": {"controller": "example.com/c"}}),
    )
    .await;
    let ingress = json!({"metadata": {"name": "i"}, "spec": {"defaultBackend": {"service": {"name": "s", "port": {"number": 80}}}}});
    assert_eq!(
        api.create("/apis/networking.k8s.io/v1/namespaces/default/ingresses", ingress).await["spec"]["ingressClassName"],
        "usual"
    );
}
