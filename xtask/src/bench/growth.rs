//! How Coracle's costs grow with the Pods that it stores, and with watchers that each select one node's.

use std::{cell::RefCell, num::NonZeroUsize};

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;

use super::{
    Subject, cores,
    figures::{mebibytes, seconds, three_digits, verdict},
    load::concurrently,
    meter,
    pods::{Encoding, List, Pods},
    watchers::{Watcher, deliver},
};
use crate::server::{Server, Store};

/// The Pods on each node at which the costs are measured.
const STAGES: [usize; 3] = [2, 20, 30];
/// By how much a cost may grow from the first stage to the second.
const TARGET: f64 = 1.5;
const NODE_LISTS: usize = 20;

#[derive(clap::Args)]
pub struct Options {
    /// Nodes, in hundreds. Each gets 2 Pods, then 20 and then 30
    #[arg(long, value_name = "N", default_value = "50")]
    hundreds: NonZeroUsize,
    #[command(flatten)]
    subject: Subject,
}

pub async fn run(options: Options) -> Result<()> {
    let mut server = options.subject.build().await?.start(Store::File).await?;
    server.await_controllers().await?;
    let pods = Pods::in_new_namespace(&server.api, "stored", Encoding::Json).await?;
    let fleet = Fleet { server, pods, nodes: options.hundreds.get() * 100 };
    fleet.fill().await?;
    println!("\n| Watchers | CPU per patch, with its event | Patches a second | Memory |\n|--:|--:|--:|--:|");
    for watchers in [fleet.nodes / 100, fleet.nodes / 10, fleet.nodes] {
        fleet.watch(watchers).await?;
    }
    println!("\n{}.", cores());
    Ok(())
}

struct Fleet {
    server: Server,
    pods: Pods,
    nodes: usize,
}

impl Fleet {
    /// Each stage measures the creates that give every node its last two Pods.
    async fn fill(&self) -> Result<()> {
        let Self { server, pods, nodes } = self;
        let create = async |first: usize, end: usize| {
            let Some(count) = NonZeroUsize::new((end - first) * nodes) else { return Ok(()) };
            concurrently(count, async |offset| {
                let node = format!("node-{}", offset % nodes);
                pods.create(&server.api, first * nodes + offset, |pod| pod["spec"]["nodeName"] = node.into()).await
            })
            .await
        };
        meter::await_idle(server).await?;
        let (idle, mut reached, mut costs) = (server.resident_bytes()?, 0, Vec::new());
        println!("| Pods | Memory | Memory per Pod | Time per create | CPU per create | CPU to list one node's |");
        println!("|--:|--:|--:|--:|--:|--:|");
        for stage in STAGES {
            create(reached, stage - 2).await?;
            let cost = meter::measure(server, 2 * nodes, create(stage - 2, stage)).await?;
            let (memory, count, time) = (server.resident_bytes()?, stage * nodes, cost.per_second().recip());
            let each = memory.saturating_sub(idle) as f64 / count as f64;
            // The first also reads each new Pod's fields, once for all.
            self.list_node(0, stage).await?;
            let lists = async {
                for node in 0..NODE_LISTS {
                    self.list_node(node, stage).await?;
                }
                Ok(())
            };
            let list = meter::measure(server, NODE_LISTS, lists).await?;
            let times = [time, cost.cpu_seconds_each(), list.cpu_seconds_each()].map(seconds).join(" | ");
            println!("| {count} | {} | {} KiB | {times} |", mebibytes(memory as f64), three_digits(each / 1024.0));
            costs.push([each, time]);
            reached = stage;
        }
        for (index, name) in ["Memory per Pod", "Time per create"].into_iter().enumerate() {
            let (ratio, [from, to]) = (costs[1][index] / costs[0][index], [0, 1].map(|stage| STAGES[stage] * nodes));
            println!(
                "\n{name} from {from} to {to} Pods: {ratio:.2}×; at most {TARGET}×, {}.",
                verdict(ratio <= TARGET)
            );
        }
        Ok(())
    }

    async fn list_node(&self, node: usize, expected: usize) -> Result<()> {
        let list: List<IgnoredAny> = self.server.api.get(&on_node(node)).await?;
        ensure!(list.items.len() == expected, "node {node} has {} Pods, not {expected}", list.items.len());
        Ok(())
    }

    /// However many watchers there are, the patches are as many, and each reaches just one.
    async fn watch(&self, count: usize) -> Result<()> {
        let Self { server, pods, nodes } = self;
        let (client, present, mut watchers) = (server.connect()?, pods.present(&server.api).await?, Vec::new());
        for node in 0..count {
            let path = format!("{}&watch=true&resourceVersion={present}", on_node(node));
            watchers.push(Watcher::open(&client, &path, Encoding::Json).await?);
        }
        let written = RefCell::new(vec![Vec::new(); count]);
        let patches = concurrently(NonZeroUsize::try_from(*nodes)?, async |turn| {
            let (node, place) = (turn % count, turn / count % STAGES[2]);
            let pod = pods.patch(&server.api, place * nodes + node, &format!("image:{count}-{turn}")).await?;
            written.borrow_mut()[node].push(pod);
            Ok(())
        });
        let cost = meter::measure(server, *nodes, deliver(&mut watchers, nodes / count, patches)).await?;
        let (cpu, memory) = (seconds(cost.cpu_seconds_each()), mebibytes(server.resident_bytes()? as f64));
        println!("| {count} | {cpu} | {} | {memory} |", three_digits(cost.per_second()));
        watchers.iter().zip(written.take()).try_for_each(|(watcher, written)| watcher.check(written))
    }
}

fn on_node(node: usize) -> String {
    format!("/api/v1/pods?fieldSelector=spec.nodeName%3Dnode-{node}")
}
