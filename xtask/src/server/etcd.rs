//! Starts etcd by itself, for API servers to share.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    process::Command,
};

use anyhow::Result;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Process, reference::free_ports, while_running};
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
        let [client, peer] = free_ports()?.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let url = format!("http://{client}");
        let mut process =
            Process::spawn("etcd", &mut command(&program, &url, &format!("http://{peer}")), folder.path())?;
        let is_ready = async || Ok(health(client).await.is_ok_and(|reply| reply.contains(r#""health":"true""#)));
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

async fn health(address: SocketAddr) -> Result<String> {
    let (mut stream, mut reply) = (TcpStream::connect(address).await?, String::new());
    stream.write_all(b"GET /health HTTP/1.0\r\n\r\n").await?;
    stream.read_to_string(&mut reply).await?;
    Ok(reply)
}
