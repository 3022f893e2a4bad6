//! A Kubernetes 1.34 API server, as a [`tower::Service`].
//!
//! A request passes through who is asking, whether they may, admission, a plan and a commit. Built-in kinds and custom
//! resources take the same path; `kinds/` holds what is particular to each. This crate knows no client or controller.

mod actions;
mod admission;
mod auth;
mod catalog;
mod clock;
pub mod controls;
mod definitions;
mod deletion;
mod derived;
mod discovery;
mod error;
mod fields;
mod http;
mod kinds;
mod limits;
mod metadata;
mod object;
mod observe;
mod openapi;
mod scale;
pub mod snapshot;
mod storage;
mod stored;
mod table;
mod validation;
mod verbs;
mod webhook;

use std::{convert::Infallible, net::SocketAddr, sync::Arc, task::Poll, time::Duration};

use ::http::{Request, Response};
pub use admission::{AdmissionPlugins, UnknownPlugin};
pub use auth::{Authentication, Authorization, Caller, InvalidTokenFile};
use catalog::Catalog;
use clock::Clock;
use controls::Controls;
use coracle_store::{EtcdOptions, Folder, HistoryLimits, OpenError, Revision, Store};
use coracle_transport::Body;
use futures_util::future::BoxFuture;
pub use kinds::network::{InvalidRange, ServiceRanges};
pub use limits::RequestLimits;
pub use observe::audit::{AuditError, AuditLog, AuditOptions};
pub use openapi::DescribedSchemas;
use parking_lot::{Mutex, RwLock};
use stored::Stored;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
pub use webhook::{InvalidRoute, ServiceRoute};

/// How a server behaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The folder of the data file. Without one, nothing is kept.
    pub folder: Option<Folder>,
    /// The etcd that keeps the objects, in place of a data file. Any number of servers can share it.
    ///
    /// They need one key for tokens: [`Authentication::set_signing_key`], or `sa.key` in each one's folder.
    pub etcd: Option<EtcdOptions>,
    /// The address that discovery publishes.
    pub address: Option<SocketAddr>,
    /// Whether a propagation policy becomes a finalizer, for a garbage collector to act on.
    pub garbage_collection: bool,
    /// Whether the server keeps the status of each ResourceQuota, as a controller does in Kubernetes.
    pub quota_status: bool,
    /// The admission plugins that run.
    pub admission: AdmissionPlugins,
    /// How far back watches and paged lists can reach.
    pub history: HistoryLimits,
    /// How callers prove who they are.
    pub authentication: Authentication,
    /// What callers may do.
    pub authorization: Authorization,
    /// The addresses and ports that Services are given.
    pub service_ranges: ServiceRanges,
    /// Where the Services that webhooks name can be reached.
    pub service_routes: Vec<ServiceRoute>,
    /// How long an Event is kept after its last change.
    pub event_ttl: Duration,
    /// Where OpenAPI gets the descriptions of built-in kinds. Without it, they have none.
    pub descriptions: Option<DescribedSchemas>,
    /// Whether administrators can inject faults, read the record of requests and advance the clock.
    pub test_controls: bool,
    /// What the store is filled from before the server starts. One that holds data is refused.
    pub snapshot: Option<snapshot::Snapshot>,
    /// Where requests are recorded, if anywhere.
    pub audit: Option<AuditLog>,
    /// How much it takes on at once.
    pub limits: RequestLimits,
}

impl Default for Options {
    fn default() -> Self {
        let (folder, address, admission, history, authentication, service_ranges, service_routes) = Default::default();
        let (garbage_collection, event_ttl) = (true, Duration::from_secs(3600));
        Self {
            folder,
            etcd: None,
            address,
            garbage_collection,
            quota_status: true,
            admission,
            history,
            authentication,
            authorization: Authorization::default(),
            service_ranges,
            service_routes,
            event_ttl,
            descriptions: None,
            test_controls: false,
            snapshot: None,
            audit: None,
            limits: RequestLimits::default(),
        }
    }
}

