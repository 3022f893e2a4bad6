//! A cluster with a bootstrap server beside it.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use coracle_bootstrap::{Clock, JoinToken, Options, Published, Server};
use coracle_client::{Api, Client, Patch, ResourceType};
use coracle_cluster::testing::TestCluster;
use coracle_pki::Authority;
use coracle_transport::{ClientTls, Dialer, Identity, Pool, Trust};
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

pub struct Site {
    pub cluster: TestCluster,
    /// Not the cluster's own, so the API server does not trust what it signs.
    pub authority: Arc<Authority>,
    pub clock: Clock,
    pub server: Replica,
}

/// A running server, which stops when dropped.
pub struct Replica {
    pub address: SocketAddr,
    pub published: Published,
    running: JoinHandle<()>,
    shutdown: DropGuard,
}

impl Site {
    pub async fn start() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(adjust: impl FnOnce(&mut Options)) -> Self {
        // The cleaner would race a test to its expired tokens.
        let mut options = coracle_cluster::Options::default();
        options.controllers = "*,-tokencleaner".parse().unwrap();
        let cluster = TestCluster::with(options).await.unwrap();
        let (authority, clock) = (Arc::new(Authority::generate("test").unwrap()), Clock::default());
        let server = Replica::start(&cluster, &authority, &clock, adjust).await;
        Self { cluster, authority, clock, server }
    }

    pub async fn replica(&self) -> Replica {
        self.replica_with(|_| {}).await
    }

    pub async fn replica_with(&self, adjust: impl FnOnce(&mut Options)) -> Replica {
        Replica::start(&self.cluster, &self.authority, &self.clock, adjust).await
    }

    pub fn client(&self) -> &Client {
        self.cluster.client()
    }

    /// A token that lasts an hour.
    pub async fn token(&self, node: &str) -> JoinToken {
        let expires = self.clock.now() + Duration::from_secs(3600);
        JoinToken::create(self.client(), &node.parse().unwrap(), &[], expires).await.unwrap()
    }

    pub fn nodes(&self) -> Api<Value> {
        self.client().dynamic(&ResourceType::cluster_scoped("v1", "Node", "nodes")).reading()
    }

    /// Makes a Node if there is none, and sets whether it is Ready.
    pub async fn register(&self, node: &str, ready: bool) {
        self.nodes().apply("test", &json!({"metadata": {"name": node}})).await.unwrap();
        let condition = json!({"type": "Ready", "status": if ready { "True" } else { "False" }});
        self.nodes().status().patch(node, Patch::merge(json!({"status": {"conditions": [condition]}}))).await.unwrap();
    }
}

impl Replica {
    async fn start(
        cluster: &TestCluster,
        authority: &Arc<Authority>,
        clock: &Clock,
        adjust: impl FnOnce(&mut Options),
    ) -> Self {
        let mut options = Options::new(([127, 0, 0, 1], 0).into(), cluster.url());
        options.clock = clock.clone();
        adjust(&mut options);
        let server = Server::bind(cluster.client().clone(), authority.clone(), options).await.unwrap();
        let (address, published, shutdown) = (server.address(), server.published().clone(), CancellationToken::new());
        Self {
            address,
            published,
            running: tokio::spawn(server.run(shutdown.clone())),
            shutdown: shutdown.drop_guard(),
        }
    }

    /// Connections of their own, which trust only the authority.
    pub fn pool(&self, identity: Option<Identity>) -> Pool {
        let tls = ClientTls::new(Trust::Authorities(self.published.authority.as_bytes()), identity).unwrap();
        Pool::new(Dialer::new(format!("https://{}", self.address).parse().unwrap(), tls))
    }

    pub async fn stop(self) {
        drop(self.shutdown);
        self.running.await.unwrap();
    }
}
