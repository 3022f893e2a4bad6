use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

/// How a [`Server`](crate::Server) runs. The default is on a free loopback port, and forwards nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The address for both UDP and TCP. Port 0 picks one that is free for both.
    pub listen: SocketAddr,
    /// The cluster's domain.
    pub domain: String,
    /// For how many seconds a client may keep a record, or a denial.
    pub ttl: u32,
    /// Which names below `pod` exist.
    pub pod_names: PodNames,
    /// The servers for all other names, in order of preference. Without any, such names are refused.
    pub upstreams: Vec<SocketAddr>,
    /// Where kube-dns's `stubDomains` and `upstreamNameservers` are. They apply as they change.
    pub config: Option<ConfigSource>,
    /// Whether each query is logged, at the level `info` and with the target `coracle_dns::queries`.
    pub query_log: bool,
    /// The most TCP connections at once.
    pub tcp_connections: usize,
    /// How long a TCP client may take over a query or a reply, or stay silent.
    pub tcp_idle: Duration,
}

/// Which names of the form `10-1-2-3.NAMESPACE.pod` exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PodNames {
    /// None.
    Disabled,
    /// Any address, in any namespace that exists, as with kube-dns and the stock CoreDNS.
    Insecure,
    /// Those of the namespace's Pods. This watches every Pod.
    Verified,
}

/// Where the configuration of kube-dns is kept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ConfigSource {
    /// A ConfigMap, which need not exist.
    ConfigMap {
        /// Its namespace.
        namespace: String,
        /// Its name.
        name: String,
    },
    /// A folder with a file for each key, as a mounted ConfigMap is.
    Folder {
        /// The folder.
        path: PathBuf,
        /// How often it is read.
        period: Duration,
    },
}

impl Options {
    pub(crate) fn check(&self) -> Result<(), String> {
        let complaint = match self {
            // RFC 2181 has a client read any more as zero.
            Self { ttl: 0x8000_0000.., .. } => "the TTL must be at most 2147483647 seconds",
            Self { tcp_connections: 0, .. } => "the limit of TCP connections must be at least 1",
            Self { tcp_idle, .. } if tcp_idle.is_zero() || *tcp_idle > Duration::from_secs(86400) => {
                "the idle time of TCP connections must be above zero and at most a day"
            }
            Self { config: Some(ConfigSource::Folder { period: Duration::ZERO, .. }), .. } => {
                "the period of reading the configuration must be above zero"
            }
            _ => return Ok(()),
        };
        Err(complaint.into())
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            domain: "cluster.local".into(),
            ttl: 30,
            pod_names: PodNames::Insecure,
            upstreams: Vec::new(),
            config: None,
            query_log: false,
            tcp_connections: 256,
            tcp_idle: Duration::from_secs(10),
        }
    }
}
