//! What nodes are told and given, as `bootstrap serve` and `up --bootstrap` each spell it.

use std::{
    io::ErrorKind,
    net::{IpAddr, SocketAddr, TcpListener},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::Args;
use coracle_bootstrap::Options;
use hyper::Uri;

use crate::{flags::positive, up::address};

#[derive(Args)]
pub(super) struct Settings {
    /// The address to listen on. Port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:3988", value_name = "ADDR", value_parser = address)]
    listen: SocketAddr,
    /// Where nodes find this service, each as HOST or HOST:PORT. Give every replica the same list [default: --listen]
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    advertise: Vec<String>,
    /// Where nodes find the API server [default: the kubeconfig's]
    #[arg(long, value_name = "URL", value_parser = https)]
    pub(super) api_server: Option<String>,
    /// Issues kube-proxy's certificate too
    #[arg(long)]
    kube_proxy: bool,
    /// How long certificates last. Each node gets a little more, so that they expire apart [default: 10920h, or 455 days]
    #[arg(long, value_name = "DURATION", value_parser = positive)]
    lifetime: Option<Duration>,
    /// A text file to hand to every node, such as a kubelet's configuration
    #[arg(long, value_name = "PATH")]
    node_config: Option<PathBuf>,
    /// Further names of the control plane, for the nodes' hosts files
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    control_plane_name: Vec<String>,
    /// The IP addresses of the control plane, for the nodes' hosts files
    #[arg(long, value_name = "IPS", value_delimiter = ',')]
    control_plane_address: Vec<IpAddr>,
}

// No doc comment, which clap would take for the command's.
#[derive(Args)]
#[group(id = "bootstrap_flags")]
pub struct BesideApi {
    /// Let machines join as nodes here, with `coracle join`. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", value_parser = address)]
    bootstrap: Option<SocketAddr>,

    /// Where nodes find that service, each as HOST or HOST:PORT [default: --bootstrap]
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', requires = "bootstrap")]
    bootstrap_advertise: Vec<String>,

    /// Where nodes find the API server [default: --listen, or if that is every address, the first advertised host]
    #[arg(long, value_name = "URL", value_parser = https, requires = "bootstrap")]
    bootstrap_api_server: Option<String>,

    /// Issue kube-proxy's certificate to nodes too
    #[arg(long, requires = "bootstrap")]
    bootstrap_kube_proxy: bool,

    /// How long the nodes' certificates last [default: 10920h, or 455 days]
    #[arg(long, value_name = "DURATION", value_parser = positive, requires = "bootstrap")]
    bootstrap_lifetime: Option<Duration>,

    /// A text file to hand to every node, such as a kubelet's configuration
    #[arg(long, value_name = "PATH", requires = "bootstrap")]
    bootstrap_node_config: Option<PathBuf>,
}

impl BesideApi {
    /// `api` is where the API server listens.
    pub fn options(self, api: SocketAddr) -> Result<Option<Options>> {
        let Some(listen) = self.bootstrap else { return Ok(None) };
        let settings = Settings {
            listen,
            advertise: self.bootstrap_advertise,
            api_server: self.bootstrap_api_server,
            kube_proxy: self.bootstrap_kube_proxy,
            lifetime: self.bootstrap_lifetime,
            node_config: self.bootstrap_node_config,
            control_plane_name: Vec::new(),
            control_plane_address: Vec::new(),
        };
        let options = settings.options("--bootstrap-advertise")?;
        // The service starts last, when the store has been made and perhaps filled from a snapshot.
        if let Err(cause) = TcpListener::bind(listen) {
            ensure!(cause.kind() != ErrorKind::AddrInUse, "cannot listen on {listen}: {cause}");
        }
        let is_api_local =
            if options.api_server.is_empty() { api.ip().is_loopback() } else { is_local(&options.api_server) };
        if is_api_local {
            warn_if_remote(&options, "give --listen or --bootstrap-api-server an address that they can reach");
        }
        Ok(Some(options))
    }
}

impl Settings {
    /// The API server's URL is empty if no flag gave it.
    pub(super) fn options(self, advertise_flag: &str) -> Result<Options> {
        ensure!(
            !self.listen.ip().is_unspecified() || !self.advertise.is_empty(),
            "a node cannot dial {}; give {advertise_flag} the name or address at which nodes reach this machine",
            self.listen.ip()
        );
        let mut options = Options::new(self.listen, &self.api_server.unwrap_or_default());
        (options.addresses, options.kube_proxy) = (self.advertise, self.kube_proxy);
        options.lifetime = self.lifetime.unwrap_or(options.lifetime);
        options.node_config = self.node_config.as_deref().map(super::read).transpose()?;
        options.control_plane_names = self.control_plane_name;
        options.control_plane_addresses = self.control_plane_address;
        Ok(options)
    }
}

/// For an API server on loopback: nodes elsewhere would join, and then dial themselves.
pub(super) fn warn_if_remote(options: &Options, remedy: &str) {
    let is_remote = match &*options.addresses {
        [] => !options.listen.ip().is_loopback(),
        addresses => !addresses.iter().all(|address| is_local(address)),
    };
    if is_remote {
        tracing::warn!("nodes on other machines would be sent to an API server on loopback; {remedy}");
    }
}

/// Whether a URL, a host, or a host and a port is on loopback.
pub(super) fn is_local(place: &str) -> bool {
    let uri = place.parse::<Uri>().ok();
    let host = uri.as_ref().and_then(Uri::host).unwrap_or(place).trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn https(text: &str) -> Result<String, &'static str> {
    let is_usable = |uri: Uri| uri.scheme_str() == Some("https") && uri.host().is_some_and(|host| !host.is_empty());
    text.parse().is_ok_and(is_usable).then(|| text.into()).ok_or("it must be a URL, such as https://192.0.2.1:6443")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_recognised_in_every_spelling() {
        for place in ["https://127.0.0.1:6443/", "https://[::1]", "localhost:1", "127.0.0.2", "[::1]:3988", "::1"] {
            assert!(is_local(place), "{place}");
        }
        for place in ["https://192.0.2.1", "localhost.example:1", "[2001:db8::1]:3988", ""] {
            assert!(!is_local(place), "{place}");
        }
    }
}
