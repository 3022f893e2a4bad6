//! The flags of `dns`, kube-dns's among them, and those of `up --dns`.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    num::NonZeroUsize,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use coracle_client::config::{Config, Loader};
use coracle_dns::{ConfigSource, Options, PodNames};
use tracing::level_filters::LevelFilter;

use crate::{
    flags::{duration, positive},
    reach::Reach,
    up::address,
};

const DOMAIN: &str = "cluster.local";
const SYSTEM_UPSTREAMS: &str = "/etc/resolv.conf";
const CONFIG_NAMESPACE: &str = "kube-system";
const CONFIG_NAME: &str = "kube-dns";
const KUBE_DNS: &str = "kube-dns's spellings";

/// Serve cluster DNS for any cluster, in place of kube-dns or CoreDNS
#[derive(Args)]
#[command(after_help = "Example:\n  coracle dns --listen 127.0.0.1:1053 --upstream none")]
pub struct Dns {
    /// The address for UDP and TCP. Port 0 picks a free one [default: 127.0.0.1:53]
    #[arg(long, value_name = "ADDR", value_parser = address, conflicts_with_all = ["dns_bind_address", "dns_port"])]
    listen: Option<SocketAddr>,
    /// The cluster's domain
    #[arg(long, default_value = DOMAIN, value_name = "NAME")]
    domain: String,
    /// For how long a client may keep a record or a denial, up to 3600
    #[arg(long, default_value_t = Options::default().ttl, value_name = "SECONDS")]
    #[arg(value_parser = clap::value_parser!(u32).range(..=3600))]
    ttl: u32,
    /// Which names of the form 10-1-2-3.NAMESPACE.pod exist
    #[arg(long, default_value = "insecure", value_name = "MODE")]
    pods: Pods,
    /// Where other names go: addresses separated by commas, the path of a resolv.conf, or none
    #[arg(long, visible_alias = "nameservers", default_value = SYSTEM_UPSTREAMS, value_name = "SERVERS")]
    upstream: String,
    /// The ConfigMap with stubDomains and upstreamNameservers, or '' for none. It need not exist
    #[arg(long, default_value = CONFIG_NAME, value_name = "NAME")]
    config_map: String,
    /// The ConfigMap's namespace
    #[arg(long, default_value = CONFIG_NAMESPACE, value_name = "NAME")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    config_map_namespace: String,
    /// A folder with a file for each of those keys, in place of the ConfigMap
    #[arg(long, value_name = "PATH", conflicts_with_all = ["config_map", "config_map_namespace"])]
    config_dir: Option<PathBuf>,
    /// How often that folder is read
    #[arg(long, default_value = "10s", value_name = "DURATION", value_parser = positive, requires = "config_dir")]
    config_period: Duration,
    /// Serves /healthz, /readyz and /metrics here, in plain HTTP
    #[arg(long, value_name = "ADDR", value_parser = address, conflicts_with = "healthz_port")]
    health_listen: Option<SocketAddr>,
    /// Logs each query to standard error, whatever --log says
    #[arg(long)]
    query_log: bool,
    /// The most TCP connections at once
    #[arg(long, default_value = "256", value_name = "COUNT")]
    tcp_connections: NonZeroUsize,
    /// How long a TCP client may take over a query or a reply, or stay silent
    #[arg(long, default_value = "10s", value_name = "DURATION", value_parser = positive)]
    tcp_idle: Duration,
    /// For how long after SIGTERM or SIGINT it still answers, while /readyz fails. A second signal ends it at once
    #[arg(long, default_value = "0s", value_name = "DURATION", value_parser = duration)]
    pub(super) lame_duck: Duration,
    /// Fails if it is not ready within this time [default: it keeps trying]
    #[arg(long, value_name = "DURATION", value_parser = positive)]
    pub(super) initial_sync_timeout: Option<Duration>,

    /// The IP address of --listen
    #[arg(long, value_name = "IP", help_heading = KUBE_DNS)]
    dns_bind_address: Option<IpAddr>,
    /// The port of --listen
    #[arg(long, value_name = "PORT", help_heading = KUBE_DNS)]
    dns_port: Option<u16>,
    /// --health-listen on this port, at the IP address that serves DNS
    #[arg(long, value_name = "PORT", help_heading = KUBE_DNS)]
    healthz_port: Option<u16>,
    /// --kubeconfig
    #[arg(long, value_name = "PATH", help_heading = KUBE_DNS, conflicts_with_all = ["kubeconfig", "context", "user"])]
    kubecfg_file: Option<PathBuf>,
    /// The API server, in place of the kubeconfig's. It gets credentials only from a kubeconfig that a flag names
    #[arg(long, value_name = "URL", help_heading = KUBE_DNS, conflicts_with_all = ["context", "user"])]
    kube_master_url: Option<String>,
    /// Raises --log: to info from 1, to debug from 4, and to trace from 6
    #[arg(short = 'v', long = "v", value_name = "LEVEL", help_heading = KUBE_DNS)]
    verbosity: Option<u32>,

