//! What keeps a deposed leader's controllers from acting.

use coracle_apiserver::{ApiServer, Caller, Options};
use coracle_client::{Api, Client, Patch, ResourceType};
use serde_json::{Value, json};

#[tokio::test]
async fn a_leader_writes_only_while_the_lease_names_it() {
    let server = ApiServer::start(Options::default()).await.unwrap();
    let api = |caller, resource| -> Api<Value> {
        Client::from_service(server.service(caller)).dynamic(&resource).within("default").reading()
    };
    let leases =
        api(Caller::administrator("admin"), ResourceType::namespaced("coordination.k8s.io/v1", "Lease", "leases"));
    let maps = api(
        Caller::leader("controllers", "default", "lead", "one"),
        ResourceType::namespaced("v1", "ConfigMap", "configmaps"),
    );
    let held = |name: &str| json!({"metadata": {"name": name, "finalizers": ["example.com/hold"]}});
    let code = |error: coracle_client::Error| error.status().map(|status| status.code);
    assert_eq!(maps.create(&held("early")).await.err().and_then(code), Some(403));

    leases.create(&json!({"metadata": {"name": "lead"}, "spec": {"holderIdentity": "one"}})).await.unwrap();
    maps.create(&held("marked")).await.unwrap();
    maps.create(&held("kept")).await.unwrap();
    maps.delete("marked").await.unwrap();

    leases.patch("lead", Patch::merge(json!({"spec": {"holderIdentity": "two"}}))).await.unwrap();
    let release = Patch::merge(json!({"metadata": {"finalizers": null}}));
    assert_eq!(maps.patch("marked", release).await.err().and_then(code), Some(403));
    assert_eq!(maps.delete("kept").await.err().and_then(code), Some(403));
    assert_eq!(maps.delete_all().await.err().and_then(code), Some(403));
    assert_eq!(maps.list().await.unwrap().items.len(), 2);
}
