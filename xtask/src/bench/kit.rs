//! The Rust test kit, as `cargo test` and `cargo test --release` get it.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::{
    cores,
    figures::{mebibytes, median, seconds, verdict},
};
use crate::{command::Run, usage, workspace};

const PROGRAM: &str = "kit_costs";
const OBJECTS: &str = "10000";
const CLUSTERS: &str = "100";

#[derive(clap::Args)]
#[command(after_help = "Example: cargo xtask bench kit --only debug --rounds 5")]
pub struct Options {
    /// Measure this build only
    #[arg(long, value_name = "BUILD")]
    only: Option<Build>,
    /// How many clusters are started, and how many forked
    #[arg(long, value_name = "N", default_value = "21")]
    rounds: NonZeroUsize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Build {
    Release,
    Debug,
}

/// In seconds and bytes, in the order of [`ROWS`].
type Costs = [f64; 6];
/// A label, how a figure reads, and the most that a release build may cost.
type Row = (&'static str, fn(f64) -> String, Option<f64>);

const ROWS: [Row; 6] = [
    ("A new cluster, to its first answer", seconds, Some(0.010)),
    ("The same, for the first in a process", seconds, None),
    ("A new cluster, to its first collected object", seconds, None),
    ("A fork of 10,000 objects, to its first answer", seconds, Some(0.005)),
    ("That fork, to its first collected object", seconds, None),
    ("Memory of 100 clusters at once", mebibytes, Some((1 << 30) as f64)),
];

pub async fn run(Options { only, rounds }: Options) -> Result<()> {
    let measure_if_wanted = async |build| match only.is_none_or(|only| only == build) {
        true => measure(&compile(build).await?, &rounds.to_string()).await.map(Some),
        false => Ok(None),
    };
    println!("{}", table(measure_if_wanted(Build::Release).await?, measure_if_wanted(Build::Debug).await?));
    println!("Medians of {rounds} rounds, on one thread; the objects are ConfigMaps of 1 kB. {}.", cores());
    Ok(())
}

async fn compile(build: Build) -> Result<PathBuf> {
    let profile = if build == Build::Release { "release" } else { "dev" };
    eprintln!("building {PROGRAM} ({profile})");
    let mut cargo = workspace::cargo();
    cargo.args(["build", "--quiet", "--message-format=json-render-diagnostics"]);
    let messages = cargo.args(["--workspace", "--example", PROGRAM, "--profile", profile]).read().await?;
    let executable = |line| Some(PathBuf::from(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?));
    messages.lines().rev().find_map(executable).with_context(|| format!("cargo did not build {PROGRAM}"))
}

async fn measure(program: &Path, rounds: &str) -> Result<Costs> {
    let (starts, starts_at_work) = times(program, &["start", rounds]).await?;
    let (forks, forks_at_work) = times(program, &["fork", rounds, OBJECTS]).await?;
    let memory = memory(program).await?;
    Ok([median(&starts), starts[0], median(&starts_at_work), median(&forks), median(&forks_at_work), memory])
}

async fn times(program: &Path, arguments: &[&str]) -> Result<(Vec<f64>, Vec<f64>)> {
    let output = Command::new(program).args(arguments).read().await?;
    let pair = |line: &str| line.split_once(' ').and_then(|(a, b)| a.parse::<f64>().ok().zip(b.parse::<f64>().ok()));
    let times: Option<(Vec<_>, Vec<_>)> = output.lines().map(pair).collect();
    times.filter(|(first, _)| !first.is_empty()).with_context(|| format!("{PROGRAM} printed {output:?}"))
}

async fn memory(program: &Path) -> Result<f64> {
    let mut command = Command::new(program);
    command.args(["hold", CLUSTERS]).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().with_context(|| format!("cannot run {PROGRAM}"))?;
    let line = BufReader::new(child.stdout.take().context("no output")?).lines().next_line().await?;
    ensure!(line == Some(format!("holding {CLUSTERS}")), "{PROGRAM} did not start {CLUSTERS} clusters");
    let bytes = usage::resident_bytes(child.id().context("it has ended")?)?;
    child.wait().await?;
    Ok(bytes as f64)
}

fn table(release: Option<Costs>, debug: Option<Costs>) -> String {
    let mut text = "| Test kit | Release | Debug | Target for release |\n|---|--:|--:|---|\n".to_owned();
    for (index, (label, show, limit)) in ROWS.into_iter().enumerate() {
        let [release, debug] = [release, debug].map(|costs| costs.map(|costs| costs[index]));
        let target = match (limit, release) {
            (None, _) => String::new(),
            (Some(limit), None) => show(limit),
            (Some(limit), Some(cost)) => {
                format!("{}, {}", show(limit), verdict(cost <= limit))
            }
        };
        let [release, debug] = [release, debug].map(|cost| cost.map(show).unwrap_or_default());
        text += &format!("| {label} | {release} | {debug} | {target} |\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_release_build_is_held_to_the_targets() {
        let table = table(Some([0.006; 6]), Some([0.05; 6]));
        assert!(table.contains("| A new cluster, to its first answer | 6.00 ms | 50.0 ms | 10.0 ms, met |"), "{table}");
        assert!(table.contains("objects, to its first answer | 6.00 ms | 50.0 ms | 5.00 ms, **missed** |"), "{table}");
    }
}
