//! The work that is measured.

use std::{
    cell::RefCell,
    fmt,
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{definitions, report::Metric};
use crate::{
    bench::{
        load::{IN_FLIGHT, concurrently, pod_name},
        meter::{self, Cost},
        pods::{Encoding, List, Pods},
        watchers::{Watcher, deliver},
    },
    server::Server,
    wait,
};

pub const WATCHERS: usize = 100;
const OWNERS: &str = "/api/v1/namespaces/collected/configmaps";
const COLLECTION_LIMIT: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, clap::Args)]
pub struct Counts {
    /// Pods to create, which stay for the other workloads
    #[arg(long, value_name = "N", default_value = "10000")]
    pub pods: NonZeroUsize,
    /// Gets of one Pod, taking each in turn
    #[arg(long, value_name = "N", default_value = "10000")]
    gets: NonZeroUsize,
    /// Lists of all the Pods, without pages
    #[arg(long, value_name = "N", default_value = "8")]
    lists: NonZeroUsize,
    /// Further Pods with one owner, which is deleted in the background
    #[arg(long, value_name = "N", default_value = "2000")]
    dependents: NonZeroUsize,
    /// Strategic patches of a Pod's image, applies of a whole Pod, and creates of a custom resource: this many of each
    #[arg(long, value_name = "N", default_value = "2000")]
    writes: NonZeroUsize,
    /// Changes that each of a hundred watchers is sent
    #[arg(long, value_name = "N", default_value = "1000")]
    events: NonZeroUsize,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pods, gets, lists, dependents, writes, events } = self;
        write!(
            f,
            "{pods} creates, {gets} gets, {lists} lists, {dependents} dependents, {events} watched changes and "
        )?;
        write!(f, "{writes} of each other write, with up to {IN_FLIGHT} requests in flight")
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Create,
    CreateCustom,
    Get,
    List,
    Patch,
    Apply,
    Event,
    Collect,
}

struct Round<'a> {
    server: &'a Server,
    pods: Pods,
    samples: RefCell<Vec<(Metric, f64)>>,
}

/// Custom resources and the collector take no notice of a client's encoding, so they are measured only with JSON.
pub async fn run(server: &Server, counts: Counts, encoding: Encoding) -> Result<Vec<(Metric, f64)>> {
    let (api, Counts { pods: stored, gets, lists, dependents, writes, events }) = (&server.api, counts);
    let round = Round { server, pods: Pods::in_new_namespace(api, "stored", encoding).await?, samples: <_>::default() };
    let pods = &round.pods;
    round.time(Work::Create, stored, async |index| pods.create(api, index, |_| {}).await).await?;
    round.note(Metric::FullMemory, server.resident_bytes()? as f64);
    round.time(Work::Get, gets, async |index| pods.get(api, index % stored).await).await?;
    round.time(Work::List, lists, async |_| pods.list(api).await).await?;
    round
        .time(Work::Patch, writes.min(stored), async |index| pods.patch(api, index, "patched").await.map(drop))
        .await?;
    round.time(Work::Apply, writes.min(stored), async |index| pods.apply(api, index).await).await?;
    round.record(Work::Event, &round.watch(events.min(stored), stored).await?);
    if encoding == Encoding::Json {
        round.record(Work::Collect, &round.collect(dependents).await?);
        definitions::install_sites(server).await?;
        round.time(Work::CreateCustom, writes, async |index| round.create_custom(index).await).await?;
    }
    Ok(round.samples.take())
}

impl Round<'_> {
    async fn time(&self, work: Work, count: NonZeroUsize, request: impl AsyncFn(usize) -> Result<()>) -> Result<()> {
        let latencies = RefCell::new(Vec::new());
        let timed = async |index| {
            let started = Instant::now();
            request(index).await.map(|()| latencies.borrow_mut().push(started.elapsed()))
        };
        self.record(work, &meter::measure(self.server, count.get(), concurrently(count, timed)).await?);
        let mut latencies = latencies.take();
        // Fewer have no such percentile.
        if latencies.len() >= 100 {
            latencies.sort();
            self.note(Metric::Latency(work), latencies[latencies.len() * 99 / 100].as_secs_f64());
        }
        Ok(())
    }

    fn record(&self, work: Work, cost: &Cost) {
        self.note(Metric::Cpu(work), cost.cpu_seconds_each());
        self.note(Metric::Throughput(work), cost.per_second());
    }

    fn note(&self, metric: Metric, sample: f64) {
        self.samples.borrow_mut().push((metric, sample));
    }

    async fn create_custom(&self, index: usize) -> Result<()> {
        let name = pod_name(index);
        let site: Value = self.server.api.create(definitions::SITES, &definitions::site(&name)).await?;
        ensure!(
            site["metadata"]["name"] == name && site["spec"]["routes"][19]["port"] == 80,
            "creating {name} returned {site}"
        );
        Ok(())
    }

    /// The cost of the writes and of sending them, for each event that a watcher gets.
    ///
    /// It takes Pods from the far end, since a patch and an apply have enlarged the `managedFields` of the first.
    async fn watch(&self, changes: NonZeroUsize, stored: NonZeroUsize) -> Result<Cost> {
        let (Self { server, pods, .. }, written) = (self, RefCell::new(Vec::new()));
        let path = format!("{}?watch=true&resourceVersion={}", pods.path, pods.present(&server.api).await?);
        let (mut clients, mut watchers) = (Vec::new(), Vec::new());
        for _ in 0..WATCHERS {
            let client = server.connect()?;
            watchers.push(Watcher::open(&client, &path, pods.encoding).await?);
            clients.push(client);
        }
        let watched = concurrently(changes, async |index| {
            pods.patch(&server.api, stored.get() - 1 - index, "watched").await.map(|pod| written.borrow_mut().push(pod))
        });
        let cost =
            meter::measure(server, changes.get() * WATCHERS, deliver(&mut watchers, changes.get(), watched)).await?;
        watchers[0].check(written.take())?;
        ensure!(watchers.iter().all(|other| other.frames == watchers[0].frames), "two watchers saw different events");
        Ok(cost)
    }

    async fn collect(&self, count: NonZeroUsize) -> Result<Cost> {
        let api = &self.server.api;
        let dependents = Pods::in_new_namespace(api, "collected", Encoding::Json).await?;
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner"}});
        let owner: Value = api.create(OWNERS, &owner).await?;
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]});
        let own = |pod: &mut Value| pod["metadata"]["ownerReferences"] = json!([owner]);
        concurrently(count, async |index| dependents.create(api, index, own).await).await?;

        // A watch would add an event for each deletion to the cost; a page of one is asked for a few hundred times.
        let first_page = format!("{}?limit=1", dependents.path);
        let none_left = async || Ok(api.get::<List<IgnoredAny>>(&first_page).await?.items.is_empty());
        ensure!(!none_left().await?, "the dependents went before their owner");
        let cost = meter::measure(self.server, count.get(), async {
            api.delete(&format!("{OWNERS}/owner?propagationPolicy=Background")).await?;
            wait::until("the dependents are collected", COLLECTION_LIMIT, &none_left).await
        })
        .await?;
        self.pods.list(api).await.context("the collection touched Pods that have no owner")?;
        Ok(cost)
    }
}
