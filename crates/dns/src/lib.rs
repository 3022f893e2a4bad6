//! Cluster DNS, to version 1.1.0 of the Kubernetes specification, on the public client and nothing else.
//!
//! ```no_run
//! use coracle_dns::{Options, Server};
//! use coracle_runtime::Informers;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let informers = Informers::new(coracle_client::Client::infer()?);
//! let server = Server::bind(Options::default())?;
//! println!("listening on {}", server.address());
//! server.run(informers, std::future::pending()).await?;
//! # Ok(()) }
//! ```

#![warn(unreachable_pub)]

mod config;
mod forward;
mod net;
mod options;
mod progress;
mod records;
mod respond;
mod telemetry;
mod wire;

use std::{fmt, io, net::SocketAddr, sync::Arc};

use arc_swap::ArcSwap;
pub use config::{InvalidUpstream, upstreams};
use coracle_runtime::Informers;
use forward::Forwarder;
pub use options::{ConfigSource, Options, PodNames};
use progress::{Progress, Step};
use records::{Records, Zone};
use telemetry::Telemetry;

/// Why a server did not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options cannot work.
    #[error("{0}")]
    Options(String),
    /// A socket failed.
    #[error("cannot serve DNS on {0}: {1}")]
    Socket(SocketAddr, io::Error),
    /// The API server refused a first list, as for a missing permission.
    #[error("cannot read the cluster: {0}")]
    Cluster(coracle_client::Error),
}

/// A DNS server whose sockets are open.
pub struct Server {
    shared: Arc<Shared>,
    sockets: net::Sockets,
}

/// What every query reads.
struct Shared {
    /// With the port that was picked.
    options: Options,
    zone: Zone,
    records: ArcSwap<Records>,
    forwarder: Forwarder,
    telemetry: Telemetry,
    waiters: net::Waiters,
    progress: Progress,
}

impl Server {
    /// Opens the sockets. Queries wait in them until [`Self::run`].
    pub fn bind(mut options: Options) -> Result<Self, Error> {
        options.check().map_err(Error::Options)?;
        let own = Vec::from_iter(Some(options.listen.ip()).filter(|address| !address.is_unspecified()));
        let zone = Zone::new(&options.domain, options.ttl, options.pod_names, own)
            .ok_or_else(|| Error::Options(format!("{:?} is not a domain name", options.domain)))?;
        let sockets = net::Sockets::bind(options.listen).map_err(|cause| Error::Socket(options.listen, cause))?;
        options.listen = sockets.address();
        let (records, forwarder, waiters, progress) = Default::default();
        let shared = Shared {
            telemetry: Telemetry::new(options.query_log),
            options,
            zone,
            records,
            forwarder,
            waiters,
            progress,
        };
        config::apply_defaults(&shared)?;
        Ok(Self { shared: shared.into(), sockets })
    }

    /// Where it listens, with the port that was picked.
    pub fn address(&self) -> SocketAddr {
        self.shared.options.listen
    }

    /// Its readiness and its metrics.
    pub fn status(&self) -> Status {
        Status(self.shared.clone())
    }

    /// Serves until `shutdown` resolves, and then finishes the queries under way. Dropping the future stops at once.
    ///
    /// Until the first lists are complete, the cluster's names get SERVFAIL, and no name is denied. From then on it serves what it last knew,
    /// whatever becomes of the API server.
    pub async fn run(self, informers: Informers, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let Self { shared, sockets } = self;
        let listed = || shared.progress.complete(Step::Listed);
        tokio::select! {
            outcome = net::serve(shared.clone(), sockets, shutdown) => {
                outcome.map_err(|cause| Error::Socket(shared.options.listen, cause))
            }
            Err(cause) = records::follow(&informers, &shared.zone, &shared.records, listed) => Err(Error::Cluster(cause)),
            never = config::follow(&informers, &shared) => match never {},
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("options", &self.shared.options).finish_non_exhaustive()
    }
}

/// How a [`Server`] is doing.
#[derive(Clone)]
pub struct Status(Arc<Shared>);

impl Status {
    /// Whether it has had the first lists and its configuration.
    pub fn is_ready(&self) -> bool {
        self.0.progress.is_ready()
    }

    /// Waits until it [is ready](Self::is_ready).
    pub async fn ready(&self) {
        self.0.progress.wait_for(Step::Listed).await;
        self.0.progress.wait_for(Step::Configured).await;
    }

    /// Appends its metrics in the OpenMetrics text format, as `Manager::extra_metrics` takes them.
    pub fn write_metrics(&self, text: &mut String) {
        telemetry::write(&self.0, text);
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Status").field("is_ready", &self.is_ready()).finish_non_exhaustive()
    }
}
