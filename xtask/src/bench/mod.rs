//! Coracle and its peers, measured in turn in one run.

mod bootstrap;
mod deletion;
mod dns;
mod envtest;
mod figures;
mod growth;
mod informers;
mod kit;
mod load;
mod meter;
mod pods;
mod server;
mod stores;
mod watchers;

use std::{env, num::NonZeroUsize, os::unix::process::CommandExt, path::PathBuf, process::Command, thread};

use anyhow::{Context, Result};
use clap::Parser;

use crate::{
    server::Coracle,
    workspace::{self, Profile},
};

#[derive(clap::Args)]
#[command(after_help = "With no command, all run with their defaults.")]
pub struct Options {
    #[command(subcommand)]
    benchmark: Option<Benchmark>,
}

#[derive(Parser)]
enum Benchmark {
    /// Coracle's server beside real Kubernetes
    Server(server::Options),
    /// A replica on etcd beside kube-apiserver, and restarts on both durable stores
    Stores(stores::Options),
    /// How Coracle's costs grow with Pods and with watchers
    Growth(growth::Options),
    /// Coracle's caches beside those of kube-rs and client-go, all on real Kubernetes
    Informers(informers::Options),
    /// The Rust test kit: a new cluster, a fork, and a hundred clusters at once
    Kit(kit::Options),
    /// The envtest drop-in beside etcd and kube-apiserver
    Envtest(envtest::Options),
    /// `tree`, `why` and `gc` beside kubectl and the stock collector, all on real Kubernetes
    Deletion(deletion::Options),
    /// `coracle dns` beside CoreDNS and Knot
    Dns(dns::Options),
    /// Nodes that join at once, and a changed host record on its way to all of them
    Bootstrap(bootstrap::Options),
}

impl Benchmark {
    async fn run(self) -> Result<()> {
        match self {
            Self::Server(options) => server::run(options).await,
            Self::Stores(options) => stores::run(options).await,
            Self::Growth(options) => growth::run(options).await,
            Self::Informers(options) => informers::run(options).await,
            Self::Kit(options) => kit::run(options).await,
            Self::Envtest(options) => envtest::run(options).await,
            Self::Deletion(options) => deletion::run(options).await,
            Self::Dns(options) => dns::run(options).await,
            Self::Bootstrap(options) => bootstrap::run(options).await,
        }
    }
}

pub async fn run(options: Options) -> Result<()> {
    if let Some(benchmark) = options.benchmark {
        return benchmark.run().await;
    }
    // The server's goes first, since it may start this command again in an optimised build.
    for name in ["server", "stores", "growth", "informers", "kit", "envtest", "deletion", "dns", "bootstrap"] {
        Benchmark::parse_from(["bench", name]).run().await?;
        println!();
    }
    Ok(())
}

/// Which Coracle is measured.
#[derive(clap::Args)]
struct Subject {
    /// Measure this binary instead of building one
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
    /// Optimise neither Coracle nor the load generator; for work on the benchmark itself
    #[arg(long)]
    debug: bool,
}

impl Subject {
    async fn build(&self) -> Result<Coracle> {
        if self.debug {
            println!("These builds are not optimised, so the figures say nothing of Coracle's speed.");
        } else {
            restart_optimised().await?;
        }
        let profile = if self.debug { Profile::Debug } else { Profile::Release };
        Coracle::given_or_built(self.coracle.as_deref(), profile).await
    }
}

/// An unoptimised load generator would starve the server of requests and take a core from it.
async fn restart_optimised() -> Result<()> {
    if !cfg!(debug_assertions) {
        return Ok(());
    }
    let optimised = workspace::build("xtask", Profile::Release).await?;
    let failure = Command::new(optimised).args(env::args_os().skip(1)).exec();
    Err(failure).context("cannot start the optimised benchmark")
}

fn cores() -> String {
    format!("{} cores", thread::available_parallelism().map_or(1, NonZeroUsize::get))
}
