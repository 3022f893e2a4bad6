//! Coracle and real Kubernetes, measured in turn. Only one side runs at a time, each time on fresh data.

mod chart;
mod definitions;
mod report;
mod workloads;

use std::path::PathBuf;

use anyhow::{Context, Result};

use self::{
    report::{Column, Metric, Report},
    workloads::Counts,
};
use super::{Subject, cores, meter, pods::Encoding};
use crate::server::{Coracle, Reference, Server, Side, Store};

#[derive(clap::Args)]
pub struct Options {
    /// Measure one side only, as when profiling
    #[arg(long, value_name = "SIDE")]
    only: Option<Side>,
    /// How often each side is started to time it and weigh it idle
    #[arg(long, value_name = "N", default_value_t = 5)]
    starts: usize,
    /// How often each side runs the workloads
    #[arg(long, value_name = "N", default_value_t = 3)]
    rounds: usize,
    /// How many of the rounds also run protobuf clients, and a tuned reference
    #[arg(long, value_name = "N", default_value_t = 1)]
    variant_rounds: usize,
    /// Leave out the memory for large CRDs
    #[arg(long)]
    no_definitions: bool,
    /// Draw the results in this SVG file
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    counts: Counts,
    #[command(flatten)]
    subject: Subject,
}

/// The reference always keeps its data in etcd.
async fn launch(coracle: &Coracle, column: Column, store: Store) -> Result<Server> {
    let mut server = match column {
        Column::Of(Side::Coracle, _) => coracle.start(store).await?,
        Column::Of(Side::Reference, _) => Reference::install().await?.start().await?,
        Column::TunedReference => Reference::install().await?.tuned().start().await?,
    };
    server.await_controllers().await?;
    meter::await_idle(&server).await?;
    Ok(server)
}

pub async fn run(options: Options) -> Result<()> {
    let coracle = options.subject.build().await?;
    let columns = |with_variants: bool| {
        let wanted = Column::ALL.into_iter().take(if with_variants { usize::MAX } else { 2 });
        wanted.filter(|column| options.only.is_none_or(|side| column.side() == side))
    };
    let mut report = Report::default();
    for start in 1..=options.starts {
        for column in columns(false) {
            eprintln!("start {start} of {}: {column}", options.starts);
            let server = launch(&coracle, column, Store::Memory).await?;
            report.record(column, Metric::Ready, server.time_to_ready.as_secs_f64());
            report.record(column, Metric::IdleMemory, server.resident_bytes()? as f64);
        }
    }
    for round in 1..=options.rounds {
        for column in columns(round <= options.variant_rounds) {
            eprintln!("round {round} of {}: {column}", options.rounds);
            let encoding = if let Column::Of(_, encoding) = column { encoding } else { Encoding::Json };
            let server = launch(&coracle, column, Store::File).await?;
            for (metric, sample) in workloads::run(&server, options.counts, encoding).await? {
                report.record(column, metric, sample);
            }
        }
    }
    for column in columns(false).filter(|_| !options.no_definitions) {
        eprintln!("definitions: {column}");
        let server = launch(&coracle, column, Store::File).await?;
        report.record(column, Metric::DefinitionMemory, definitions::weigh_large(&server).await?);
    }

    let Options { starts, rounds, variant_rounds, counts, .. } = options;
    println!("{}\n{}", report.targets(counts.pods.get()), report.variants(counts.pods.get()));
    println!("Medians. Starts: {starts}. Rounds: {rounds} ({variant_rounds} with variants), each of {counts}.");
    match options.only {
        Some(Side::Coracle) => println!("{}.", cores()),
        _ => println!("{}; {}.", cores(), Reference::install().await?.versions()),
    }
    if let Some(path) = options.chart {
        let chart = chart::draw(&report.headlines(counts.pods.get()));
        std::fs::write(&path, chart).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