    #[command(flatten)]
    reach: Reach,
}

#[derive(Clone, Copy, ValueEnum)]
enum Pods {
    /// None
    Disabled,
    /// Any address, in any namespace that exists
    Insecure,
    /// Those of the namespace's Pods. This watches every Pod
    Verified,
}

impl Dns {
    /// The least that `-v` asks to have logged.
    pub fn log_level(&self) -> LevelFilter {
        match self.verbosity {
            None | Some(0) => LevelFilter::OFF,
            Some(1..4) => LevelFilter::INFO,
            Some(4..6) => LevelFilter::DEBUG,
            Some(6..) => LevelFilter::TRACE,
        }
    }

    fn dns_address(&self) -> SocketAddr {
        let ip = self.dns_bind_address.unwrap_or(Ipv4Addr::LOCALHOST.into());
        self.listen.unwrap_or((ip, self.dns_port.unwrap_or(53)).into())
    }

    pub(super) fn health_address(&self) -> Option<SocketAddr> {
        self.health_listen.or(self.healthz_port.map(|port| (self.dns_address().ip(), port).into()))
    }

    pub(super) fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        (options.listen, options.domain, options.ttl) = (self.dns_address(), self.domain.clone(), self.ttl);
        options.pod_names = match self.pods {
            Pods::Disabled => PodNames::Disabled,
            Pods::Insecure => PodNames::Insecure,
            Pods::Verified => PodNames::Verified,
        };
        options.upstreams = coracle_dns::upstreams(&self.upstream).context("--upstream")?;
        options.config = match (&self.config_dir, self.config_map.as_str()) {
            (Some(path), _) => Some(ConfigSource::Folder { path: path.clone(), period: self.config_period }),
            (None, "") => None,
            (None, name) => {
                Some(ConfigSource::ConfigMap { namespace: self.config_map_namespace.clone(), name: name.into() })
            }
        };
        options.query_log = self.query_log;
        (options.tcp_connections, options.tcp_idle) = (self.tcp_connections.get(), self.tcp_idle);
        Ok(options)
    }

    pub(super) fn cluster(&self) -> Result<Config> {
        ensure!(
            self.reach.namespace().is_none(),
            "DNS covers every namespace; leave out --namespace, or place the ConfigMap with --config-map-namespace"
        );
        let named = self.kube_master_url.as_deref().map(Config::new).transpose().context("--kube-master-url")?;
        let mut config = match (&self.kubecfg_file, &named) {
            (Some(path), _) => Loader::new().kubeconfig(path).load()?,
            (None, Some(named)) if self.reach.kubeconfig.is_none() => named.clone(),
            (None, _) => self.reach.config()?,
        };
        if let Some(named) = named {
            config.server = named.server;
        }
        config.user_agent = format!("coracle-dns/{}", env!("CARGO_PKG_VERSION"));
        Ok(config)
    }
}

// No doc comment, which clap would take for the command's.
#[derive(Args)]
pub struct BesideApi {
    /// Serve cluster DNS here too, over UDP and TCP. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", value_parser = address)]
    dns: Option<SocketAddr>,

    /// Where DNS sends other names: addresses separated by commas, the path of a resolv.conf, or none
    #[arg(long, default_value = SYSTEM_UPSTREAMS, value_name = "SERVERS", requires = "dns")]
    dns_upstream: String,

    /// The cluster's domain in DNS
    #[arg(long, default_value = DOMAIN, value_name = "NAME", requires = "dns")]
    dns_domain: String,
}

impl BesideApi {
    pub fn options(self) -> Result<Option<Options>> {
        let Some(listen) = self.dns else { return Ok(None) };
        let mut options = Options::default();
        (options.listen, options.domain) = (listen, self.dns_domain);
        options.upstreams = coracle_dns::upstreams(&self.dns_upstream).context("--dns-upstream")?;
        options.config = Some(ConfigSource::ConfigMap { namespace: CONFIG_NAMESPACE.into(), name: CONFIG_NAME.into() });
        Ok(Some(options))
    }
}
