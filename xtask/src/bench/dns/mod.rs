//! `coracle dns` beside CoreDNS and Knot. A Coracle API server holds the Services, since a real one fills slowly.

mod changes;
mod population;
mod queries;
mod report;

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result};

use self::{
    queries::Queries,
    report::{Costs, Delays},
};
use super::{cores, meter};
use crate::{
    server::{Cache, Coracle, NameServer, Server, Store},
    workspace::Profile,
};

/// The Services that are added to time one server, each with two writes.
const CHANGED_SERVICES: usize = 100;
const GROWTH: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "Example: cargo xtask bench dns --services 200 --queries 20000 --rounds 1")]
pub struct Options {
    /// Measure this binary instead of building one
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
    /// Services in the cluster; changes are also timed with ten times as many
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u16).range(100..=6000))]
    services: u16,
    /// Queries to each server in a round
    #[arg(long, value_name = "N", default_value = "200000")]
    queries: NonZeroUsize,
    /// How often each server has its turn
    #[arg(long, value_name = "N", default_value = "5")]
    rounds: NonZeroUsize,
}

pub async fn run(Options { coracle, services, queries, rounds }: Options) -> Result<()> {
    let coracle = Coracle::given_or_built(coracle.as_deref(), Profile::Release).await?;
    let (coredns, knot) = (NameServer::coredns_version().await?, NameServer::knot_version().await?);
    let (cluster, services) = (coracle.start(Store::Memory).await?, usize::from(services));
    population::create_namespaces(&cluster.api).await?;
    population::create(&cluster.api, 0..services).await?;

    let costs = measure_queries(&coracle, &cluster, services, queries.get(), rounds.get()).await?;
    let few = time_changes(&coracle, &cluster, services).await?;
    eprintln!("growing to {} Services", services * GROWTH);
    population::create(&cluster.api, services + 2 * CHANGED_SERVICES..services * GROWTH).await?;
    let many = time_changes(&coracle, &cluster, services * GROWTH).await?;

    println!("{}\n{}", report::costs(&costs, &coredns, &knot), report::delays(&[few, many]));
    println!("Medians. Rounds: {rounds}, of {queries} queries for {services} Services, half of them misses.");
    println!("Changes: {} for each server and size, with CoreDNS's cache off. {}.", 2 * CHANGED_SERVICES, cores());
    Ok(())
}

async fn measure_queries(
    coracle: &Coracle,
    cluster: &Server,
    services: usize,
    count: usize,
    rounds: usize,
) -> Result<[Costs; 4]> {
    let queries = Queries::new(services).await?;
    let servers = [
        ("Coracle", NameServer::coracle(coracle, cluster, None).await?),
        ("CoreDNS with its cache", NameServer::coredns(cluster, None, Cache::On).await?),
        ("CoreDNS", NameServer::coredns(cluster, None, Cache::Off).await?),
        ("Knot", NameServer::knot(&population::zone_file(services)).await?),
    ];
    let mut costs = <[Costs; 4]>::default();
    for round in 1..=rounds {
        for ((name, server), costs) in servers.iter().zip(&mut costs) {
            eprintln!("round {round} of {rounds}: {name}");
            // One pass fills a cache, whose entries may have expired during the others' turns.
            queries.send(server, 1).await.context(*name)?;
            costs.cpu.push(queries.send(server, count).await.context(*name)?);
            costs.memory.push(server.process.resident_bytes()? as f64);
        }
    }
    Ok(costs)
}

/// One server runs at a time, so that neither waits for the other's work.
async fn time_changes(coracle: &Coracle, cluster: &Server, services: usize) -> Result<Delays> {
    eprintln!("timing changes among {services} Services");
    let time = async |server: NameServer, first: usize| {
        meter::await_idle(cluster).await?;
        changes::time(&cluster.api, &server, first..first + CHANGED_SERVICES).await
    };
    Ok(Delays {
        services,
        coracle: time(NameServer::coracle(coracle, cluster, None).await?, services).await?,
        coredns: time(NameServer::coredns(cluster, None, Cache::Off).await?, services + CHANGED_SERVICES).await?,
    })
}
