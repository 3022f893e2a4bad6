//! The project's chores, run as `cargo xtask`. Coracle's server is a black box here: a binary and an HTTPS port.

mod api;
mod bench;
mod codegen;
mod command;
mod differ;
mod dist;
mod dns;
mod interop;
mod kubeconfig;
mod layout;
mod programs;
mod server;
mod torture;
mod usage;
mod wait;
mod workspace;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};

use crate::{programs::Program, server::Reference};

/// Code generation, interoperability checks and benchmarks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask", after_help = programs::HELP)]
enum Task {
    /// Measure Coracle and its peers side by side
    Bench(bench::Options),
    /// Regenerate the schema tables from real Kubernetes
    Codegen(codegen::Options),
    /// Send generated objects to Coracle and to real Kubernetes, and compare the answers
    Differ(differ::Options),
    /// Build a release: an archive, a wheel, and an index for setup-envtest
    Dist(dist::Options),
    /// Install real programs ahead of need, and print their paths
    Install {
        /// Which ones [default: all]
        programs: Vec<Program>,
    },
    /// Run real programs and recorded data against Coracle
    Interop(interop::Options),
    /// Record which functions run at start, for the linker to keep together
    Layout(layout::Options),
    /// Run real Kubernetes on loopback until interrupted, and print the path of its kubeconfig
    Reference,
    /// Kill, pause and cut off Coracle and etcd while clients work, and check what the clients saw
    Torture(torture::Options),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match until_signalled(Task::parse().run()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A signal drops the task, and with it every process and scratch folder that it owns.
async fn until_signalled(task: impl Future<Output = Result<()>>) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        outcome = task => outcome,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    }
}

impl Task {
    async fn run(self) -> Result<()> {
        match self {
            Self::Bench(options) => bench::run(options).await,
            Self::Codegen(options) => codegen::run(options).await,
            Self::Differ(options) => differ::run(options).await,
            Self::Dist(options) => dist::run(options).await,
            Self::Install { programs } => {
                for program in if programs.is_empty() { Program::value_variants() } else { &programs } {
                    println!("{}", program.path().await?.display());
                }
                Ok(())
            }
            Self::Interop(options) => interop::run(options).await,
            Self::Layout(options) => layout::run(options).await,
            Self::Reference => {
                let server = Reference::install().await?.start().await?;
                println!("{}", server.kubeconfig().display());
                std::future::pending().await
            }
            Self::Torture(options) => torture::run(options).await,
        }
    }
}
