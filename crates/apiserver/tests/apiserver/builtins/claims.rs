use serde_json::json;

use crate::support::*;

const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";

#[tokio::test]
async fn a_bound_claim_grows_and_shrinks_back_to_above_its_capacity() {
    let path = format!("{CLAIMS}/a");
    // Otherwise the plugin that asks the claim's class would answer first.
    let api = Api::start_with(|options| options.admission.disable("PersistentVolumeClaimResize").unwrap()).await;
    let size = |amount: &str| json!({"spec": {"resources": {"requests": {"storage": amount}}}});
    api.create(CLAIMS, named("a").with(size("1Gi")).with(json!({"spec": {"accessModes": ["ReadWriteOnce"]}}))).await;
    api.patch(&path, size("3Gi")).await.invalid(&["spec"]);

    api.patch(format!("{path}/status"), json!({"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}))
        .await
        .ok();
    api.patch(&path, size("3Gi")).await.ok();
    api.patch(&path, size("2Gi")).await.ok();
    api.patch(&path, size("1Gi")).await.invalid(&["spec.resources.requests.storage"]);
}
