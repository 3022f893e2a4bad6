//! Starts `coracle up`.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::Result;

use super::{DISABLED_ADMISSION_PLUGINS, Etcd, KUBECONFIG, Process, Server, await_ready, while_running};
use crate::{
    api::Api,
    command::Run,
    kubeconfig::Kubeconfig,
    workspace::{self, Profile},
};

#[derive(Clone, Copy)]
pub enum Store {
    Memory,
    File,
}

impl Store {
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::File => "file",
        }
    }
}

/// A `coracle` binary.
pub struct Coracle(PathBuf);

impl Coracle {
    /// The given binary, or else one built from the checkout.
    pub async fn given_or_built(given: Option<&Path>, profile: Profile) -> Result<Self> {
        Ok(Self(match given {
            Some(path) => std::path::absolute(path)?,
            None => workspace::build("coracle", profile).await?,
        }))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes the envtest drop-in under `home`, and returns the value for `KUBEBUILDER_ASSETS`.
    pub async fn envtest(&self, home: &Path) -> Result<PathBuf> {
        let printed = tokio::process::Command::new(&self.0).arg("envtest").env("XDG_CACHE_HOME", home).read().await?;
        Ok(printed.trim_end().into())
    }

    pub async fn start(&self, store: Store) -> Result<Server> {
        self.start_with(store, &[]).await
    }

    pub async fn start_with(&self, store: Store, flags: &[&str]) -> Result<Server> {
        self.up(&["--store", store.name()], flags).await
    }

    /// One more replica. The server's figures are its own, without etcd's.
    pub async fn start_on(&self, etcd: &Etcd, flags: &[&str]) -> Result<Server> {
        self.up(&["--store", "etcd", "--etcd-servers", &etcd.url], flags).await
    }

    async fn up(&self, store: &[&str], flags: &[&str]) -> Result<Server> {
        let folder = workspace::scratch("coracle")?;
        let kubeconfig = folder.path().join(KUBECONFIG);
        let mut up = Command::new(&self.0);
        up.arg("up").arg("--dir").arg(folder.path()).args(store).args(["--listen", "127.0.0.1:0"]);
        up.args(["--disable-admission-plugins", DISABLED_ADMISSION_PLUGINS]).args(flags);

        let started = Instant::now();
        let mut processes = vec![Process::spawn("coracle", &mut up, folder.path())?];
        while_running(&mut processes, "coracle writes its kubeconfig", async || Ok(kubeconfig.exists())).await?;
        let api = Api::new(&Kubeconfig::read(&kubeconfig)?)?;
        await_ready(&mut processes, &api).await?;
        Ok(Server { api, time_to_ready: started.elapsed(), processes, folder })
    }
}
