use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use crate::{Clock, Verifier};

pub(super) const DEFAULT_LIFETIME_HOURS: u32 = 455 * 24;

/// How a [`Server`](crate::Server) runs. Replicas should differ only in where they listen.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Where to listen. Port 0 picks a free one.
    pub listen: SocketAddr,
    /// Where nodes reach any replica, as `HOST:PORT`, or as `HOST` for the port listened on. The default is the
    /// address listened on.
    pub addresses: Vec<String>,
    /// The API server's URL, as nodes reach it.
    pub api_server: String,
    /// The authorities of the API server's certificate, in PEM. The default is the one that signs for nodes.
    pub api_authority: Option<String>,
    /// Whether nodes may ask for kube-proxy's certificate. By default they may not.
    pub kube_proxy: bool,
    /// How long certificates last: 455 days by default. Each node gets up to a fifteenth more, by its name.
    pub lifetime: Duration,
    /// A text for every node, such as a kubelet's configuration.
    pub node_config: Option<String>,
    /// Names that get the control plane's host records, besides the host of `api_server`.
    pub control_plane_names: Vec<String>,
    /// Addresses for those records, besides the API server's own.
    pub control_plane_addresses: Vec<IpAddr>,
    /// The time of proofs and certificates.
    pub clock: Clock,
    /// Ways to prove an identity, besides join tokens and machine keys. Each needs a scheme of its own.
    pub verifiers: Vec<Arc<dyn Verifier>>,
}

impl Options {
    /// The defaults.
    pub fn new(listen: SocketAddr, api_server: &str) -> Self {
        Self {
            listen,
            addresses: Vec::new(),
            api_server: api_server.into(),
            api_authority: None,
            kube_proxy: false,
            lifetime: Duration::from_secs(u64::from(DEFAULT_LIFETIME_HOURS) * 3600),
            node_config: None,
            control_plane_names: Vec::new(),
            control_plane_addresses: Vec::new(),
            clock: Clock::default(),
            verifiers: Vec::new(),
        }
    }
}

/// It leaves out the nodes' configuration, which may hold secrets.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("listen", &self.listen)
            .field("addresses", &self.addresses)
            .field("api_server", &self.api_server)
            .finish_non_exhaustive()
    }
}
