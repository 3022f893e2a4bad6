//! Coracle and real Kubernetes, measured in turn. Only one side runs at a time, each time on fresh data.

mod definitions;
mod report;
mod workloads;

use std::path::PathBuf;

use anyhow::Result;

use self::{
    report::{Metric, Report},
    workloads::{Counts, Workloads},
};
use super::{cores, meter};
use crate::{
    server::{Coracle, Reference, Server, Side, Store},
    workspace::Profile,
};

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
    #[command(flatten)]
    counts: Counts,
    /// Measure this binary instead of building one
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
    /// Optimise neither Coracle nor the load generator; for work on the benchmark itself
    #[arg(long)]
    debug: bool,
}

enum Contender {
    Coracle(Coracle),
    Reference(Reference),
}

impl Contender {
    /// The reference always keeps its data in etcd.
    async fn start(&self, store: Store) -> Result<Server> {
        let mut server = match self {
            Self::Coracle(coracle) => coracle.start(store).await?,
            Self::Reference(reference) => reference.start().await?,
        };
        server.await_controllers().await?;
        meter::await_idle(&server).await?;
        Ok(server)
    }
}

pub async fn run(options: Options) -> Result<()> {
    let profile = if options.debug { Profile::Debug } else { Profile::Release };
    if !options.debug {
        super::restart_optimised().await?;
    }

    let mut setting = vec![cores()];
    let mut contenders = Vec::new();
    if options.only != Some(Side::Reference) {
        let coracle = Coracle::given_or_built(options.coracle.as_deref(), profile).await?;
        contenders.push((Side::Coracle, Contender::Coracle(coracle)));
    }
    if options.only != Some(Side::Coracle) {
        let reference = Reference::install().await?;
        setting.push(reference.versions());
        contenders.push((Side::Reference, Contender::Reference(reference)));
    }

    let mut report = Report::default();
    for start in 1..=options.starts {
        for (side, contender) in &contenders {
            eprintln!("start {start} of {}: {}", options.starts, side.name());
            let server = contender.start(Store::Memory).await?;
            report.record(*side, Metric::Ready, server.time_to_ready.as_secs_f64());
            report.record(*side, Metric::IdleMemory, server.resident_bytes()? as f64);
        }
    }
    for round in 1..=options.rounds {
        for (side, contender) in &contenders {
            eprintln!("round {round} of {}: {}", options.rounds, side.name());
            let server = contender.start(Store::File).await?;
            for (work, cost) in Workloads::new(&server, options.counts)?.run().await? {
                report.record(*side, Metric::Cpu(work), cost.cpu_seconds_each());
                report.record(*side, Metric::Throughput(work), cost.per_second());
            }
        }
    }

    for (side, contender) in &contenders {
        eprintln!("definitions: {}", side.name());
        let server = contender.start(Store::File).await?;
        report.record(*side, Metric::DefinitionMemory, definitions::weigh_large(&server).await?);
    }

    println!("{}", report.table(options.counts.pods.get()));
    println!("Medians. Starts: {}. Rounds: {}, each of {}.", options.starts, options.rounds, options.counts);
    println!("{}.", setting.join("; "));
    if options.debug {
        println!("These builds are not optimised, so the figures say nothing of Coracle's speed.");
    }
    Ok(())
}
