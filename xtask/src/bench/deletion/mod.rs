//! `coracle tree`, `why` and `gc` beside kubectl and the stock collector, on one real server that is filled once.

mod collectors;
mod population;
mod questions;
mod report;

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result};

use self::{
    collectors::Collector,
    population::{GROUP_SIZE, Population},
    questions::Questions,
    report::{Measure, Report},
};
use super::cores;
use crate::{
    server::{Coracle, Reference, Side},
    workspace::Profile,
};

#[derive(clap::Args)]
#[command(after_help = "Example: cargo xtask bench deletion --pods 1000 --rounds 1")]
pub struct Options {
    /// Measure this binary instead of building one
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
    /// Pods on the server, rounded up to whole ReplicaSets
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(200..))]
    pods: u32,
    /// How often each command and each collector runs
    #[arg(long, value_name = "N", default_value = "3")]
    rounds: NonZeroUsize,
}

pub async fn run(Options { coracle, pods, rounds }: Options) -> Result<()> {
    let coracle = Coracle::given_or_built(coracle.as_deref(), Profile::Release).await?;
    let reference = Reference::install().await?;
    let server = reference.start_with(&[]).await?;
    let population = Population { api: &server.api, groups: (pods as usize).div_ceil(GROUP_SIZE) };
    eprintln!("creating {} Pods", population.pods());
    population.create().await?;

    let mut report = Report::default();
    let questions = Questions::new(&server, &coracle, &population).await?;
    for round in 1..=rounds.get() {
        eprintln!("round {round} of {rounds}: kubectl get, tree and why");
        questions.ask(&mut report).await?;
    }
    for round in 1..=rounds.get() {
        for side in [Side::Coracle, Side::Reference] {
            eprintln!("round {round} of {rounds}: collector, {}", side.name());
            population.plant_garbage().await?;
            let mut collector = Collector::start(side, &server, &coracle, &reference).await?;
            collector.work(&population, &mut report).await.context(side.name())?;
            // The stock one takes most of half a minute, which is a period and not a cost.
            if side == Side::Coracle || round == 1 {
                report.record(side, Measure::NewKind, collector.meet_new_kind().await.context(side.name())?);
            }
            drop(collector);
            population.restore().await?;
        }
    }

    println!("{}", report.table());
    println!(
        "Medians. Rounds: {rounds}. {} Pods in ReplicaSets of {GROUP_SIZE}, among {} kinds; {} go in the background.",
        population.pods(),
        questions.kinds(),
        population.background().len() * GROUP_SIZE,
    );
    println!("{}; {}.", cores(), reference.versions());
    Ok(())
}
