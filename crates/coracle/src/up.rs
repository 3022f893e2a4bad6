use std::{
    io::Write,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

use anyhow::Result;
use clap::{Args, ValueEnum};
use coracle_cluster::Cluster;
use rustix::process::Signal;

use crate::{bootstrap, dns, etcd::EtcdFlags, flags::ClusterFlags, signals::Signals};

/// Serve a cluster until SIGINT or SIGTERM
#[derive(Args)]
#[command(
    after_help = "Examples:\n  coracle up --store memory -f config/crd\n  coracle up --store etcd --etcd-servers http://127.0.0.1:2379"
)]
pub struct Up {
    /// The folder for the kubeconfig, the certificate authority and the data [default: $XDG_STATE_HOME/coracle, or
    /// ~/.local/state/coracle]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// Where objects are kept
    #[arg(long, default_value = "file")]
    store: Store,

    /// The address to listen on. Port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:6443", value_name = "ADDR", value_parser = address)]
    listen: SocketAddr,

    /// The address that the kubernetes Service and discovery publish [default: that of --listen]
    #[arg(long, value_name = "IP")]
    advertise_address: Option<IpAddr>,

    /// A further DNS name or IP address for the serving certificate, such as a load balancer's. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    tls_san: Vec<String>,

    /// Let administrators inject faults, read the record of requests and advance the clock, under /coracle/v1
    #[arg(long)]
    test_controls: bool,

    #[command(flatten)]
    dns: dns::BesideApi,

    #[command(flatten)]
    bootstrap: bootstrap::BesideApi,

    #[command(flatten)]
    cluster: ClusterFlags,

    #[command(flatten)]
    etcd: EtcdFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Store {
    /// In the folder, synced before each write is acknowledged
    File,
    /// Only until the process ends
    Memory,
    /// In etcd, which several replicas can share
    Etcd,
}

impl Up {
    pub fn serve(self, started: Instant) -> Result<ExitCode> {
        let mut options = self.cluster.options()?;
        options.folder = Some(crate::folders::of_cluster(self.dir)?);
        (options.listen, options.test_controls) = (self.listen, self.test_controls);
        (options.advertise_address, options.certificate_names) = (self.advertise_address, self.tls_san);
        options.dns = self.dns.options()?;
        options.bootstrap = self.bootstrap.options(self.listen)?;
        options.store = match self.store {
            Store::File => coracle_cluster::Store::File,
            Store::Memory => coracle_cluster::Store::Memory,
            Store::Etcd => coracle_cluster::Store::Etcd,
        };
        options.etcd = self.etcd.options(matches!(self.store, Store::Etcd))?;
        crate::raise_file_limit();
        crate::block_on(async {
            let mut signals = Signals::catch(&[Signal::INT, Signal::TERM])?;
            let mut cluster = tokio::select! {
                cluster = Cluster::start(options) => cluster?,
                _ = signals.next() => return Ok(ExitCode::SUCCESS),
            };
            announce(&cluster, started);
            let outcome = tokio::select! {
                failure = cluster.failure() => Err(failure.into()),
                _ = signals.next() => Ok(ExitCode::SUCCESS),
            };
            cluster.stop().await;
            outcome
        })
    }
}

/// A closed standard output is no reason to stop serving.
fn announce(cluster: &Cluster, started: Instant) {
    let (url, milliseconds) = (cluster.url(), started.elapsed().as_secs_f64() * 1000.0);
    let path = quoted(cluster.kubeconfig_path().unwrap_or(Path::new("")));
    let dns = cluster.dns_address().map(|address| format!("DNS is at {address}\n"));
    let bootstrap = cluster.bootstrap_address().map(|address| format!("Bootstrap is at https://{address}\n"));
    let rest = String::from_iter(dns.into_iter().chain(bootstrap));
    let _ = write!(
        std::io::stdout(),
        "Listening on {url}, ready in {milliseconds:.0} ms\nexport KUBECONFIG={path}\n{rest}"
    );
}

/// As one word for a shell, with nothing in it that a terminal would act on.
pub fn quoted(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    match path.to_str().filter(|text| !text.contains(char::is_control)) {
        Some(text) if bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-:,".contains(byte)) => text.into(),
        Some(text) => format!("'{}'", text.replace('\'', r"'\''")),
        None => format!("$'{}'", bytes.escape_ascii()),
    }
}

/// No name is resolved.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let local = text
        .strip_prefix("localhost:")
        .and_then(|port| port.parse().ok())
        .map(|port| (Ipv4Addr::LOCALHOST, port).into());
    local.or_else(|| text.parse().ok()).ok_or("it must be an IP address and a port, such as 127.0.0.1:6443 or [::1]:0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_word_of_text() {
        for (path, expected) in
            [("/a/b.c", "/a/b.c"), ("/a b/$(x)'", r"'/a b/$(x)'\'''"), ("/a\x1b[2J'\n", r"$'/a\x1b[2J\'\n'")]
        {
            assert_eq!(quoted(Path::new(path)), expected);
        }
    }
}
