//! A program that depends on the two libraries and on nothing else of Coracle's.

use std::sync::Arc;

use coracle_client::{Client, ResourceExt};
use coracle_runtime::{BoxError, Context, Manager, Next};
use k8s_openapi::api::{apps::v1::ReplicaSet, core::v1::Pod};

async fn reconcile(set: Arc<ReplicaSet>, context: Context) -> Result<Next, BoxError> {
    println!("{} is among {} Pods", set.name_any(), context.cached::<Pod>().await?.len());
    Ok(Next::Done)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let client = Client::infer()?;
    println!("{} Pods", client.namespaced::<Pod>("default").list().await?.items.len());
    let mut manager = Manager::new(client);
    manager.controller::<ReplicaSet>("counter").owns::<Pod>().reconcile(reconcile);
    Ok(manager.run().await?)
}
