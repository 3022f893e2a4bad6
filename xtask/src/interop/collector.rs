//! `coracle gc` on real Kubernetes, in place of the stock collector, with only what its example manifest grants.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
use coracle_schema::yaml;
use serde_json::json;
use tokio::process::Command;

use super::{Lab, Outcome};
use crate::{
    command::Run,
    programs::Program,
    server::{Process, Reference, Server, while_running},
    workspace,
};

const RUNNER: &str = "conformance/run";
const MANIFEST: &str = "examples/manifests/gc.yaml";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/coracle-gc";

pub async fn run(lab: &Lab) -> Result<Outcome> {
    let Some(runner) = workspace::shared(RUNNER) else { return Ok(Outcome::Skipped { missing: RUNNER }) };
    let mut gc = std::process::Command::new(lab.binary().await?.path());
    let server = Reference::install().await?.start_with(&["namespace-controller", "serviceaccount-controller"]).await?;
    let folder = workspace::scratch("collector")?;
    gc.env_clear().arg("gc").arg("--kubeconfig").arg(install(&server, folder.path()).await?);
    let mut gc = [Process::spawn("coracle-gc", &mut gc, folder.path())?];
    while_running(&mut gc, "the collector takes its Lease", async || server.api.exists(LEASE).await).await?;

    let report = Command::new(runner).args(["--only", "gc", "--kubeconfig"]).arg(server.kubeconfig()).read().await;
    let [mut gc] = gc;
    let report = gc.ensure_running().and(report).map_err(|cause| anyhow!("{cause:#}{}", gc.end_of_log()))?;
    // A refused Event or renewal of the Lease would fail no scenario.
    let log = gc.log();
    let refusals: Vec<_> = log.lines().filter(|line| line.contains("is forbidden: User")).collect();
    ensure!(refusals.is_empty(), "{MANIFEST} grants too little:\n{}", refusals.join("\n"));
    Ok(Outcome::Passed { summary: report.lines().last().unwrap_or_default().into() })
}

/// Applies the manifest, and returns a kubeconfig whose only credential is a token of its service account.
async fn install(server: &Server, folder: &Path) -> Result<PathBuf> {
    let program = Program::Kubectl.path().await?;
    let kubectl = || {
        let mut kubectl = Command::new(&program);
        kubectl.env_clear().env("HOME", folder).env("KUBECONFIG", server.kubeconfig());
        kubectl
    };
    kubectl().args(["apply", "--filename"]).arg(workspace::root().join(MANIFEST)).read().await?;
    let token = kubectl().args(["create", "token", "coracle-gc", "--namespace=kube-system"]).read().await?;
    let mut config = yaml::parse(&fs::read(server.kubeconfig())?)?.value;
    config["users"][0]["user"] = json!({"token": token.trim()});
    let path = folder.join("kubeconfig");
    fs::write(&path, yaml::to_string(&config))?;
    Ok(path)
}
