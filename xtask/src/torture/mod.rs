//! Records what concurrent clients see of Coracle under faults, and checks that it could all be true.
//!
//! A run is a series of rounds. Each has fresh keys and a few faults, and is checked as soon as it ends, so that
//! checking takes no longer late in a run than early.

mod check;
mod client;
mod cluster;
mod faults;
mod history;
mod ledger;
mod round;
mod tally;
mod workload;

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use fastrand::Rng;

use self::{
    check::Checker,
    cluster::Cluster,
    faults::{Deck, Fault},
    ledger::Ledger,
    round::Round,
    tally::Tally,
    workload::Services,
};
use crate::{
    server::Coracle,
    workspace::{self, Profile},
};

/// So many kills cannot all miss the writes under way and the watches.
const MANY_KILLS: u64 = 20;

#[derive(Args)]
#[command(after_help = "Examples:
  cargo xtask torture --kills 200
  cargo xtask torture --store etcd --duration 30m")]
pub struct Options {
    /// The store to run on
    #[arg(long, default_value = "file")]
    store: Store,
    /// Decides the faults and the clients' choices, but not their timing [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Go on until Coracle has been killed this many times
    #[arg(long, value_name = "N", default_value_t = 0)]
    kills: u64,
    /// Go on for this long, such as 90s or 30m. A run lasts at least until each fault has happened once
    #[arg(long, default_value = "0s", value_parser = duration)]
    duration: Duration,
    /// The faults to cause [default: all that apply to the store]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    faults: Vec<Fault>,
    /// The binary to test [default: a debug build of the checkout]
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Store {
    /// One Coracle with a data file
    File,
    /// Two replicas on three etcd members
    Etcd,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = jiff::fmt::friendly::SpanParser::new().parse_unsigned_duration(text);
    parsed.map_err(|_| "it must be a duration, such as 90s or 30m")
}

pub async fn run(options: Options) -> Result<()> {
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let faults = Fault::chosen(&options.faults, options.store)?;
    ensure!(options.kills == 0 || faults.contains(&Fault::Kill), "--kills needs kill among the --faults");
    println!("seed {seed}");
    let coracle = Coracle::given_or_built(options.coracle.as_deref(), Profile::Debug).await?;
    let mut folder = workspace::scratch("torture")?;
    let checker = Checker::build(folder.path()).await?;
    let cluster = Cluster::new(coracle.path(), options.store, faults.contains(&Fault::FillDisk), folder.path()).await?;
    let faults: Vec<_> =
        faults.into_iter().filter(|fault| *fault != Fault::FillDisk || cluster.disk.is_some()).collect();
    ensure!(!faults.is_empty(), "none of the --faults can be caused here");

    let mut run = Run {
        deck: Deck::new(faults, &options, Rng::with_seed(seed)),
        rng: Rng::with_seed(!seed),
        cluster: &cluster,
        checker,
        folder: folder.path(),
        services: Services::default(),
        ledger: Ledger::default(),
        tally: Tally::default(),
    };
    let outcome = run.all_rounds().await;
    print!("{}", run.tally);
    if outcome.is_ok() {
        println!("no anomaly with seed {seed}");
    } else {
        folder.disable_cleanup(true);
        cluster.stop_and_keep_data().await.unwrap_or_else(|cause| eprintln!("cannot keep the data: {cause:#}"));
        println!("failed with seed {seed}; the history, logs and data are in {}", folder.path().display());
    }
    outcome
}

struct Run<'a> {
    deck: Deck,
    rng: Rng,
    cluster: &'a Cluster,
    checker: Checker,
    folder: &'a Path,
    services: Services,
    ledger: Ledger,
    tally: Tally,
}

impl Run<'_> {
    async fn all_rounds(&mut self) -> Result<()> {
        self.cluster.while_up(self.cluster.start()).await?;
        let started = Instant::now();
        let mut number = 0;
        while !self.deck.is_finished(started.elapsed()) {
            number += 1;
            let round = Round::new(number, self.cluster, self.ledger.revision());
            let outcome = self.one_round(&round, started).await;
            self.tally.absorb(&round.tally);
            outcome.with_context(|| format!("round {number}"))?;
            println!("{:5} s  round {number}: {}", started.elapsed().as_secs(), round.summary());
        }
        self.cluster.while_up(self.services.check_nothing_leaked(&self.cluster.client()?)).await?;
        self.cluster.check_logs()?;
        let mut needed = vec![check::CAUGHT_STALE_READ, check::CAUGHT_DROPPED_EVENT];
        if self.deck.kills() >= MANY_KILLS {
            needed.extend([workload::UNKNOWN_WRITE, workload::EXPIRED_WATCH]);
        }
        let lacking = self.tally.lacking(&needed);
        ensure!(lacking.is_empty(), "the run proves too little, for it has none of: {}", lacking.join("; "));
        Ok(())
    }

    async fn one_round(&mut self, round: &Round<'_>, started: Instant) -> Result<()> {
        let played = self.cluster.while_up(round.play(&mut self.deck, started, &self.services, &mut self.rng)).await;
        let history = round.history.borrow().clone();
        fs::write(self.folder.join("history.json"), serde_json::to_vec(&history)?)?;
        let (last, survivors) = played?;
        self.checker.check(&history, &round.tally).await?;
        self.checker.check_itself(&history, &round.tally, &mut self.rng).await?;
        self.ledger.add(&round.namespace, last, &history, survivors);
        self.cluster.while_up(self.ledger.audit(&self.cluster.client()?, &round.tally)).await?;
        self.cluster.check_logs()
    }
}
