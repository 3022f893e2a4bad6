//! Starts etcd by itself, for API servers to share.

use std::{path::Path, process::Command};

use anyhow::Result;
use tempfile::TempDir;

use super::{
    Process,
    loopback::{free_addresses, succeeds},
    while_running,
};
use crate::{programs::Program, workspace};

/// One member on loopback. Dropping it kills it and then removes its data.
pub struct Etcd {
    pub url: String,
    _process: Process,
    _folder: TempDir,
}

impl Etcd {
    /// Returns once it can be written.
    pub async fn start() -> Result<Self> {
        let (program, folder) = (Program::Etcd.path().await?, workspace::scratch("etcd")?);
        let [client, peer] = free_addresses()?;
        let url = format!("http://{client}");
        let mut process =
            Process::spawn("etcd", &mut command(&program, &url, &format!("http://{peer}")), folder.path())?;
        let is_ready = async || Ok(succeeds(client, "/health").await);
        while_running(std::slice::from_mut(&mut process), "etcd is healthy", is_ready).await?;
        Ok(Self { url, _process: process, _folder: folder })
    }
}

pub(super) fn command(program: &Path, client_url: &str, peer_url: &str) -> Command {
    let flags = [
        ("data-dir", "etcd"),
        ("listen-client-urls", client_url),
        ("advertise-client-urls", client_url),
        ("listen-peer-urls", peer_url),
        ("initial-advertise-peer-urls", peer_url),
        ("initial-cluster", &format!("default={peer_url}")),
    ];
    super::reference::command(program, &flags)
}
