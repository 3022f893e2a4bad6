//! `coracle bootstrap`

mod admit;
mod serve;
mod settings;

use std::{fs, path::Path, process::ExitCode};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use coracle_client::config::Config;
pub use settings::BesideApi;

use crate::reach::Reach;

/// The target of the lines that say who was let in, and why others were not.
pub const DECISIONS: &str = "coracle_bootstrap";

/// Let new machines join any cluster as nodes
#[derive(Args)]
#[command(after_help = "Example:\n  coracle bootstrap token --node worker-1")]
pub struct Bootstrap {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
    Token(admit::Token),
    Enroll(admit::Enroll),
    Keygen(admit::Keygen),
}

impl Bootstrap {
    pub fn execute(self) -> Result<ExitCode> {
        crate::block_on(async {
            match self.command {
                Command::Serve(serve) => serve.run().await?,
                Command::Token(token) => token.create().await?,
                Command::Enroll(enroll) => enroll.apply().await?,
                Command::Keygen(keygen) => keygen.generate()?,
            }
            Ok(ExitCode::SUCCESS)
        })
    }
}

fn cluster(reach: &Reach) -> Result<Config> {
    ensure!(reach.namespace().is_none(), "tokens and enrolments are always in kube-system; leave out --namespace");
    let mut config = reach.config()?;
    config.user_agent = format!("coracle-bootstrap/{}", env!("CARGO_PKG_VERSION"));
    Ok(config)
}

fn read(path: &Path) -> Result<String> {
    let text = || anyhow::Ok(coracle_schema::text::decode(&fs::read(path)?)?.into_owned());
    text().with_context(|| format!("cannot read {path:?}"))
}
