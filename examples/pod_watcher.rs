//! Prints the Pods of the current namespace, and then each one that comes, goes or changes its phase.
//!
//!     cargo run --example pod_watcher [LABEL_SELECTOR]

use coracle_client::Client;
use coracle_runtime::{BoxError, Informers};
use k8s_openapi::api::core::v1::Pod;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let selector = std::env::args().nth(1).unwrap_or_default();
    let client = Client::infer()?;

    // The cache keeps only what the transform returns.
    let phases = Informers::new(client.clone())
        .watch(&client.namespaced::<Pod>(client.namespace()))
        .labels(&selector)
        .transform(|pod| pod.status.and_then(|status| status.phase).unwrap_or_default())
        .start();
    phases.synced().await?;

    let mut changes = phases.subscribe();
    loop {
        let change = changes.next().await?;
        match change.new {
            None => println!("{} is gone", change.key),
            Some(phase) if change.old.as_ref() != Some(&phase) => println!("{} is {phase}", change.key),
            Some(_) => {}
        }
    }
}
