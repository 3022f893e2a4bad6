//! The operator, when the server misbehaves.

use coracle_client::{Patch, ResourceExt};
use coracle_cluster::testing::{
    Result, TestCluster,
    controls::{Fault, Requests},
    wait_for,
};
use coracle_runtime::Informer;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use crate::operator::{Greeting, GreetingSpec, operator};

#[tokio::test]
async fn a_lost_reply_and_a_lagging_watch_create_nothing_twice() -> Result {
    let cluster = TestCluster::start().await?;
    let manager = operator(cluster.user("greeter", &["system:masters"])?.client().clone()).await.unwrap();
    let (cache, mut outcome) = (manager.informers().of::<ConfigMap>(), None);
    manager.run_until(async { outcome = Some(story(&cluster, &cache).await) }).await.unwrap();
    outcome.unwrap()?;

    let creates = cluster.controls().requests(&Requests::all().user("greeter").verb("create"));
    let created: Vec<_> = creates.iter().map(|request| &request.resource).collect();
    assert_eq!(created, ["customresourcedefinitions.apiextensions.k8s.io", "leases.coordination.k8s.io", "configmaps"]);
    Ok(())
}

async fn story(cluster: &TestCluster, cache: &Informer<ConfigMap>) -> Result {
    let greetings = cluster.client().namespaced::<Greeting>("default");
    let maps = cluster.client().namespaced::<ConfigMap>("default");
    let ready = |generation: u32| {
        let condition = json!({"type": "Ready", "status": "True", "observedGeneration": generation});
        wait_for(&greetings, "ada").matching(json!({"status": {"conditions": [condition]}}))
    };
    cache.synced().await?;
    let its_maps = Requests::all().user("greeter").resource("configmaps");
    let lag = cluster.controls().inject(Fault::held_watches().on(its_maps.clone()));
    let loss = cluster.controls().inject(Fault::lost_reply().on(its_maps.verb("create")).times(1));

    // It gets there although neither a reply nor its watch has told it of the ConfigMap.
    let greeting = greetings.create(&Greeting::new("ada", GreetingSpec { to: "Ada".into() })).await?;
    ready(1).await?;
    assert_eq!(loss.hits(), 1);
    assert!(cache.get("default", "ada").is_none(), "the watch does not lag");
    let first = maps.get("ada").await?;

    lag.remove();
    greetings.patch("ada", Patch::merge(json!({"spec": {"to": "Grace"}}))).await?;
    ready(2).await?;
    let mut owned = maps.list().await?.items;
    owned.retain(|map| map.owner_references().iter().any(|owner| Some(&owner.uid) == greeting.uid().as_ref()));
    assert_eq!(Vec::from_iter(owned.iter().map(ResourceExt::uid)), [first.uid()]);
    assert_eq!(owned[0].data.as_ref().unwrap()["message"], "Hello, Grace");
    Ok(())
}
