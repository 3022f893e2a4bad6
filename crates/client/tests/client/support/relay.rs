//! Faults below TLS.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use coracle_client::Config;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

/// Forwards TCP from loopback to a server.
pub struct Relay {
    /// The settings that it was started with, leading here.
    pub config: Config,
    accepted: Arc<AtomicUsize>,
    /// The connections with a lower number are stalled.
    stalled: watch::Sender<usize>,
    _serving: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn to(config: &Config) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (mut config, server) = (config.clone(), address_of(config));
        config.tls_server_name.get_or_insert(server.ip().to_string());
        config.server = format!("https://{}", listener.local_addr().unwrap()).parse().unwrap();
        let (accepted, (stalled, limit)) = (Arc::<AtomicUsize>::default(), watch::channel(0));
        let count = accepted.clone();
        let serving = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(forward(socket, server, count.fetch_add(1, Ordering::SeqCst), limit.clone()));
            }
        });
        Self { config, accepted, stalled, _serving: AbortOnDropHandle::new(serving) }
    }

    pub fn connections(&self) -> usize {
        self.accepted.load(Ordering::SeqCst)
    }

    /// The connections so far stay open, and forward nothing more. New ones work.
    pub fn stall_open_connections(&self) {
        self.stalled.send_replace(self.connections());
    }

    /// The same, for new ones too.
    pub fn stall_for_ever(&self) {
        self.stalled.send_replace(usize::MAX);
    }
}

pub fn address_of(config: &Config) -> SocketAddr {
    config.server.authority().unwrap().as_str().parse().expect("the server is named by its IP address and port")
}

async fn forward(mut client: TcpStream, server: SocketAddr, number: usize, mut stalled: watch::Receiver<usize>) {
    let Ok(mut server) = TcpStream::connect(server).await else { return };
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    tokio::select! {
        biased;
        _ = stalled.wait_for(|limit| number < *limit) => {}
        _ = copy_bidirectional(&mut client, &mut server) => return,
    }
    std::future::pending().await
}
