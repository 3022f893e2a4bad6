//! A Kubernetes API with its controllers, running in this process.
//!
//! ```
//! use coracle_cluster::{Cluster, Options};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let cluster = Cluster::start(Options::default()).await?;
//! let namespaces = cluster.client().resolve("v1", "Namespace").await?;
//! assert_eq!(cluster.client().dynamic(&namespaces).list().await?.items.len(), 4);
//! cluster.stop().await;
//! # Ok(()) }
//! ```

mod credentials;
mod manifests;
mod options;

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

pub use coracle_apiserver::{
    AdmissionPlugins, Authentication, DescribedSchemas, InvalidRange, InvalidRoute, InvalidTokenFile, ServiceRanges,
    ServiceRoute, UnknownPlugin,
};
use coracle_apiserver::{ApiServer, Caller};
use coracle_client::Client;
use coracle_controllers::Controller;
pub use coracle_controllers::{Selection as Controllers, UnknownController};
use coracle_runtime::{Manager, RunError};
use coracle_store::Folder;
pub use coracle_store::HistoryLimits;
use credentials::{ADMINISTRATOR, Credentials};
pub use manifests::Manifests;
pub use options::{Options, Store};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

const KUBECONFIG: &str = "kubeconfig";
/// Controllers start from the stored state, so little is gained by letting them finish.
const CONTROLLER_GRACE: Duration = Duration::from_millis(100);

/// Why a cluster did not start or go on. It is one line, which says what to do where that is known.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }

    fn file(verb: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self(format!("cannot {verb} {path:?}: {cause}"))
    }
}

/// A running cluster. Dropping it stops it at once; [`Self::stop`] lets requests finish first.
pub struct Cluster {
    url: String,
    kubeconfig: String,
    client: Client,
    stopping: CancellationToken,
    controllers: Option<AbortOnDropHandle<Result<(), RunError>>>,
    serving: AbortOnDropHandle<()>,
    server: ApiServer,
    published: Option<Published>,
}

/// A kubeconfig on disk, which tells scripts that the cluster is ready, and so must not outlive it.
struct Published {
    path: PathBuf,
    _lock: Folder,
}

impl Drop for Published {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Cluster {
    /// Returns once the cluster answers and its manifests are loaded. It needs a Tokio runtime.
    pub async fn start(options: Options) -> Result<Self, Error> {
        let controllers = options.running_controllers()?;
        let folder = options.folder.as_deref().map(Folder::lock).transpose().map_err(Error::new)?;
        // One that a killed process left would say that this one is ready.
        if let Some(path) = folder.as_ref().map(|folder| folder.path().join(KUBECONFIG)) {
            let removed = std::fs::remove_file(&path)
                .or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) });
            removed.map_err(|cause| Error::file("remove", &path, cause))?;
        }
        let listener =
            TcpListener::bind(options.listen).await.map_err(|cause| cannot_listen(options.listen, &cause))?;
        let address = reachable(listener.local_addr().map_err(Error::new)?);
        let credentials = Credentials::new(folder.as_ref(), options.store == Store::File, address.ip())?;
        let mut settings = options.for_server(folder.as_ref(), address)?;
        settings.authentication.client_authorities = Some(credentials.authority().into());
        let server = ApiServer::start(settings).await.map_err(Error::new)?;

        let stopping = CancellationToken::new();
        let own = Client::from_service(server.service(Caller::administrator("system:kube-controller-manager")));
        // They visit every kind, deprecated or not.
        let mut manager = Manager::new(own.on_warning(|_| {}));
        manager.shutdown_grace(CONTROLLER_GRACE);
        let client = Client::from_service(server.service(Caller::administrator(ADMINISTRATOR)));
        coracle_controllers::register(&mut manager, &controllers, &credentials.authority);
        let controllers = tokio::spawn(manager.run_until(stopping.clone().cancelled_owned()));

        let (services, url) = (server.services(), format!("https://{address}"));
        let serving =
            coracle_transport::serve(listener, credentials.tls()?, move |peer| services(peer.into()), stopping.clone());
        let mut cluster = Self {
            kubeconfig: credentials.kubeconfig(&url),
            url,
            client,
            stopping,
            controllers: Some(AbortOnDropHandle::new(controllers)),
            serving: AbortOnDropHandle::new(tokio::spawn(serving)),
            server,
            published: None,
        };
        options.manifests.load(&cluster.client).await?;
        if let Some(folder) = folder {
            let path = folder.path().join(KUBECONFIG);
            folder
                .write(KUBECONFIG, cluster.kubeconfig.as_bytes())
                .map_err(|cause| Error::file("write", &path, cause))?;
            cluster.published = Some(Published { path, _lock: folder });
        }
        Ok(cluster)
    }

    /// An administrator's client, whose requests need no socket.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Where it listens, such as `https://127.0.0.1:6443`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// An administrator's kubeconfig, with the credentials inline.
    pub fn kubeconfig(&self) -> &str {
        &self.kubeconfig
    }

    /// The file that holds [`Self::kubeconfig`] while the cluster runs, if it has a folder.
    pub fn kubeconfig_path(&self) -> Option<&Path> {
        self.published.as_ref().map(|published| &*published.path)
    }

    /// Resolves only if the controllers stop by themselves, which is a bug.
    pub async fn failure(&mut self) -> Error {
        let Some(controllers) = &mut self.controllers else { return std::future::pending().await };
        let cause =
            controllers.await.map_or_else(|panic| Some(panic.to_string()), |ended| Some(ended.err()?.to_string()));
        self.controllers = None;
        Error(format!("the controllers stopped: {}", cause.unwrap_or_default()))
    }

    /// Ends watches, gives requests under way half a second, and closes the store.
    pub async fn stop(mut self) {
        self.published.take();
        self.stopping.cancel();
        if let Some(controllers) = self.controllers.take() {
            let _ = controllers.await;
        }
        self.server.end_watches();
        let _ = (&mut self.serving).await;
    }
}

impl Options {
    fn running_controllers(&self) -> Result<Controllers, Error> {
        match (self.garbage_collection, self.controllers.names(Controller::GarbageCollector)) {
            (true, _) => Ok(self.controllers.clone()),
            (false, false) => Ok(self.controllers.clone().without(Controller::GarbageCollector)),
            (false, true) => {
                Err(Error::new("the garbage collector is both turned off and named among the controllers"))
            }
        }
    }

    fn for_server(&self, folder: Option<&Folder>, address: SocketAddr) -> Result<coracle_apiserver::Options, Error> {
        let mut server = coracle_apiserver::Options::default();
        if self.store == Store::File {
            server.folder = Some(folder.cloned().ok_or_else(|| Error::new("the file store needs a folder"))?);
        }
        (server.address, server.garbage_collection) = (Some(address), self.garbage_collection);
        (server.admission, server.history) = (self.admission.clone(), self.history);
        (server.authentication, server.event_ttl) = (self.authentication.clone(), self.event_ttl);
        (server.service_ranges, server.service_routes) = (self.service_ranges.clone(), self.service_routes.clone());
        server.quota_status = self.controllers.runs(Controller::ResourceQuota);
        server.descriptions = self.descriptions;
        Ok(server)
    }
}

fn cannot_listen(address: SocketAddr, cause: &io::Error) -> Error {
    Error(match cause.kind() {
        io::ErrorKind::AddrInUse => {
            format!("{address} is in use; stop what listens there, or listen elsewhere (port 0 picks a free one)")
        }
        _ => format!("cannot listen on {address}: {cause}; choose another address"),
    })
}

/// A client cannot dial "every address".
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("url", &self.url).finish_non_exhaustive()
    }
}
