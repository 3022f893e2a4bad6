//! Running controllers together: shared informers, leader election, probes and shutdown.

mod controller;
mod metrics;
mod probes;
mod workers;

use std::{fmt, pin::pin, sync::Arc, time::Duration};

pub use controller::{Context, Controller, Next};
use coracle_client::Client;
use futures_util::{FutureExt, future::BoxFuture};
use metrics::Metrics;
use probes::Probes;
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{BoxError, Election, Informer, Informers, Object, panics};

/// Runs controllers and other tasks over one set of informers, until told to stop.
pub struct Manager {
    informers: Informers,
    /// Each is given the token that asks it to finish.
    tasks: Vec<(String, Task)>,
    probes: Probes,
    listener: Option<TcpListener>,
    election: Option<Election>,
    grace: Duration,
}

type Task = Box<dyn FnOnce(CancellationToken) -> BoxFuture<'static, Result<(), BoxError>> + Send>;

/// Why a [`Manager`] or an [`Election`] stopped before it was asked to.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The Lease could not be renewed in time, or another holds it. The work has been cancelled.
    #[error("lost the leadership: {0}")]
    LostLeadership(String),
    /// A task failed or panicked.
    #[error("{name} failed: {cause}")]
    #[non_exhaustive]
    Task {
        /// The name that it was given.
        name: String,
        /// Its error.
        cause: BoxError,
    },
    /// The settings cannot work.
    #[error("{0}")]
    Setup(String),
}

impl Manager {
    /// A manager that covers every namespace.
    pub fn new(client: Client) -> Self {
        Self::with_informers(Informers::new(client))
    }

    /// A manager on these informers, such as ones that cover only some namespaces.
    pub fn with_informers(informers: Informers) -> Self {
        let (tasks, probes, listener, election) = Default::default();
        Self { informers, tasks, probes, listener, election, grace: Duration::from_secs(30) }
    }

    /// The informers that its controllers share.
    pub fn informers(&self) -> &Informers {
        &self.informers
    }

