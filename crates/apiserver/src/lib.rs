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
mod metadata;
mod object;
mod openapi;
mod scale;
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
use coracle_store::{Folder, HistoryLimits, OpenError, Revision, Store};
use coracle_transport::Body;
use futures_util::future::BoxFuture;
pub use kinds::network::{InvalidRange, ServiceRanges};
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
}

impl Default for Options {
    fn default() -> Self {
        let (folder, address, admission, history, authentication, service_ranges, service_routes) = Default::default();
        let (garbage_collection, event_ttl) = (true, Duration::from_secs(3600));
        Self {
            folder,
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
    network: kinds::network::State,
    webhooks: webhook::Connections,
    openapi: openapi::State,
}

impl ApiServer {
    /// Opens the store and returns once the server can answer. It needs a Tokio runtime.
    pub async fn start(mut options: Options) -> Result<Self, StartError> {
        let folder = options.folder.take();
        let store = match &folder {
            Some(folder) => Store::file(folder, options.history)?,
            None => Store::memory(options.history),
        };
        let running = Self::new(options, folder, store, Clock::default(), auth::State::default()).run().await?;
        auth::start(&running.0).await.map_err(cannot_start)?;
        Ok(running)
    }

    /// Starts a server in memory with the objects that this one has now. The two share them, and copy none.
    ///
    /// It has this one's time and accepts its tokens, but has no history, faults or record of requests.
    pub async fn fork(&self, options: Options) -> Result<Self, StartError> {
        if options.folder.is_some() {
            return Err(StartError::Bootstrap("a fork is kept in memory, and takes no folder".into()));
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
