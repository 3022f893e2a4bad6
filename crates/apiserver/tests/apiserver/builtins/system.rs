//! The objects that the server makes, and the verdicts that it adds.

use coracle_store::Folder;
use serde_json::json;

use crate::support::*;

const SERVICES: &str = "/api/v1/namespaces/default/services";
const SERVICE: &str = "/api/v1/namespaces/default/services/kubernetes";
const ENDPOINTS: &str = "/api/v1/namespaces/default/endpoints/kubernetes";
const SLICE: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes";
const NODE_CRITICAL: &str = "/apis/scheduling.k8s.io/v1/priorityclasses/system-node-critical";

#[tokio::test]
async fn the_kubernetes_service_follows_the_listener() {
    let directory = tempfile::tempdir().unwrap();
    let folder = Folder::lock(directory.path()).unwrap();
    for port in [6443, 7443] {
        let address = Some(([127, 0, 0, 1], port).into());
        let api = Api::start_with(|options| (options.folder, options.address) = (Some(folder.clone()), address)).await;
        let spec = json!({"clusterIP": "10.96.0.1", "ports": [{"port": 443, "targetPort": port}]});
        assert_has(&api.get(SERVICE).await.ok(), json!({"spec": spec}));
        let subset = json!({"addresses": [{"ip": "127.0.0.1"}], "ports": [{"port": port}]});
        assert_has(&api.get(ENDPOINTS).await.ok(), json!({"subsets": [subset]}));
        assert_has(&api.get(SLICE).await.ok(), json!({"addressType": "IPv4", "ports": [{"port": port}]}));
    }
}

#[tokio::test]
async fn the_servers_own_objects_are_in_their_final_form() {
    let api = Api::start_with(|options| options.address = Some(([127, 0, 0, 1], 6443).into())).await;
    let network =
        ["servicecidrs/kubernetes", "ipaddresses/10.96.0.1"].map(|path| format!("/apis/networking.k8s.io/v1/{path}"));
    for path in [SERVICE, ENDPOINTS, SLICE, NODE_CRITICAL, &network[0], &network[1]] {
        let stored = api.get(path).await.ok();
        assert_eq!(api.put(path, stored.clone()).await.ok(), stored);
    }
}

#[tokio::test]
async fn the_kubernetes_service_comes_back() {
    let api = Api::start().await;
    let mut watch = api.watch_changes(SERVICES).await;
    api.delete(SERVICE).await.ok();
    assert_has(
        &watch.until("ADDED").await,
        json!({"metadata": {"name": "kubernetes"}, "spec": {"clusterIP": "10.96.0.1"}}),
    );
}

#[tokio::test]
async fn a_dropped_topology_still_counts_as_a_change_of_a_slice() {
    let api = Api::start_with(|options| options.address = Some(([192, 0, 2, 1], 6443).into())).await;
    let mut slice = api.get(SLICE).await.ok();
    slice["endpoints"][0]["deprecatedTopology"] = json!({"a": "b"});
    let expected = json!({"metadata": {"generation": 2}, "endpoints": [{"deprecatedTopology": null}]});
    assert_has(&api.put(SLICE, slice).await.ok(), expected);
}

#[tokio::test]
async fn a_system_priority_class_cannot_be_deleted() {
    let api = Api::start().await;
    api.delete(NODE_CRITICAL).await.refused(403, "Forbidden");
    assert_eq!(api.get(NODE_CRITICAL).await.ok()["value"], 2_000_001_000);
}

#[tokio::test]
async fn an_aggregated_api_is_unavailable_and_not_discovered() {
    let (api, collection) = (Api::start().await, "/apis/apiregistration.k8s.io/v1/apiservices");
    let spec = json!({"group": "example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1});
    api.post(collection, named("other").with(json!({"spec": spec}))).await.invalid(&["metadata.name"]);
    let local = api.create(collection, named("v1.example.com").with(json!({"spec": spec}))).await;
    assert_has(&local["status"], json!({"conditions": [{"type": "Available", "status": "True"}]}));

    let service = json!({"spec": {"service": {"namespace": "default", "name": "metrics"}}});
    let remote = api.patch(format!("{collection}/v1.example.com"), service).await.ok();
    assert_has(&remote, json!({"spec": {"service": {"port": 443}}, "status": {"conditions": [{"status": "False"}]}}));
    assert!(!api.exists("/apis/example.com/v1").await);
}

#[tokio::test]
async fn admin_access_to_devices_needs_a_labelled_namespace() {
    let (api, claims) = (Api::start().await, "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims");
    let request = json!({"name": "gpu", "exactly": {"deviceClassName": "gpu", "adminAccess": true}});
    let claim = named("a").with(json!({"spec": {"devices": {"requests": [request]}}}));
    api.post(claims, claim.clone()).await.invalid(&["spec.devices.requests[0].adminAccess"]);
    let label = json!({"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}});
    api.patch(format!("{NAMESPACES}/default"), label).await.ok();
    api.create(claims, claim).await;
}
