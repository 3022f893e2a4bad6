//! What the commands that only look at a cluster have in common.

mod progress;
pub mod tree;
pub mod why;

use std::{
    cell::Cell,
    io::{self, ErrorKind, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::{Context, anyhow, bail};
use clap::Args;
use coracle_client::Client;
use coracle_controllers::inspect::{Gap, Progress, Scope, Survey, Target, safe};

use crate::reach::Reach;

/// The exit status of an answer that may lack something, because not every kind could be read.
pub const INCOMPLETE: u8 = 3;

#[derive(Args)]
pub struct Subject {
    /// The object, as kubectl spells it: deploy/web, Deployment/web or deployments.apps/web
    #[arg(value_name = "TYPE/NAME")]
    object: Option<String>,
    /// The name, after a TYPE that has none
    name: Option<String>,
}

impl Subject {
    pub fn is_given(&self) -> bool {
        self.object.is_some()
    }

    fn type_and_name(&self) -> anyhow::Result<(&str, &str)> {
        let object = self.object.as_deref().unwrap_or_default();
        let (spelling, name) = match (object.split_once('/'), &self.name) {
            (Some(_), Some(_)) => bail!("name one object, as TYPE/NAME or as TYPE NAME"),
            (Some(parts), None) => parts,
            (None, name) => (object, name.as_deref().unwrap_or_default()),
        };
        if spelling.is_empty() || name.is_empty() || name.contains('/') {
            bail!("name an object as TYPE/NAME, such as deployment/web");
        }
        Ok((spelling, name))
    }
}

pub struct Session {
    pub client: Client,
    /// The command line's, or else the context's.
    pub namespace: String,
    progress: Cell<Progress>,
}

impl Session {
    pub fn open(reach: &Reach) -> anyhow::Result<Self> {
        let config = reach.config()?;
        Ok(Self { namespace: config.namespace.clone(), client: Client::new(config)?, progress: Cell::default() })
    }

    pub async fn find(&self, subject: &Subject) -> anyhow::Result<Target> {
        let (spelling, name) = subject.type_and_name()?;
        Ok(self.showing_progress(Target::find(&self.client, spelling, name, &self.namespace)).await?)
    }

    pub async fn survey(&self, scope: Scope) -> coracle_client::Result<Survey> {
        Survey::read(&self.client, scope, |now| self.progress.set(now)).await
    }

    pub async fn showing_progress<T>(&self, reading: impl Future<Output = T>) -> T {
        progress::show(&self.progress, reading).await
    }
}

/// An error can quote the cluster too.
fn run(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    crate::block_on(command).map_err(|error| anyhow!("{}", safe(&format!("{error:#}"))))
}

pub fn wants_colour() -> bool {
    is_capable(&io::stdout()) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the answer"),
    }
}

/// Names what could not be read, in a line for each reason.
pub fn conclude(mut gaps: Vec<Gap>) -> ExitCode {
    gaps.sort_by(|one, other| (&one.reason, &one.what).cmp(&(&other.reason, &other.what)));
    for alike in gaps.chunk_by(|one, other| one.reason == other.reason) {
        let names = Vec::from_iter(alike.iter().map(|gap| gap.what.as_str())).join(", ");
        crate::complain(safe(&format!("the answer is incomplete: could not read {names} ({})", alike[0].reason)));
    }
    if gaps.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(INCOMPLETE) }
}
