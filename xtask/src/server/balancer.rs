//! A relay on loopback that hands each new connection to the next of several servers.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::{KUBECONFIG, Server};
use crate::{kubeconfig::Kubeconfig, workspace};

/// Dropping it closes its connections.
pub struct Balancer {
    backends: Vec<Arc<Backend>>,
    folder: TempDir,
    _accepting: JoinSet<()>,
}

struct Backend {
    address: SocketAddr,
    accepted: AtomicUsize,
}

impl Balancer {
    /// Its kubeconfig has the credentials of the first of `servers`.
    pub async fn start(servers: &[Server]) -> Result<Self> {
        let configs: Vec<_> =
            servers.iter().map(|server| Kubeconfig::read(&server.kubeconfig())).collect::<Result<_>>()?;
        let backend = |config: &Kubeconfig| {
            Ok(Arc::new(Backend { address: config.server.trim_start_matches("https://").parse()?, accepted: 0.into() }))
        };
        let backends: Vec<_> = configs.iter().map(backend).collect::<Result<_>>()?;
        let (listener, folder) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, workspace::scratch("balancer")?);
        let first = configs.into_iter().next().context("there is no server to relay to")?;
        let config = Kubeconfig { server: format!("https://{}", listener.local_addr()?), ..first };
        fs::write(folder.path().join(KUBECONFIG), config.to_yaml())?;
        let mut accepting = JoinSet::new();
        accepting.spawn(accept(listener, backends.clone()));
        Ok(Self { backends, folder, _accepting: accepting })
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join(KUBECONFIG)
    }

    /// How many connections each server has accepted.
    pub fn connections(&self) -> Vec<usize> {
        self.backends.iter().map(|backend| backend.accepted.load(Relaxed)).collect()
    }
}

async fn accept(listener: TcpListener, backends: Vec<Arc<Backend>>) {
    let mut relays = JoinSet::new();
    for backend in backends.iter().cycle() {
        let Ok((client, _)) = listener.accept().await else { return };
        while relays.try_join_next().is_some() {}
        relays.spawn(relay(client, backend.clone()));
    }
}

async fn relay(mut client: TcpStream, backend: Arc<Backend>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(backend.address).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    backend.accepted.fetch_add(1, Relaxed);
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
