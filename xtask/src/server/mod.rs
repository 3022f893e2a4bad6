//! A throwaway control plane on loopback: Coracle, or the real Kubernetes that is its reference.

mod assets;
mod bootstrap;
mod coracle;
mod names;
mod process;
mod reference;

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::{
    assets::Assets,
    bootstrap::Bootstrap,
    coracle::{Coracle, Store},
    names::{Cache, NameServer},
    process::Process,
    reference::{RATE_LIMIT, Reference},
};
use crate::{
    api::Api,
    wait::{self, PATIENCE},
};

/// On both sides. With it on, no Pod can be created until a controller has made its service account.
const DISABLED_ADMISSION_PLUGINS: &str = "ServiceAccount";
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
