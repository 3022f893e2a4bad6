//! `coracle dns`

mod flags;

use std::{
    io::{self, Write},
    net::SocketAddr,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Result, anyhow};
use coracle_client::Client;
use coracle_dns::{Server, Status};
use coracle_runtime::{Informers, Manager};
pub use flags::{BesideApi, Dns};
use rustix::process::Signal;
use tokio::{net::TcpListener, sync::watch, time::sleep};

use crate::signals::Signals;

/// The target of the query log's lines.
pub const QUERY_LOG: &str = "coracle_dns::queries";

impl Dns {
    pub fn serve(self) -> Result<ExitCode> {
        // Each further thread would hold a heap of its own.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(self.run());
        runtime.shutdown_background();
        outcome.map(|()| ExitCode::SUCCESS)
    }

    async fn run(self) -> Result<()> {
        let signals = Signals::catch(&[Signal::INT, Signal::TERM])?;
        let (options, informers) = (self.options()?, Informers::new(Client::new(self.cluster()?)?));
        let server = Server::bind(options).map_err(|error| match error {
            coracle_dns::Error::Socket(address, cause) => cannot_listen(address, &cause, "--listen"),
            other => other.into(),
        })?;
        let (status, (leave, mut is_leaving)) = (server.status(), watch::channel(false));
        let mut manager = Manager::with_informers(informers.clone());
        let health = self.serve_probes(&mut manager, &status, is_leaving.clone()).await?;
        announce(server.address(), health);

        let drain = async {
            let _ = is_leaving.wait_for(|is_leaving| *is_leaving).await;
            sleep(self.lame_duck).await;
        };
        tokio::select! {
            outcome = server.run(informers, drain) => Ok(outcome?),
            outcome = manager.run_until(std::future::pending()) => Ok(outcome?),
            overdue = overdue(&status, self.initial_sync_timeout) => Err(overdue),
            never = return_spare_memory(&status) => match never {},
            () = second_signal(signals, &leave) => Ok(()),
        }
    }

    /// Returns where they are.
    async fn serve_probes(
        &self,
        manager: &mut Manager,
        status: &Status,
        is_leaving: watch::Receiver<bool>,
    ) -> Result<Option<SocketAddr>> {
        let Some(address) = self.health_address() else { return Ok(None) };
        let listener =
            TcpListener::bind(address).await.map_err(|cause| cannot_listen(address, &cause, "--health-listen"))?;
        let (address, readiness, metrics) = (listener.local_addr()?, status.clone(), status.clone());
        manager
            .serve_probes(listener)
            .ready_when("dns", move || readiness.is_ready())
            .ready_when("shutdown", move || !*is_leaving.borrow())
            .extra_metrics(move |text| metrics.write_metrics(text));
        Ok(Some(address))
    }
}

/// The allocator gives back what a list has freed only when it is next used, and queries do not use it.
async fn return_spare_memory(status: &Status) -> std::convert::Infallible {
    status.ready().await;
    loop {
        mimalloc::collect(true);
        sleep(Duration::from_secs(60)).await;
    }
}

async fn second_signal(mut signals: Signals, leave: &watch::Sender<bool>) {
    signals.next().await;
    leave.send_replace(true);
    signals.next().await;
}

/// Resolves only if there is a limit, and the server is not ready within it.
async fn overdue(status: &Status, limit: Option<Duration>) -> anyhow::Error {
    match limit {
        Some(limit) if tokio::time::timeout(limit, status.ready()).await.is_err() => {
            anyhow!("the cluster was not read within {limit:?}; leave out --initial-sync-timeout to keep trying")
        }
        _ => std::future::pending().await,
    }
}

/// A closed standard output is no reason to stop serving.
fn announce(dns: SocketAddr, health: Option<SocketAddr>) {
    let health_line = health.map(|address| format!("Health and metrics are at http://{address}\n"));
    let _ = write!(io::stdout(), "DNS is at {dns}\n{}", health_line.unwrap_or_default());
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
        return;
    }
    if dns.ip().is_loopback() {
        tracing::warn!("other Pods cannot reach {dns}; for them, give --listen=0.0.0.0:{}", dns.port());
    }
    if health.is_none_or(|address| address.ip().is_loopback()) {
        let port = health.map_or(8081, |address| address.port());
        tracing::warn!("the kubelet cannot probe this server; for that, give --health-listen=0.0.0.0:{port}");
    }
}

fn cannot_listen(address: SocketAddr, cause: &io::Error, flag: &str) -> anyhow::Error {
    match cause.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("{address} is in use; stop what listens there, or give {flag} another address")
        }
        io::ErrorKind::PermissionDenied if address.port() < 1024 => anyhow!(
            "port {} needs privilege; grant CAP_NET_BIND_SERVICE, or give {flag} a port from 1024 up",
            address.port()
        ),
        _ => anyhow!("cannot listen on {address}: {cause}; give {flag} another address"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_low_port_that_is_denied_is_explained() {
        let denied = cannot_listen(([127, 0, 0, 1], 53).into(), &io::ErrorKind::PermissionDenied.into(), "--listen");
        let expected = "port 53 needs privilege; grant CAP_NET_BIND_SERVICE, or give --listen a port from 1024 up";
        assert_eq!(denied.to_string(), expected);
    }
}
