//! `coracle snapshot`: backups, moving between stores, and cloning any cluster into a sandbox.

mod destination;
mod download;
mod listing;
mod progress;
mod restore;
mod save;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use coracle_controllers::inspect::safe;
use progress::Progress;

/// Save a cluster's objects to a file, or fill an empty store from one
#[derive(Args)]
#[command(
    after_help = "Example:\n  coracle snapshot save clone.snapshot\n  coracle run --snapshot clone.snapshot -- kubectl get all -A"
)]
pub struct Snapshot {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Save(save::Save),
    Restore(restore::Restore),
}

impl Snapshot {
    pub fn execute(self) -> Result<ExitCode> {
        match self.action {
            Action::Save(save) => crate::block_on(save.execute()),
            Action::Restore(restore) => crate::block_on(restore.execute()),
        }
    }
}

/// Reads a snapshot to its end, so that a bad one is refused before any store is touched.
fn check(path: &Path) -> Result<coracle_cluster::Snapshot> {
    let mut progress = Progress::new();
    let show = |objects| progress.show(format_args!("Checked {objects} objects"));
    if path == Path::new("-") {
        ensure!(!io::stdin().is_terminal(), "a snapshot cannot be typed; name a file, or redirect standard input");
        return coracle_cluster::Snapshot::read(io::stdin().lock(), show).context("cannot restore standard input");
    }
    coracle_cluster::Snapshot::open(path, show).with_context(|| format!("cannot restore {path:?}"))
}

/// A snapshot that a cluster is to start from.
pub fn load(path: &Path) -> Result<coracle_cluster::Snapshot> {
    let snapshot = check(path)?;
    let summary = snapshot.summary();
    if !(summary.notes.is_empty() && summary.gaps.is_empty()) {
        report(format_args!("The snapshot has {} objects", summary.objects), &summary.notes, &summary.gaps);
    }
    Ok(snapshot)
}

/// On standard error, since standard output may hold the snapshot.
fn report(headline: impl Display, notes: &[String], gaps: &[String]) {
    let notes = String::from_iter(notes.iter().map(|note| format!("  {}\n", safe(note))));
    let _ = write!(io::stderr(), "{headline}\n{notes}");
    for gap in gaps {
        crate::complain(format_args!("the snapshot is incomplete: {}", safe(gap)));
    }
}
