//! Garbage collection while a definition's conversion webhook is dead.

use std::time::Duration;

use coracle_client::{Api, Patch, Propagation};
use coracle_cluster::{Cluster, Options, Store};
use serde_json::{Value, json};

async fn api(cluster: &Cluster, api_version: &str, kind: &str) -> Api<Value> {
    let resource = cluster.client().resolve(api_version, kind).await.unwrap();
    cluster.client().dynamic(&resource).within(if resource.namespaced { "doomed" } else { "" }).reading()
}

async fn goes(api: &Api<Value>, name: &str) {
    let gone = coracle_runtime::wait_until(api, name, |object| object.is_none());
    tokio::time::timeout(Duration::from_secs(60), gone).await.unwrap().unwrap();
}

fn owned(name: &str, owner: &Value) -> Value {
    let Value::Object(metadata) = &owner["metadata"] else { panic!("{owner} has no metadata") };
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": metadata["name"], "uid": metadata["uid"], "blockOwnerDeletion": true});
    json!({"metadata": {"name": name, "ownerReferences": [reference]}})
}

/// Widgets are stored in `v1`, and the collector prefers `v2`. Nothing listens where the webhook should.
async fn define_widgets(cluster: &Cluster) {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let versions =
        ["v1", "v2"].map(|name| json!({"name": name, "served": true, "storage": name == "v1", "schema": schema}));
    let webhook = json!({"clientConfig": {"url": format!("https://{closed}/")}, "conversionReviewVersions": ["v1"]});
    let spec = json!({
        "group": "example.com", "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
        "versions": versions, "conversion": {"strategy": "Webhook", "webhook": webhook},
    });
    let definitions = api(cluster, "apiextensions.k8s.io/v1", "CustomResourceDefinition").await;
    definitions.create(&json!({"metadata": {"name": "widgets.example.com"}, "spec": spec})).await.unwrap();
}

#[tokio::test]
async fn a_dead_conversion_webhook_holds_up_no_deletion_even_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let start = async || {
        let mut options = Options::default();
        (options.folder, options.store) = (Some(folder.path().into()), Store::File);
        Cluster::start(options).await.unwrap()
    };
    let policies = [
        ("background", Propagation::Background),
        ("foreground", Propagation::Foreground),
        ("orphan", Propagation::Orphan),
    ];
    let cluster = start().await;
    api(&cluster, "v1", "Namespace").await.create(&json!({"metadata": {"name": "doomed"}})).await.unwrap();
    define_widgets(&cluster).await;
    for (name, _) in policies {
        let owner = api(&cluster, "v1", "ConfigMap").await.create(&json!({"metadata": {"name": name}})).await.unwrap();
        let mut dependent = owned(name, &owner);
        api(&cluster, "v1", "Secret").await.create(&dependent).await.unwrap();
        (dependent["apiVersion"], dependent["kind"]) = ("example.com/v1".into(), "Widget".into());
        api(&cluster, "example.com/v1", "Widget").await.create(&dependent).await.unwrap();
    }
    cluster.stop().await;

    let cluster = start().await;
    let failure = api(&cluster, "example.com/v2", "Widget").await.patch("orphan", Patch::merge(json!({}))).await;
    assert!(failure.unwrap_err().to_string().contains("conversion webhook"));
    let owners = api(&cluster, "v1", "ConfigMap").await;
    let dependents = [api(&cluster, "v1", "Secret").await, api(&cluster, "example.com/v1", "Widget").await];
    for (name, policy) in policies {
        owners.delete(name).propagation(policy).await.unwrap();
        goes(&owners, name).await;
        for dependents in &dependents {
            match name {
                "orphan" => assert!(dependents.get(name).await.unwrap()["metadata"]["ownerReferences"].is_null()),
                _ => goes(dependents, name).await,
            }
        }
    }
    let namespaces = api(&cluster, "v1", "Namespace").await;
    namespaces.delete("doomed").await.unwrap();
    goes(&namespaces, "doomed").await;
}
