//! The shared suite of black-box scenarios, each of which passes on the reference.

use std::path::Path;

use anyhow::{Result, ensure};
use tokio::process::Command;

use super::{Lab, Outcome};
use crate::{
    command::Run,
    programs::Program,
    server::{Balancer, Etcd, Store},
    workspace,
};

const RUNNER: &str = "conformance/run";
/// The runner opens a connection for each request, and makes over a thousand.
const FEWEST_CONNECTIONS: usize = 200;

pub async fn run(lab: &Lab, store: Store) -> Result<Outcome> {
    let Some(runner) = workspace::shared(RUNNER) else { return Ok(Outcome::Skipped { missing: RUNNER }) };
    let server = lab.binary().await?.start(store).await?;
    Ok(Outcome::Passed { summary: verdict(&runner, &server.kubeconfig()).await? })
}

/// Successive requests go to different replicas, which start at the same moment on an empty etcd.
pub async fn run_on_replicas(lab: &Lab) -> Result<Outcome> {
    let Some(runner) = workspace::shared(RUNNER) else { return Ok(Outcome::Skipped { missing: RUNNER }) };
    let (coracle, etcd) = (lab.binary().await?, Etcd::start().await?);
    let replicas: [_; 2] = tokio::try_join!(coracle.start_on(&etcd, &[]), coracle.start_on(&etcd, &[]))?.into();
    let balancer = Balancer::start(&replicas).await?;
    let verdict = verdict(&runner, &balancer.kubeconfig()).await?;
    let connections = balancer.connections();
    ensure!(connections.iter().all(|count| *count >= FEWEST_CONNECTIONS), "too few connections: {connections:?}");
    Ok(Outcome::Passed { summary: format!("{verdict}; connections to each replica: {connections:?}") })
}

async fn verdict(runner: &Path, kubeconfig: &Path) -> Result<String> {
    let kubectl = Program::Kubectl.path().await?;
    let report = Command::new(runner).env("KUBECTL", kubectl).arg("--kubeconfig").arg(kubeconfig).read().await?;
    Ok(report.lines().last().unwrap_or_default().into())
}
