use std::{fs::File, io::BufWriter, path::PathBuf, process::ExitCode};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use coracle_apiserver::snapshot::Summary;
use coracle_client::Client;
use rustix::process::Signal;

use super::{destination::Destination, download, listing, report};
use crate::{inspect::INCOMPLETE, reach::Reach, signals::Signals};

const AFTER_HELP: &str = "\
With -n, only that namespace is saved, and the objects that belong to none. The exit status is 3 if the file was written \
but some kind could not be listed.

Examples:
  coracle snapshot save --from store backup.snapshot
  coracle snapshot save --context production clone.snapshot";

/// Write a cluster's objects to a file, while it serves
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Save {
    /// The file to write, or - for standard output
    file: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// How to read the cluster
    #[arg(long, default_value = "auto", value_name = "HOW")]
    from: Mode,
    #[command(flatten)]
    included: Included,
    #[command(flatten)]
    reach: Reach,
}

#[derive(Args, Clone, Copy)]
pub struct Included {
    /// Through the API, also save Secrets
    #[arg(long = "include-secrets")]
    pub secrets: bool,
    /// Through the API, also save webhook configurations, conversion webhooks and APIServices. A cluster that is
    /// restored from the file calls those webhooks
    #[arg(long = "include-webhooks")]
    pub webhooks: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// The store if the server gives it, and else the API
    Auto,
    /// Coracle's whole store at one revision, with its Secrets and webhooks. For administrators
    Store,
    /// By listing each kind, on any Kubernetes
    Api,
}

impl Save {
    pub async fn execute(self) -> Result<ExitCode> {
        let is_narrowed = self.reach.namespace().is_some();
        ensure!(!(is_narrowed && self.from == Mode::Store), "the store is only saved whole; drop -n or --from store");
        // Without a draft to remove, a signal may end the process as usual, even while a pipe is full.
        let caught: &[_] = if self.file.as_os_str() == "-" { &[] } else { &[Signal::INT, Signal::TERM, Signal::HUP] };
        let mut signals = Signals::catch(caught)?;
        let destination = Destination::prepare(&self.file, self.force)?;
        let (summary, how) = tokio::select! {
            taken = self.take(destination.open()?) => taken?,
            signal = signals.next() => {
                crate::complain("interrupted; nothing was saved");
                return Ok(ExitCode::from(128 + signal.as_raw() as u8));
            }
        };
        destination.publish()?;
        report(format_args!("Saved {} objects {how}", summary.objects), &summary.notes, &summary.gaps);
        Ok(if summary.gaps.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(INCOMPLETE) })
    }

    /// Also says how it was taken.
    async fn take(&self, output: File) -> Result<(Summary, String)> {
        let config = self.reach.config()?;
        let (patience, namespace) = (config.timeout, self.reach.namespace());
        // That a kind is deprecated is no news for someone who did not ask for it.
        let client = Client::new(config)?.on_warning(|warning| tracing::debug!("{warning}"));
        let mut how = String::from("through the API");
        if self.from != Mode::Api && namespace.is_none() {
            match download::ask(&client).await? {
                Ok(body) => {
                    let summary = download::copy(body, output, patience).await?;
                    let how = format!("from the whole store, Secrets included, at revision {}", summary.revision);
                    return Ok((summary, how));
                }
                Err(reason) if self.from == Mode::Store => bail!("{reason}; --from api works with any Kubernetes"),
                Err(reason) => how = format!("{how}, because {reason}"),
            }
        }
        Ok((listing::save(client, namespace, self.included, BufWriter::new(output)).await?, how))
    }
}
