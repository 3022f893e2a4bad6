//! Many nodes that join `coracle up --bootstrap` at once, and then follow its host records.

mod joins;
mod report;
mod streams;
mod tokens;
mod watch;

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use self::{joins::Fleet, report::Joins};
use super::{cores, restart_optimised};
use crate::{
    server::{Bootstrap, Coracle, Store},
    workspace::Profile,
};

/// How many times as many tokens as nodes the crowded cluster holds.
const CROWDING: NonZeroUsize = NonZeroUsize::new(10).unwrap();
/// Open files that are not a node's connection.
const SPARE_FILES: usize = 200;

#[derive(clap::Args)]
#[command(after_help = "Example: cargo xtask bench bootstrap --nodes 100 --rounds 1")]
pub struct Options {
    /// Measure this binary instead of building one
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
    /// Use unoptimised builds, to try the benchmark itself
    #[arg(long)]
    debug: bool,
    /// Nodes that join and listen at once; they also join among ten times as many tokens
    #[arg(long, value_name = "N", default_value = "1000")]
    nodes: NonZeroUsize,
    /// How often they join a new cluster with each number of tokens
    #[arg(long, value_name = "N", default_value = "3")]
    rounds: NonZeroUsize,
}

pub async fn run(Options { coracle, debug, nodes, rounds }: Options) -> Result<()> {
    if !debug {
        restart_optimised().await?;
    }
    allow_connections(nodes.get())?;
    let profile = if debug { Profile::Debug } else { Profile::Release };
    let coracle = Coracle::given_or_built(coracle.as_deref(), profile).await?;

    let mut joins = [nodes, nodes.saturating_mul(CROWDING)].map(|tokens| Joins { tokens, costs: Vec::new() });
    let mut delays = None;
    for round in 1..=rounds.get() {
        for Joins { tokens, costs } in &mut joins {
            eprintln!("round {round} of {rounds}: {nodes} joins among {tokens} tokens");
            let server = Bootstrap::within_coracle(&coracle, Store::File).await?;
            let invitations = tokens::store(&server, *tokens).await?;
            let joined = Fleet::join(&server, &invitations[..nodes.get()]).await;
            let (fleet, cost) = joined.map_err(|failure| server.explain(failure))?;
            costs.push(cost);
            if delays.is_none() {
                delays = Some(streams::time(&server, &fleet).await.map_err(|failure| server.explain(failure))?);
            }
        }
    }

    println!("{}", report::joins(nodes.get(), &joins));
    delays.iter().for_each(|delays| println!("{}", report::delays(nodes.get(), delays)));
    println!("Joins: medians of {rounds} rounds. Changes: {} in each row. {}.", streams::CHANGES, cores());
    Ok(())
}

/// The server inherits the limit.
fn allow_connections(nodes: usize) -> Result<()> {
    // One step's connections may still be closing when the next opens its own.
    let (needed, (_, hard)) = (2 * nodes + SPARE_FILES, getrlimit(Resource::RLIMIT_NOFILE)?);
    ensure!(hard >= needed.try_into()?, "{needed} open files are needed, and `ulimit -Hn` allows {hard}");
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}
