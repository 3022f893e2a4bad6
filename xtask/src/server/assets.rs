//! The `etcd` and `kube-apiserver` that envtest starts: the real pair, or Coracle's drop-in.

use std::{env, path::PathBuf, process::Command};

use anyhow::Result;
use tempfile::TempDir;

use super::Coracle;
use crate::{programs::Program, workspace};

/// Inherited, these would choose other programs, or aim envtest at the user's own cluster.
const OVERRIDE_PREFIXES: [&str; 4] = ["USE_EXISTING_CLUSTER", "TEST_ASSET_", "KUBEBUILDER_", "CORACLE_"];

/// Dropping it removes the drop-in, and whatever envtest left behind.
pub struct Assets {
    variables: Vec<(&'static str, PathBuf)>,
    folder: TempDir,
}

impl Assets {
    pub async fn drop_in(coracle: &Coracle) -> Result<Self> {
        let folder = workspace::scratch("assets")?;
        Ok(Self { variables: vec![("KUBEBUILDER_ASSETS", coracle.envtest(folder.path()).await?)], folder })
    }

    pub async fn real_pair() -> Result<Self> {
        let variables = vec![
            ("TEST_ASSET_ETCD", Program::Etcd.path().await?),
            ("TEST_ASSET_KUBE_APISERVER", Program::KubeApiserver.path().await?),
        ];
        Ok(Self { variables, folder: workspace::scratch("assets")? })
    }

    /// Makes the envtest in `command` use these programs.
    pub fn offer_to(&self, command: &mut Command) {
        for (name, _) in env::vars_os() {
            if name.to_str().is_some_and(|name| OVERRIDE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))) {
                command.env_remove(name);
            }
        }
        // On a busy machine kube-apiserver needs more than the default 20 s.
        command.env("KUBEBUILDER_CONTROLPLANE_START_TIMEOUT", "3m").env("KUBEBUILDER_CONTROLPLANE_STOP_TIMEOUT", "1m");
        command.env("TMPDIR", self.folder.path()).envs(self.variables.iter().cloned());
    }
}
