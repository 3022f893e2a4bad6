//! Starts a DNS server on loopback: Coracle's, CoreDNS or Knot. None is left to find an upstream for itself.

use std::{fs, net::SocketAddr, path::Path, process::Command, slice};

use anyhow::{Context, Result};
use hickory_proto::rr::RecordType;
use tempfile::TempDir;

use super::{
    Coracle, Process, Server,
    loopback::{free_addresses, succeeds},
    while_running,
};
use crate::{
    command::Run,
    dns::{ZONE, ask},
    programs::Program,
    workspace,
};

/// Whether CoreDNS keeps the `cache` of its stock configuration.
#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    On,
    Off,
}

/// Dropping it kills the server.
pub struct NameServer {
    pub address: SocketAddr,
    pub process: Process,
    _folder: TempDir,
}

impl NameServer {
    pub async fn coracle(coracle: &Coracle, cluster: &Server, upstream: Option<SocketAddr>) -> Result<Self> {
        let mut command = Command::new(coracle.path());
        command.env_clear().arg("dns").arg("--kubeconfig").arg(cluster.kubeconfig());
        Self::coracle_from(command, upstream).await
    }

    /// `command` runs `coracle dns`, and lacks only the addresses.
    pub async fn coracle_from(mut command: Command, upstream: Option<SocketAddr>) -> Result<Self> {
        let [address, health] = free_addresses()?;
        command.args([format!("--listen={address}"), format!("--health-listen={health}")]);
        command.arg("--upstream").arg(upstream.map_or("none".into(), |upstream| upstream.to_string()));
        let mut server = Self::spawn("coracle-dns", command, address, workspace::scratch("dns")?)?;
        server.wait_until("it is ready", async || Ok(succeeds(health, "/readyz").await)).await?;
        Ok(server)
    }

    /// With the Corefile that Kubernetes ships, but for the addresses.
    pub async fn coredns(cluster: &Server, upstream: Option<SocketAddr>, cache: Cache) -> Result<Self> {
        let (mut command, folder) = (Command::new(Program::Coredns.path().await?), workspace::scratch("coredns")?);
        let [address, health, ready, metrics] = free_addresses()?;
        let (host, port) = (address.ip(), address.port());
        let forward = upstream.map(|upstream| format!("forward . {upstream} {{\n max_concurrent 1000\n }}\n loop"));
        let (forward, cache) = (forward.unwrap_or_default(), if cache == Cache::On { "cache 30" } else { "" });
        let corefile = format!(
            ".:{port} {{
                bind {host}
                errors
                health {health} {{
                    lameduck 5s
                }}
                ready {ready}
                kubernetes {ZONE} in-addr.arpa ip6.arpa {{
                    kubeconfig kubeconfig
                    pods insecure
                    fallthrough in-addr.arpa ip6.arpa
                    ttl 30
                }}
                prometheus {metrics}
                {forward}
                {cache}
                reload
                loadbalance
            }}"
        );
        fs::write(folder.path().join("Corefile"), corefile)?;
        fs::copy(cluster.kubeconfig(), folder.path().join("kubeconfig"))?;
        command.env_clear().args(["-conf", "Corefile"]);
        let mut server = Self::spawn("coredns", command, address, folder)?;
        server.wait_until("it is ready", async || Ok(succeeds(ready, "/ready").await)).await?;
        server.await_zone().await
    }

    /// Serves the cluster's zone from the text of a zone file.
    pub async fn knot(zone: &str) -> Result<Self> {
        let (mut command, folder) = (Command::new(Program::Knot.path().await?), workspace::scratch("knot")?);
        let [address] = free_addresses()?;
        let (host, port, here) = (address.ip(), address.port(), folder.path().display());
        // The control socket's path is relative, since a long one would not fit in its address.
        let configuration = format!(
            "server:\n  listen: {host}@{port}\n  rundir: \"{here}\"\n\
             database:\n  storage: \"{here}\"\n\
             log:\n  - target: stderr\n    any: info\n\
             zone:\n  - domain: {ZONE}\n    file: \"{here}/zone\"\n"
        );
        fs::write(folder.path().join("knot.conf"), configuration)?;
        fs::write(folder.path().join("zone"), zone)?;
        command.args(["--config", "knot.conf", "--socket", "knot.sock"]);
        Self::spawn("knot", command, address, folder)?.await_zone().await
    }

    /// Such as `CoreDNS 1.8.4`.
    pub async fn coredns_version() -> Result<String> {
        Ok(first_line(&Program::Coredns.path().await?, "-version").await?.replacen('-', " ", 1))
    }

    /// Such as `Knot 3.2.6`.
    pub async fn knot_version() -> Result<String> {
        let line = first_line(&Program::Knot.path().await?, "--version").await?;
        Ok(format!("Knot {}", line.rsplit(' ').next().unwrap_or_default()))
    }

    fn spawn(name: &'static str, mut command: Command, address: SocketAddr, folder: TempDir) -> Result<Self> {
        Ok(Self { address, process: Process::spawn(name, &mut command, folder.path())?, _folder: folder })
    }

    async fn await_zone(mut self) -> Result<Self> {
        // No one else asks for this name, so it does not matter that a cache keeps the denial.
        let (address, name) = (self.address, format!("probe.{ZONE}"));
        let has_zone = async || Ok(ask(address, &name, RecordType::A).await.is_ok_and(|it| !it.authorities.is_empty()));
        self.wait_until("it serves the zone", has_zone).await?;
        Ok(self)
    }

    async fn wait_until(&mut self, what: &str, holds: impl AsyncFn() -> Result<bool>) -> Result<()> {
        while_running(slice::from_mut(&mut self.process), what, holds).await
    }
}

async fn first_line(program: &Path, flag: &str) -> Result<String> {
    let output = tokio::process::Command::new(program).arg(flag).read().await?;
    Ok(output.lines().next().with_context(|| format!("{} printed no version", program.display()))?.into())
}
