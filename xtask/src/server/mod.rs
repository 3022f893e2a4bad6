//! A throwaway control plane on loopback: Coracle, or the real Kubernetes that is its reference.

mod assets;
mod balancer;
mod bootstrap;
mod coracle;
mod etcd;
mod loopback;
mod names;
mod process;
mod reference;

use std::{
    cell::OnceCell,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::{
    assets::Assets,
    balancer::Balancer,
    bootstrap::Bootstrap,
    coracle::{Coracle, Store},
    etcd::Etcd,
    names::{Cache, NameServer},
    process::Process,
    reference::{RATE_LIMIT, Reference},
};
use crate::{
    api::{Api, JSON},
    kubeconfig::Kubeconfig,
    wait::{self, PATIENCE},
};

/// On both sides. With it on, no Pod can be created until a controller has made its service account.
const DISABLED_ADMISSION_PLUGINS: &str = "ServiceAccount";
const API_SERVERS: [&str; 2] = ["coracle", "kube-apiserver"];
const KUBECONFIG: &str = "kubeconfig";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Side {
    Coracle,
    Reference,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Coracle => "coracle",
            Self::Reference => "reference",
        }
    }
}

/// Dropping it kills its processes and then removes its data.
pub struct Server {
    pub api: Api,
    /// From spawning the first process to the first success of `/readyz`.
    pub time_to_ready: Duration,
    processes: Vec<Process>,
    folder: TempDir,
}

impl Server {
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join(KUBECONFIG)
    }

    /// The CPU time of all its processes so far, user and system.
    pub fn cpu_time(&self) -> Result<Duration> {
        self.processes.iter().map(Process::cpu_time).sum()
    }

    /// The same, without etcd and the controller manager.
    pub fn api_cpu_time(&self) -> Result<Duration> {
        self.processes.iter().filter(|process| API_SERVERS.contains(&process.name)).map(Process::cpu_time).sum()
    }

    pub fn stop(self) -> Result<()> {
        self.processes.into_iter().rev().try_for_each(Process::stop)
    }

    pub fn stop_controller_manager(&mut self) {
        self.processes.retain(|process| process.name != "kube-controller-manager");
    }

    /// Kills the API server, and its own etcd too if asked, and starts them again. Returns the first success of a GET
    /// of `path`, and how long after the start it was complete.
    pub async fn restart(&mut self, with_etcd: bool, path: &str) -> Result<(Bytes, Duration)> {
        let is_doomed =
            |process: &mut Process| API_SERVERS.contains(&process.name) || with_etcd && process.name == "etcd";
        let killed: Vec<_> = self.processes.extract_if(.., is_doomed).map(|old| (old.name, old.kill())).collect();
        let (kubeconfig, started) = (self.kubeconfig(), Instant::now());
        for (name, mut command) in killed {
            if name == "coracle" {
                // It names the old port.
                std::fs::remove_file(&kubeconfig)?;
            }
            self.processes.push(Process::spawn(name, &mut command, self.folder.path())?);
        }
        while_running(&mut self.processes, "there is a kubeconfig", async || Ok(kubeconfig.exists())).await?;
        self.api = self.connect()?;
        let reply = OnceCell::new();
        let answers = async || Ok(self.api.download(path, JSON).await.is_ok_and(|body| reply.set(body).is_ok()));
        while_running(&mut self.processes, "it answers again", answers).await?;
        Ok((reply.into_inner().unwrap_or_default(), started.elapsed()))
    }

    /// A client with connections of its own.
    pub fn connect(&self) -> Result<Api> {
        Api::new(&Kubeconfig::read(&self.kubeconfig())?)
    }

    /// The resident memory of all its processes.
    pub fn resident_bytes(&self) -> Result<u64> {
        self.processes.iter().map(Process::resident_bytes).sum()
    }

    /// Waits for the controllers to show that they work, which the reference's do some time after it is ready.
    pub async fn await_controllers(&mut self) -> Result<()> {
        let Self { api, processes, .. } = self;
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": "absent"});
        let garbage = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "garbage", "ownerReferences": [owner]},
        });
        api.create::<Value>("/api/v1/namespaces/default/configmaps", &garbage).await?;
        let exists = async |object: &str| api.exists(&format!("/api/v1/namespaces/default/{object}")).await;
        while_running(processes, "the controllers work", async || {
            Ok(exists("serviceaccounts/default").await?
                && exists("configmaps/kube-root-ca.crt").await?
                && !exists("configmaps/garbage").await?)
        })
        .await
    }
}

async fn await_ready(processes: &mut [Process], api: &Api) -> Result<()> {
    while_running(processes, "/readyz succeeds", async || Ok(api.download("/readyz", "*/*").await.is_ok())).await
}

/// Waits for a condition, but not for a process that has died. A failure shows the end of each log.
pub async fn while_running(processes: &mut [Process], what: &str, holds: impl AsyncFn() -> Result<bool>) -> Result<()> {
    let outcome = wait::until(what, PATIENCE, async || {
        processes.iter_mut().try_for_each(Process::ensure_running)?;
        holds().await
    });
    outcome.await.map_err(|cause| {
        let logs: String = processes.iter().map(Process::end_of_log).collect();
        anyhow!("{cause:#}{logs}")
    })
}
