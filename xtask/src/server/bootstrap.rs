//! Starts a cluster with a bootstrap server on loopback: inside `coracle up`, or beside real Kubernetes.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use super::{Coracle, Process, Reference, Server, Store};
use crate::{
    command::Run,
    wait::{self, PATIENCE},
};

const ANY_PORT: &str = "127.0.0.1:0";
const ANNOUNCEMENT: &str = "Bootstrap is at ";

/// It issues kube-proxy's certificates too. Dropping it kills the server and the cluster.
pub struct Bootstrap {
    pub url: String,
    pub cluster: Server,
    coracle: PathBuf,
}

impl Bootstrap {
    pub async fn within_coracle(coracle: &Coracle, store: Store) -> Result<Self> {
        let cluster = coracle.start_with(store, &["--bootstrap", ANY_PORT, "--bootstrap-kube-proxy"]).await?;
        Self::announced(coracle, cluster).await
    }

    pub async fn beside_reference(coracle: &Coracle) -> Result<Self> {
        let mut cluster = Reference::install().await?.start_with(&[]).await?;
        let mut serve = Command::new(coracle.path());
        serve.env_clear().args(["bootstrap", "serve", "--kubeconfig"]).arg(cluster.kubeconfig());
        serve.args(["--ca-cert=ca.crt", "--ca-key=ca.key", "--kube-proxy", "--listen", ANY_PORT]);
        cluster.processes.push(Process::spawn("coracle-bootstrap", &mut serve, cluster.folder.path())?);
        Self::announced(coracle, cluster).await
    }

    /// Waits for the cluster's last process to print its address.
    async fn announced(coracle: &Coracle, mut cluster: Server) -> Result<Self> {
        let process = cluster.processes.last_mut().context("nothing runs")?;
        let url = |log: String| Some(log.split_once(ANNOUNCEMENT)?.1.split_once('\n')?.0.to_owned());
        let waited = wait::until("the bootstrap server starts", PATIENCE, async || {
            process.ensure_running()?;
            Ok(url(process.log()).is_some())
        });
        waited.await.map_err(|cause| anyhow!("{cause:#}{}", process.end_of_log()))?;
        let url = url(process.log()).context("the log is gone")?;
        Ok(Self { url, cluster, coracle: coracle.path().into() })
    }

    /// Runs `coracle bootstrap …` as the cluster's administrator, and returns what it prints.
    pub async fn administer(&self, arguments: &[&str]) -> Result<String> {
        let mut command = tokio::process::Command::new(&self.coracle);
        command.env_clear().env("KUBECONFIG", self.cluster.kubeconfig()).arg("bootstrap").args(arguments).read().await
    }

    /// A refusal's reason is only in the server's log.
    pub fn explain(&self, failure: anyhow::Error) -> anyhow::Error {
        anyhow!("{failure:#}{}", self.cluster.processes.last().map(Process::end_of_log).unwrap_or_default())
    }

    /// Registers a Node that is not Ready.
    pub async fn register(&self, node: &str, addresses: &[String]) -> Result<()> {
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}, "status": status(addresses)});
        self.cluster.api.create::<Value>("/api/v1/nodes", &node).await.map(drop)
    }

    pub async fn readdress(&self, node: &str, addresses: &[String]) -> Result<()> {
        let (path, patch) = (format!("/api/v1/nodes/{node}/status"), json!({"status": status(addresses)}));
        self.cluster.api.patch::<Value>(&path, "application/merge-patch+json", &patch).await.map(drop)
    }
}

fn status(addresses: &[String]) -> Value {
    json!({"addresses": Vec::from_iter(addresses.iter().map(|address| json!({"type": "InternalIP", "address": address})))})
}
