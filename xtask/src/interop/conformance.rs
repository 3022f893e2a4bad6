//! The shared suite of black-box scenarios, each of which passes on the reference.

use anyhow::Result;
use tokio::process::Command;

use super::{Lab, Outcome};
use crate::{command::Run, programs::Program, server::Store, workspace};

const RUNNER: &str = "conformance/run";

pub async fn run(lab: &Lab, store: Store) -> Result<Outcome> {
    let Some(runner) = workspace::shared(RUNNER) else { return Ok(Outcome::Skipped { missing: RUNNER }) };
    let server = lab.binary().await?.start(store).await?;
    let kubectl = Program::Kubectl.path().await?;
    let report =
        Command::new(runner).env("KUBECTL", kubectl).arg("--kubeconfig").arg(server.kubeconfig()).read().await?;
    Ok(Outcome::Passed { summary: report.lines().last().unwrap_or_default().into() })
}
