//! What the test kit costs, on a runtime like that of `#[tokio::test]`. `cargo xtask bench kit` runs this.
//!
//!     kit_costs start ROUNDS | fork ROUNDS OBJECTS | hold CLUSTERS
//!
//! The first two print a line of seconds for each round. The last prints a line, and keeps its clusters until its input
//! ends.

use std::{process::ExitCode, time::Instant};

use coracle_client::{Api, ResourceType};
use coracle_cluster::testing::{Result, TestCluster, wait_for};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let mut arguments = std::env::args().skip(1);
    let (command, counts) = (arguments.next(), arguments.map(|count| count.parse().ok()).collect::<Vec<_>>());
    match (command.as_deref(), &counts[..]) {
        (Some("start"), &[Some(rounds)]) => start(rounds).await?,
        (Some("fork"), &[Some(rounds), Some(objects)]) => fork(rounds, objects).await?,
        (Some("hold"), &[Some(clusters)]) => hold(clusters).await?,
        _ => {
            eprintln!("give `start ROUNDS`, `fork ROUNDS OBJECTS` or `hold CLUSTERS`, as in `kit_costs start 20`");
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn start(rounds: usize) -> Result {
    for _ in 0..rounds {
        time(TestCluster::start()).await?;
    }
    Ok(())
}

async fn fork(rounds: usize, objects: usize) -> Result {
    let parent = TestCluster::start().await?;
    for index in 0..objects {
        let map = json!({"metadata": {"name": format!("map-{index}")}, "data": {"text": "x".repeat(1000)}});
        maps(&parent).create(&map).await?;
    }
    collect_garbage(&parent).await?;
    for _ in 0..rounds {
        time(parent.fork()).await?;
    }
    let copied = maps(&parent.fork().await?).list().await?.items.len();
    assert!(copied >= objects, "a fork has {copied} of {objects} objects");
    Ok(())
}

async fn hold(count: usize) -> Result {
    let mut clusters = Vec::new();
    for _ in 0..count {
        let cluster = TestCluster::start().await?;
        collect_garbage(&cluster).await?;
        clusters.push(cluster);
    }
    println!("holding {}", clusters.len());
    let _ = std::io::stdin().read_line(&mut String::new());
    Ok(())
}

/// Prints how long it takes until a cluster has answered a request, and until its controllers are at work.
async fn time(making: impl Future<Output = Result<TestCluster>>) -> Result {
    let started = Instant::now();
    let cluster = making.await?;
    maps(&cluster).get("absent").optional().await?;
    let answering = started.elapsed();
    collect_garbage(&cluster).await?;
    println!("{} {}", answering.as_secs_f64(), started.elapsed().as_secs_f64());
    Ok(())
}

/// The collector acts only once it has listed every kind.
async fn collect_garbage(cluster: &TestCluster) -> Result {
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": "absent"});
    maps(cluster).create(&json!({"metadata": {"name": "garbage", "ownerReferences": [owner]}})).await?;
    wait_for(&maps(cluster), "garbage").gone().await
}

fn maps(cluster: &TestCluster) -> Api<Value> {
    cluster.client().dynamic(&ResourceType::namespaced("v1", "ConfigMap", "configmaps")).within("default").reading()
}