    /// Describes a controller that reconciles every object of a type. The name appears in logs, metrics and events.
    pub fn controller<K: Object>(&mut self, name: &str) -> Controller<'_, K> {
        let informer = self.informers.of();
        self.controller_of(name, &informer)
    }

    /// Describes a controller that reconciles the objects of an informer, which may select, transform or be dynamic.
    pub fn controller_of<K: Send + Sync + 'static>(&mut self, name: &str, informer: &Informer<K>) -> Controller<'_, K> {
        Controller::new(self, name, informer.clone())
    }

    /// Runs `task` while this is the leader. It is dropped at shutdown. If it fails, the manager stops with its error.
    pub fn spawn(
        &mut self,
        name: &str,
        task: impl Future<Output = Result<(), BoxError>> + Send + 'static,
    ) -> &mut Self {
        let task =
            |stop: CancellationToken| stop.run_until_cancelled_owned(task).map(|end| end.unwrap_or(Ok(()))).boxed();
        self.tasks.push((name.into(), Box::new(task)));
        self
    }

    /// Runs controllers and tasks only after winning this election. Informers and probes run from the start.
    pub fn elect(&mut self, election: Election) -> &mut Self {
        self.election = Some(election);
        self
    }

    /// Serves `/healthz`, `/livez`, `/readyz` and `/metrics` in plain HTTP. Ready means that the informers have synced.
    ///
    /// It also answers to `/health`, `/ready` and `/readiness`, which the manifests of some programs probe.
    pub fn serve_probes(&mut self, listener: TcpListener) -> &mut Self {
        self.listener = Some(listener);
        self
    }

    /// Adds a condition to `/readyz`.
    pub fn ready_when(&mut self, name: &str, is_ready: impl Fn() -> bool + Send + Sync + 'static) -> &mut Self {
        self.probes.checks.push((name.into(), Box::new(is_ready)));
        self
    }

    /// A function that appends this manager's own metrics, in OpenMetrics's text format, for another server to publish.
    pub fn metrics_writer(&self) -> impl Fn(&mut String) + Send + Sync + use<> {
        let metrics = self.metrics().clone();
        // Writing to a string cannot fail.
        move |text| _ = metrics.write(text)
    }

    /// Adds to `/metrics` whatever `write` appends: lines in the OpenMetrics text format, without `# EOF`.
    pub fn extra_metrics(&mut self, write: impl Fn(&mut String) + Send + Sync + 'static) -> &mut Self {
        self.probes.extra_metrics.push(Box::new(write));
        self
    }

    /// How long reconciles under way may take to finish at shutdown. The default is 30 s.
    pub fn shutdown_grace(&mut self, grace: Duration) -> &mut Self {
        self.grace = grace;
        self
    }

    /// Runs until SIGINT or SIGTERM. A second signal cuts the shutdown short.
    pub async fn run(self) -> Result<(), RunError> {
        let mut signals =
            Signals::new().map_err(|cause| RunError::Setup(format!("cannot listen for signals: {cause}")))?;
        let stop = CancellationToken::new();
        tokio::select! {
            outcome = self.run_until(stop.cancelled()) => outcome,
            () = async {
                signals.next().await;
                stop.cancel();
                signals.next().await;
            } => Ok(()),
        }
    }

    /// Runs until `shutdown` resolves. It then starts no more reconciles, waits for those under way, and gives up the
    /// Lease.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), RunError> {
        let Self { informers: _running, tasks, probes, listener, election, grace } = self;
        let mut names = std::collections::HashSet::new();
        if let Some((name, _)) = tasks.iter().find(|(name, _)| !names.insert(name.clone())) {
            return Err(RunError::Setup(format!("two controllers or tasks are named {name:?}")));
        }
        let (metrics, mut shutdown) = (probes.metrics.clone(), pin!(shutdown));
        let _serving = listener.map(|listener| AbortOnDropHandle::new(tokio::spawn(Arc::new(probes).serve(listener))));
        let Some(election) = election else { return work(tasks, shutdown, grace).await };
        let leading = metrics.leading(election.name());
        let term = tokio::select! {
            term = election.win() => term?,
            () = &mut shutdown => return Ok(()),
        };
        leading.set(1);
        term.hold(work(tasks, shutdown, grace)).await?
    }

    fn metrics(&self) -> &Metrics {
        &self.probes.metrics
    }
}

/// Dropping this aborts every task.
async fn work(tasks: Vec<(String, Task)>, shutdown: impl Future<Output = ()>, grace: Duration) -> Result<(), RunError> {
    let (stop, mut running, mut shutdown) = (CancellationToken::new(), JoinSet::new(), pin!(shutdown));
    for (name, task) in tasks {
        let task = std::panic::AssertUnwindSafe(task(stop.clone())).catch_unwind();
        running.spawn(task.map(|ended| {
            let outcome = ended.unwrap_or_else(|panic| Err(panics::describe(&*panic).into()));
            outcome.map_err(|cause| RunError::Task { name, cause })
        }));
    }
    let outcome = loop {
        tokio::select! {
            () = &mut shutdown => break Ok(()),
            Some(ended) = running.join_next() => if let Ok(Err(error)) = ended {
                break Err(error);
            },
        }
    };
    stop.cancel();
    if timeout(grace, async { while running.join_next().await.is_some() {} }).await.is_err() {
        // Whoever allows less than a second expects this.
        if grace >= Duration::from_secs(1) {
            tracing::warn!("cancelling the reconciles that did not finish within {grace:?}");
        }
        running.shutdown().await;
    }
    outcome
}

struct Signals {
    #[cfg(unix)]
    streams: [tokio::signal::unix::Signal; 2],
}

impl Signals {
    #[cfg(unix)]
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { streams: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
    }

    #[cfg(unix)]
    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.streams;
        futures_util::future::select(pin!(interrupt.recv()), pin!(terminate.recv())).await;
    }

    #[cfg(not(unix))]
    fn new() -> std::io::Result<Self> {
        Ok(Self {})
    }

    #[cfg(not(unix))]
    async fn next(&mut self) {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending().await
        }
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.tasks.iter().map(|(name, _)| name).collect();
        f.debug_struct("Manager").field("tasks", &names).field("election", &self.election).finish_non_exhaustive()
    }
}
