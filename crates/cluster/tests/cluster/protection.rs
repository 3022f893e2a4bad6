//! The finalizers that protect storage.

use std::time::Duration;

use coracle_client::{Api, Patch};
use coracle_cluster::{Cluster, Options};
use serde_json::{Value, json};

async fn api(cluster: &Cluster, name: &str) -> Api<Value> {
    let discovery = cluster.client().discovery().await.unwrap();
    let resource = &discovery.by_name(name).unwrap().resource;
    cluster.client().dynamic(resource).within(if resource.namespaced { "default" } else { "" }).reading()
}

/// Deletes `held` and `free`, of which only the first is in use. It is still there when the other has gone.
async fn only_the_free_one_goes(api: &Api<Value>) {
    for name in ["held", "free"] {
        assert!(api.delete(name).await.unwrap().object().is_some());
    }
    goes(api, "free").await;
    api.get("held").await.unwrap();
}

async fn goes(api: &Api<Value>, name: &str) {
    let gone = coracle_runtime::wait_until(api, name, |object| object.is_none());
    tokio::time::timeout(Duration::from_secs(60), gone).await.unwrap().unwrap();
}

fn claim(name: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}})
}

#[tokio::test]
async fn a_claim_stays_while_a_scheduled_pod_mounts_it() {
    let cluster = Cluster::start(Options::default()).await.unwrap();
    let (claims, pods) = (api(&cluster, "pvc").await, api(&cluster, "pods").await);
    for (name, node) in [("held", Some("node")), ("free", None)] {
        claims.create(&claim(name)).await.unwrap();
        let volumes = json!([{"name": "v", "persistentVolumeClaim": {"claimName": name}}]);
        let spec = json!({"nodeName": node, "volumes": volumes, "containers": [{"name": "c", "image": "i"}]});
        pods.create(&json!({"metadata": {"name": name}, "spec": spec})).await.unwrap();
    }
    only_the_free_one_goes(&claims).await;
    pods.delete("held").grace_period(Duration::ZERO).await.unwrap();
    goes(&claims, "held").await;
}

#[tokio::test]
async fn a_volume_stays_while_it_is_bound() {
    let cluster = Cluster::start(Options::default()).await.unwrap();
    let (volumes, phase) = (api(&cluster, "pv").await, |phase| Patch::merge(json!({"status": {"phase": phase}})));
    for name in ["held", "free"] {
        let spec =
            json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}});
        volumes.create(&json!({"metadata": {"name": name}, "spec": spec})).await.unwrap();
    }
    volumes.status().patch("held", phase("Bound")).await.unwrap();
    only_the_free_one_goes(&volumes).await;
    volumes.status().patch("held", phase("Released")).await.unwrap();
    goes(&volumes, "held").await;
}

#[tokio::test]
async fn an_attributes_class_stays_while_a_claim_names_it() {
    let cluster = Cluster::start(Options::default()).await.unwrap();
    let (classes, claims) = (api(&cluster, "vac").await, api(&cluster, "pvc").await);
    for name in ["held", "free"] {
        classes
            .create(&json!({"metadata": {"name": name}, "driverName": "example.com", "parameters": {"a": "b"}}))
            .await
            .unwrap();
    }
    let mut user = claim("user");
    user["spec"]["volumeAttributesClassName"] = "held".into();
    claims.create(&user).await.unwrap();
    only_the_free_one_goes(&classes).await;
    claims.delete("user").await.unwrap();
    goes(&classes, "held").await;
}
