//! Caches of the same Pods on one real server. Only one runs at a time, each time in a new process.

mod peer;
mod report;
mod sides;

use std::{cell::RefCell, collections::BTreeSet, num::NonZeroUsize, time::Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use self::{
    peer::{Peer, Pod},
    report::{Report, Sample},
    sides::{Programs, Side},
};
use super::{
    cores,
    load::{POD, concurrently, pod_name},
    meter,
};
use crate::server::{Reference, Server};

const PODS: &str = "/api/v1/namespaces/cached/pods";

#[derive(clap::Args)]
pub struct Options {
    /// Measure these sides only, as when profiling
    #[arg(long, value_name = "SIDE", value_delimiter = ',')]
    only: Vec<Side>,
    /// How often each side syncs
    #[arg(long, value_name = "N", default_value = "5")]
    rounds: NonZeroUsize,
    /// Pods on the server
    #[arg(long, value_name = "N", default_value = "10000")]
    pods: NonZeroUsize,
    /// Reads of one Pod from each cache, taking each in turn
    #[arg(long, value_name = "N", default_value = "50000")]
    reads: NonZeroUsize,
}

pub async fn run(options: Options) -> Result<()> {
    let Options { only, rounds, pods, reads } = options;
    let sides = BTreeSet::from_iter(if only.is_empty() { Side::value_variants() } else { &only });
    let programs = Programs::build().await?;
    let reference = Reference::install().await?;
    let mut server = reference.start().await?;
    server.await_controllers().await?;
    eprintln!("creating {pods} Pods");
    let expected = fill(&server, pods).await?;
    let size = server.api.download(&format!("{PODS}/{}", pod_name(0)), "application/json").await?.len();

    let mut report = Report::default();
    for round in 1..=rounds.get() {
        for &&side in &sides {
            eprintln!("round {round} of {rounds}: {}", side.label());
            report.record(side, measure(&programs, side, &server, &expected, reads).await.context(side.label())?);
        }
    }

    println!("{}", report.tables());
    println!("Medians. Rounds: {rounds}, each a sync of {pods} Pods ({size} bytes of JSON each) and {reads} reads.");
    println!("{}; {}.", cores(), reference.versions());
    Ok(())
}

/// Returns what a cache must hold, sorted.
async fn fill(server: &Server, count: NonZeroUsize) -> Result<Vec<Pod>> {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "cached"}});
    server.api.create::<IgnoredAny>("/api/v1/namespaces", &namespace).await?;
    let (template, expected) = (serde_json::from_str::<Value>(POD)?, RefCell::new(Vec::new()));
    let containers = template["spec"]["containers"].as_array().context("the fixture has no containers")?.len();
    concurrently(count, async |index| {
        let mut pod = template.clone();
        pod["metadata"]["name"] = pod_name(index).into();
        let metadata = server.api.create::<Value>(PODS, &pod).await?["metadata"].take();
        ensure!(metadata["managedFields"].is_array(), "a Pod has no managedFields for a cache to drop");
        let uid = metadata["uid"].as_str().context("a Pod has no UID")?.into();
        expected.borrow_mut().push(Pod { uid, containers, managed_fields: 0 });
        Ok(())
    })
    .await?;
    let mut expected = expected.into_inner();
    expected.sort();
    Ok(expected)
}

async fn measure(
    programs: &Programs,
    side: Side,
    server: &Server,
    expected: &[Pod],
    reads: NonZeroUsize,
) -> Result<Sample> {
    let (server_before, started) = (meter::await_idle(server).await?, Instant::now());
    let mut peer = Peer::sync(programs.command(side), &server.kubeconfig()).await?;
    let (elapsed, cpu, resident_bytes) = (started.elapsed(), peer.cpu_time()?, peer.resident_bytes()?);
    let server_cpu = meter::await_idle(server).await? - server_before;

    let mut held = peer.list().await?;
    held.sort();
    ensure!(held.len() == expected.len(), "the cache holds {} Pods, not {}", held.len(), expected.len());
    let wrong = held.iter().zip(expected).find(|(held, expected)| held != expected);
    ensure!(wrong.is_none(), "the cache holds the first of these, and should hold the second: {wrong:?}");

    let before_reads = peer.cpu_time()?;
    let found = peer.read(reads).await?;
    ensure!(found == reads.get(), "only {found} of {reads} reads found their Pod");
    Ok(Sample {
        cpu: cpu.as_secs_f64(),
        memory: resident_bytes as f64,
        read: (peer.cpu_time()? - before_reads).as_secs_f64() / found as f64,
        elapsed: elapsed.as_secs_f64(),
        server_cpu: server_cpu.as_secs_f64(),
    })
}
