use std::{net::SocketAddr, sync::Arc};

use coracle_client::{Config, config::Material};
use coracle_pki::Authority;
use coracle_transport::{Identity, Peer, ServerTls};
use parking_lot::Mutex;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::support::Tap;

/// Serves a [`Tap`] over TLS, under an authority of its own.
pub struct Front {
    pub address: SocketAddr,
    pub authority: Authority,
    /// One per connection.
    pub peers: Arc<Mutex<Vec<Peer>>>,
    stopping: DropGuard,
    serving: JoinHandle<()>,
}

impl Front {
    pub async fn new(tap: &Tap) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").await.unwrap(), "127.0.0.1", tap)
    }

    /// Its certificate is for `host` alone.
    pub fn on(listener: TcpListener, host: &str, tap: &Tap) -> Self {
        let authority = Authority::generate("front").unwrap();
        let own = authority.issue_server("front", &[host.into()]).unwrap();
        let identity = Identity::from_pem(own.certificate.as_bytes(), own.key.as_bytes()).unwrap();
        let tls = ServerTls::new(identity, authority.credentials().certificate.as_bytes()).unwrap();
        let (address, stopping) = (listener.local_addr().unwrap(), CancellationToken::new());
        let peers = Arc::<Mutex<Vec<Peer>>>::default();
        let (noted, tap) = (peers.clone(), tap.clone());
        let service_for = move |peer| {
            noted.lock().push(peer);
            tap.clone()
        };
        let serving = tokio::spawn(coracle_transport::serve(listener, tls, service_for, stopping.clone()));
        Self { address, authority, peers, stopping: stopping.drop_guard(), serving }
    }

    pub fn roots(&self) -> &str {
        &self.authority.credentials().certificate
    }

    pub fn config(&self) -> Config {
        let mut config = Config::new(&format!("https://{}", self.address)).unwrap();
        config.authority = Some(Material::Inline(self.roots().into()));
        config
    }

    pub async fn stop(self) {
        drop(self.stopping);
        self.serving.await.unwrap();
    }
}
