use serde_json::{Value, json};

use super::{CLAIMS, cause, claim, pod_with};
use crate::support::*;

async fn limited(limit: Value) -> Api {
    let api = Api::start().await;
    api.create(
        "/api/v1/namespaces/default/limitranges",
        json!({"metadata": {"name": "r"}, "spec": {"limits": [limit]}}),
    )
    .await;
    api
}

#[tokio::test]
async fn a_range_fills_in_what_a_container_leaves_out() {
    let api = limited(json!({"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}, "defaultRequest": {"cpu": "100m", "memory": "1Mi"}})).await;
    let pod = api.create(PODS, pod_with("p", json!({"resources": {"requests": {"cpu": "200m"}}}), json!({}))).await;
    let resources = json!({"requests": {"cpu": "200m", "memory": "1Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}});
    assert_eq!(pod["spec"]["containers"][0]["resources"], resources);
    let note = "LimitRanger plugin set: memory request for container main; cpu, memory limit for container main";
    assert_eq!(pod["metadata"]["annotations"]["kubernetes.io/limit-ranger"], note);
}

#[tokio::test]
async fn a_range_bounds_pods_and_claims() {
    let resources = json!({"resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "3"}}});
    let sidecar =
        json!({"name": "side", "image": "i", "restartPolicy": "Always", "resources": {"limits": {"cpu": "2"}}});
    for (limit, expected) in [
        (json!({"type": "Pod", "max": {"cpu": "4"}}), "maximum cpu usage per Pod is 4, but limit is 5"),
        (
            json!({"type": "Pod", "min": {"memory": "1Mi"}}),
            "minimum memory usage per Pod is 1Mi.  No request is specified",
        ),
        (
            json!({"type": "Container", "min": {"cpu": "1500m"}}),
            "minimum cpu usage per Container is 1500m, but request is 1",
        ),
        (
            json!({"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}}),
            "cpu max limit to request ratio per Container is 2, but provided ratio is 3.000000",
        ),
    ] {
        let pod = pod_with("p", resources.clone(), json!({"initContainers": [sidecar]}));
        assert_eq!(cause(&limited(limit).await.post(PODS, pod).await), expected);
    }
    let api = limited(json!({"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}})).await;
    api.create(CLAIMS, claim("fits", "1Gi")).await;
    assert_eq!(
        cause(&api.post(CLAIMS, claim("big", "2Gi")).await),
        "maximum storage usage per PersistentVolumeClaim is 1Gi, but request is 2Gi"
    );
}
