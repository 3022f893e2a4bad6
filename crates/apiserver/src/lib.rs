//! A Kubernetes 1.34 API server, as a [`tower::Service`].
//!
//! A request passes through who is asking, whether they may, admission, a plan and a commit. Built-in kinds and custom
//! resources take the same path; `kinds/` holds what is particular to each. This crate knows no client or controller.
//!
//! This crate is for programs that want the API alone, behind a listener of their own. Most want `coracle-cluster`,
//! which adds certificates, a port and the controllers.

#![warn(unreachable_pub)]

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
mod options;
mod scale;
pub mod snapshot;
mod storage;
mod stored;
mod table;
mod validation;
mod verbs;
mod webhook;

use std::sync::Arc;

pub use admission::{AdmissionPlugins, UnknownPlugin};
pub use auth::{Authentication, Authorization, Caller, InvalidTokenFile};
use catalog::Catalog;
use clock::Clock;
use controls::Controls;
use coracle_store::{Folder, OpenError, Revision, Store};
pub use kinds::network::{InvalidRange, ServiceRanges};
pub use limits::RequestLimits;
pub use observe::audit::{AuditError, AuditLog, AuditOptions};
pub use openapi::DescribedSchemas;
pub use options::Options;
use parking_lot::{Mutex, RwLock};
use stored::Stored;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
pub use webhook::{InvalidRoute, ServiceRoute};

pub use self::http::ApiService;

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
        let store = open_store(&mut options, folder.as_ref()).await?;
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
        ApiService::new(self.0.clone(), caller)
    }

    /// A function that makes the service for a caller, for a listener to keep.
    pub fn services(&self) -> impl Fn(Caller) -> ApiService + Clone + use<> {
        let server = self.0.clone();
        move |caller| ApiService::new(server.clone(), caller)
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

/// Opens the store that the options choose, after filling it from their snapshot, which it takes.
async fn open_store(options: &mut Options, folder: Option<&Folder>) -> Result<Store<Stored>, StartError> {
    let snapshot = options.snapshot.take();
    Ok(match (&options.etcd, folder) {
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
    })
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
