//! envtest's own `Start` and `Stop`, on the real pair and on the drop-in in turn.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::{
    cores,
    figures::{mebibytes, median, seconds, three_digits, verdict},
};
use crate::{
    command::Run,
    server::{Assets, Coracle, Reference},
    usage,
    workspace::{self, Profile},
};

/// How many times sooner than on the real pair `Start` must return.
const START_TARGET: f64 = 10.0;

#[derive(clap::Args)]
pub struct Options {
    /// How often each side is started and stopped
    #[arg(long, value_name = "N", default_value = "7")]
    rounds: NonZeroUsize,
    /// Measure this binary instead of building one
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
}

struct Sample {
    start_seconds: f64,
    stop_seconds: f64,
    resident_bytes: f64,
}

pub async fn run(Options { rounds, coracle }: Options) -> Result<()> {
    let drop_in = Assets::drop_in(&Coracle::given_or_built(coracle.as_deref(), Profile::Release).await?).await?;
    let versions = Reference::install().await?.versions();
    let real_pair = Assets::real_pair().await?;
    let stopwatch = build_stopwatch().await?;

    let (mut reference, mut coracle) = (Vec::new(), Vec::new());
    for round in 1..=rounds.get() {
        eprintln!("round {round} of {rounds}");
        coracle.push(measure(&stopwatch, &drop_in).await.context("on Coracle")?);
        reference.push(measure(&stopwatch, &real_pair).await.context("on the reference")?);
    }

    println!("{}", table(&reference, &coracle));
    println!("Medians. Rounds: {rounds}. Memory is that of both processes when Start returns.");
    println!("{}; {versions}.", cores());
    Ok(())
}

async fn build_stopwatch() -> Result<PathBuf> {
    eprintln!("building the stopwatch");
    let binary = workspace::target().join("go-suites/stopwatch");
    let mut go = Command::new("go");
    go.current_dir(workspace::root().join("xtask/go-suites"));
    go.args(["build", "-buildvcs=false", "-o"]).arg(&binary).arg("./stopwatch").run().await?;
    Ok(binary)
}

async fn measure(stopwatch: &Path, assets: &Assets) -> Result<Sample> {
    let mut command = Command::new(stopwatch);
    assets.offer_to(command.as_std_mut());
    // Not killed on drop: that would orphan the pair, which it stops when its input closes.
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(child.stdout.take().context("the stopwatch has no output")?).lines();
    let mut reading =
        async || -> Result<f64> { Ok(lines.next_line().await?.context("the stopwatch failed")?.parse()?) };

    let start_seconds = reading().await?;
    let pair = usage::children(child.id().context("the stopwatch stopped")?)?;
    ensure!(pair.len() == 2, "envtest runs {} processes, not two", pair.len());
    let resident_bytes = pair.into_iter().map(usage::resident_bytes).sum::<Result<u64>>()? as f64;
    drop(child.stdin.take());
    let stop_seconds = reading().await?;
    child.wait().await?;
    Ok(Sample { start_seconds, stop_seconds, resident_bytes })
}

fn table(reference: &[Sample], coracle: &[Sample]) -> String {
    let row = |label: &str, value: fn(&Sample) -> f64, show: fn(f64) -> String, target: Option<f64>| {
        let [reference, coracle] = [reference, coracle].map(|side| median(&Vec::from_iter(side.iter().map(value))));
        let advantage = reference / coracle;
        let target = target.map(|target| format!("{target}×, {}", verdict(advantage >= target)));
        let cells = [show(reference), show(coracle), three_digits(advantage) + "×", target.unwrap_or_default()];
        format!("| {label} | {} |\n", cells.join(" | "))
    };
    [
        "| Measure | Reference | Coracle | Better by | Target |\n|---|--:|--:|--:|---|\n".to_owned(),
        row("envtest's Start", |sample| sample.start_seconds, seconds, Some(START_TARGET)),
        row("envtest's Stop", |sample| sample.stop_seconds, seconds, None),
        row("Memory", |sample| sample.resident_bytes, mebibytes, None),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_is_judged_on_medians() {
        let sample = |start_seconds| Sample { start_seconds, stop_seconds: 1.0, resident_bytes: 1.0 };
        let start_row = |coracle: [f64; 3]| {
            table(&[9.0, 2.0, 3.0].map(sample), &coracle.map(sample)).lines().nth(2).unwrap().to_owned()
        };
        assert_eq!(start_row([0.2, 5.0, 0.25]), "| envtest's Start | 3.00 s | 250 ms | 12.0× | 10×, met |");
        assert_eq!(start_row([0.2, 0.4, 0.4]), "| envtest's Start | 3.00 s | 400 ms | 7.50× | 10×, **missed** |");
    }
}