/// Why a server did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The store did not open.
    #[error(transparent)]
    Store(#[from] OpenError),
    /// The store was not filled from [`Options::snapshot`].
    #[error(transparent)]
    Restore(#[from] snapshot::RestoreError),
    /// The keys or the objects that every cluster has could not be read or written.
    #[error("cannot start: {0}")]
    Bootstrap(String),
}

/// A running API server. Dropping it ends its watches and its background work.
pub struct ApiServer(Arc<Server>);

/// What every request handler shares.
struct Server {
    options: Options,
    /// Given up when the server is dropped, although cancelled tasks hold the rest a moment longer.
    folder: Mutex<Option<Folder>>,
    store: Store<Stored>,
    clock: Arc<Clock>,
    controls: Option<Arc<Mutex<controls::State>>>,
    catalog: RwLock<Arc<Catalog>>,
    /// Definitions written up to this revision are reflected in `catalog`.
    published: watch::Sender<Revision>,
    stopping: CancellationToken,
    auth: auth::State,
    admission: admission::State,
    limits: limits::State,
    network: kinds::network::State,
    webhooks: webhook::Connections,
    openapi: openapi::State,
    metrics: observe::metrics::Metrics,
    indexes: verbs::Indexes,
}

impl ApiServer {
    /// Opens the store and returns once the server can answer. It needs a Tokio runtime.
    pub async fn start(mut options: Options) -> Result<Self, StartError> {
        let folder = options.folder.take();
        let snapshot = options.snapshot.take();
        let store = match (&options.etcd, &folder) {
            (Some(_), _) if options.test_controls => {
                let cause = "test controls act on one process, and etcd is shared; use the memory or the file store";
                return Err(StartError::Bootstrap(cause.into()));
            }
            (Some(etcd), _) => {
                if let Some(snapshot) = snapshot {
                    snapshot.restore_etcd(etcd).await?;
                }
                Store::etcd(etcd, options.history).await?
            }
            (None, Some(folder)) => {
                snapshot.map(|snapshot| snapshot.restore_file(folder)).transpose()?;
                Store::file(folder, options.history)?
            }
            (None, None) => match snapshot {
                Some(snapshot) => snapshot.restore_memory(options.history)?,
                None => Store::memory(options.history),
            },
        };
        let running = Self::new(options, folder, store, Clock::default(), auth::State::default()).run().await?;
        auth::start(&running.0).await.map_err(cannot_start)?;
        Ok(running)
    }

    /// Starts a server in memory with the objects that this one has now. The two share them, and copy none.
    ///
    /// It has this one's time and accepts its tokens, but has no history, faults or record of requests.
    pub async fn fork(&self, options: Options) -> Result<Self, StartError> {
        if options.folder.is_some() || options.etcd.is_some() {
            return Err(StartError::Bootstrap("a fork is kept in memory, and takes no folder or etcd".into()));
        }
        if options.snapshot.is_some() {
            return Err(StartError::Bootstrap(
                "a fork starts with this server's objects, and takes no snapshot".into(),
            ));
        }
        let Server { store, clock, auth, .. } = &*self.0;
        let store = store.fork(options.history);
        // The default roles are not restored, since a test may have changed them.
        Self::new(options, None, store, clock.fork(), auth.fork()).run().await
    }

    fn new(options: Options, folder: Option<Folder>, store: Store<Stored>, clock: Clock, auth: auth::State) -> Self {
        let catalog = RwLock::new(Arc::new(Catalog::builtin()));
        let (published, stopping, admission, network, webhooks, openapi) = Default::default();
        Self(Arc::new(Server {
            controls: options.test_controls.then(Arc::default),
            limits: limits::State::new(&options.limits),
            options,
            folder: folder.into(),
            store,
            clock: clock.into(),
            catalog,
            published,
            stopping,
            auth,
            admission,
            network,
            webhooks,
            openapi,
            metrics: Default::default(),
            indexes: verbs::Indexes::default(),
        }))
    }

    async fn run(self) -> Result<Self, StartError> {
        kinds::start(&self.0).await.map_err(cannot_start)?;
        definitions::start(&self.0).await;
        if self.0.options.quota_status {
            admission::keep_quotas(&self.0);
        }
        Ok(self)
    }

    /// The service that answers `caller`.
    pub fn service(&self, caller: Caller) -> ApiService {
        ApiService { server: self.0.clone(), caller: Arc::new(caller) }
    }

    /// A function that makes the service for a caller, for a listener to keep.
    pub fn services(&self) -> impl Fn(Caller) -> ApiService + Clone + use<> {
        let server = self.0.clone();
        move |caller| ApiService { server: server.clone(), caller: Arc::new(caller) }
    }

    /// The test controls, if [`Options::test_controls`] is on.
    pub fn controls(&self) -> Option<Controls> {
        Controls::of(&self.0)
    }

    /// Whether other servers may share its store.
    pub fn is_replica(&self) -> bool {
        self.0.store.is_shared()
    }

    /// Before a replica stops, takes it out of the endpoints of the `kubernetes` Service. Otherwise, or if this fails,
    /// the other replicas do so within a minute.
    pub async fn withdraw(&self) {
        if let Err(error) = kinds::network::kubernetes_service::withdraw(&self.0).await {
            tracing::warn!("cannot leave the endpoints of the kubernetes Service: {error}");
        }
    }

    /// Ends every watch, now and from now on, so that connections can drain.
    pub fn end_watches(&self) {
        self.0.stopping.cancel();
    }
}

fn cannot_start(error: error::ApiError) -> StartError {
    StartError::Bootstrap(error.to_string())
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        self.end_watches();
        self.0.store.close();
        self.0.folder.lock().take();
        self.0.options.audit.iter().for_each(AuditLog::flush);
    }
}

impl Server {
    fn now(&self) -> jiff::Timestamp {
        self.clock.now()
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.catalog.read().clone()
    }
}

/// The API, as one caller sees it.
#[derive(Clone)]
pub struct ApiService {
    server: Arc<Server>,
    caller: Arc<Caller>,
}

impl tower::Service<Request<Body>> for ApiService {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let Self { server, caller } = self.clone();
        Box::pin(async move { Ok(http::answer(&server, &caller, request).await) })
    }
}
