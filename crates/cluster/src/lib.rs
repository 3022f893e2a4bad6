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
//!
//! For tests, [`testing`] adds users, waits, faults and forks.

#![warn(unreachable_pub)]

mod bootstrap;
mod cluster_info;
mod controller_metrics;
mod controlling;
mod credentials;
mod dns;
mod error;
mod manifests;
mod options;
mod published;
mod renewal;
mod shared_keys;
mod sockets;
mod tasks;
pub mod testing;

use std::{
    fmt,
    net::SocketAddr,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bootstrap::Bootstrap;
use controller_metrics::ControllerMetrics;
use controlling::Controlling;
pub use coracle_apiserver::snapshot::Snapshot;
pub use coracle_apiserver::{
    AdmissionPlugins, AuditError, AuditLog, AuditOptions, Authentication, Authorization, DescribedSchemas,
    InvalidRange, InvalidRoute, InvalidTokenFile, RequestLimits, ServiceRanges, ServiceRoute, UnknownPlugin,
};
use coracle_apiserver::{ApiServer, Caller};
pub use coracle_bootstrap::Options as BootstrapOptions;
use coracle_client::Client;
use coracle_controllers::Controller;
pub use coracle_controllers::{Selection as Controllers, UnknownController};
pub use coracle_dns::{ConfigSource as DnsConfigSource, Options as DnsOptions, PodNames};
use coracle_runtime::RunError;
use coracle_store::Folder;
pub use coracle_store::{EtcdOptions, HistoryLimits};
pub use coracle_transport::ConnectionLimits;
use coracle_transport::{Peer, serve_within};
use credentials::{ADMINISTRATOR, Credentials};
use dns::Dns;
pub use error::Error;
pub use manifests::Manifests;
pub use options::{Options, Store};
use published::Published;
use renewal::Renewal;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// How long a replica that is stopping tries to tell the others.
const FAREWELL: Duration = Duration::from_secs(2);

/// A running cluster. Dropping it stops it at once; [`Self::stop`] lets requests finish first.
pub struct Cluster {
    url: String,
    kubeconfig: String,
    client: Client,
    credentials: Arc<Credentials>,
    stopping: CancellationToken,
    controllers: Option<AbortOnDropHandle<Result<(), RunError>>>,
    dns: Option<Dns>,
    bootstrap: Option<Bootstrap>,
    serving: AbortOnDropHandle<()>,
    server: ApiServer,
    published: Option<Arc<Published>>,
    renewing: Option<AbortOnDropHandle<()>>,
}

impl Cluster {
    /// Returns once the cluster answers, its manifests are loaded, and any DNS or bootstrap service is ready. It needs
    /// a Tokio runtime.
    pub async fn start(options: Options) -> Result<Self, Error> {
        let (controllers, started) = (options.running_controllers()?, SystemTime::now());
        let names = options.checked_names()?;
        let folder = options.folder.as_deref().map(Folder::lock).transpose().map_err(Error::new)?;
        folder.as_ref().map(Published::remove_stale).transpose()?;
        if let Some(etcd) = options.checked_etcd()? {
            let folder = folder.as_ref().ok_or_else(|| Error::new("the etcd store needs a folder, for its keys"))?;
            shared_keys::settle(etcd, folder).await?;
        }
        folder.iter().for_each(|folder| shared_keys::warn_of_other_store(&options, folder));
        let (listener, address) = sockets::listen(options.listen).await?;
        let dns = dns::bind(options.dns.as_ref())?;
        let bootstrap = bootstrap::complete(&options, address.port());
        let hosts = bootstrap.iter().flat_map(bootstrap::api_hosts).chain(names).chain([address.ip().to_string()]);
        let credentials = Credentials::new(&options, folder.as_ref(), hosts.collect())?;
        let mut settings = options.for_server(folder.as_ref(), address)?;
        credentials.configure(&mut settings);
        settings.snapshot = options.snapshot.clone();
        let server = ApiServer::start(settings).await.map_err(Error::new)?;
        let limits = options.connection_limits;
        let mut cluster =
            Self::run(server, listener, limits, address, credentials.into(), controllers, bootstrap.as_ref())?;
        let completing = async {
            options.manifests.load(&cluster.client).await?;
            cluster.serve_dns(dns).await?;
            cluster.serve_bootstrap(bootstrap).await?;
            cluster.published =
                folder.map(|folder| Published::new(folder, &cluster.kubeconfig)).transpose()?.map(Arc::new);
            Ok(())
        };
        if let Err(error) = completing.await {
            // Controllers that outlived the store would bury the cause under complaints of their own.
            cluster.stop().await;
            return Err(error);
        }
        cluster.renewing = Some(Renewal::new(&cluster, &options, started).start(&cluster));
        Ok(cluster)
    }

    /// A cluster in memory that shares this one's objects and certificates. It needs none of this one's tasks.
    async fn fork(&self, options: &Options) -> Result<Self, Error> {
        let (listener, address) = sockets::listen(options.listen).await?;
        let dns = dns::bind(options.dns.as_ref())?;
        let mut settings = options.for_server(None, address)?;
        self.credentials.configure(&mut settings);
        let server = self.server.fork(settings).await.map_err(Error::new)?;
        let (controllers, bootstrap) = (options.running_controllers()?, bootstrap::complete(options, address.port()));
        let limits = options.connection_limits;
        let mut fork =
            Self::run(server, listener, limits, address, self.credentials.clone(), controllers, bootstrap.as_ref())?;
        fork.serve_dns(dns).await?;
        fork.serve_bootstrap(bootstrap).await?;
        Ok(fork)
    }

    /// Returns once every Service that exists by now has its records.
    async fn serve_dns(&mut self, server: Option<coracle_dns::Server>) -> Result<(), Error> {
        if let Some(server) = server {
            let client = Client::from_service(self.server.service(Caller::administrator("system:kube-dns")));
            self.dns = Some(Dns::start(server, client, self.stopping.clone()).await?);
        }
        Ok(())
    }

    /// Returns once a token can be made for it.
    async fn serve_bootstrap(&mut self, options: Option<BootstrapOptions>) -> Result<(), Error> {
        if let Some(options) = options {
            let client = Client::from_service(self.server.service(Caller::administrator("system:coracle-bootstrap")));
            self.bootstrap = Some(Bootstrap::start(options, client, &self.credentials, self.stopping.clone()).await?);
        }
        Ok(())
    }

    /// Sets the listener and the controllers going, and waits for neither.
    fn run(
        server: ApiServer,
        listener: TcpListener,
        limits: ConnectionLimits,
        address: SocketAddr,
        credentials: Arc<Credentials>,
        controllers: Controllers,
        bootstrap: Option<&BootstrapOptions>,
    ) -> Result<Self, Error> {
        let (stopping, services, url) = (CancellationToken::new(), server.services(), format!("https://{address}"));
        let service_for = move |peer: Peer| services(peer.into());
        let serving = serve_within(limits, listener, credentials.tls()?, service_for, stopping.clone());
        let signs = controllers.runs(Controller::BootstrapSigner);
        let cluster_info = signs.then(|| credentials.cluster_info(bootstrap.map_or(&url, |nodes| &nodes.api_server)));
        let controlling = Controlling {
            services: server.services(),
            selection: controllers,
            authority: credentials.authority.clone(),
            cluster_info,
            metrics: ControllerMetrics::of(&server, controlling::LEASE),
            stopping: stopping.clone(),
        };
        let controlling = match server.is_replica() {
            true => tokio::spawn(controlling.run_when_elected(url.clone())),
            false => tokio::spawn(controlling.run_alone()),
        };
        Ok(Self {
            kubeconfig: credentials.kubeconfig(&url),
            url,
            client: Client::from_service(server.service(Caller::administrator(ADMINISTRATOR))),
            credentials,
            stopping,
            serving: AbortOnDropHandle::new(tokio::spawn(serving)),
            controllers: Some(AbortOnDropHandle::new(controlling)),
            server,
            dns: None,
            bootstrap: None,
            published: None,
            renewing: None,
        })
    }

    /// An administrator's client, whose requests need no socket.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Where it listens, such as `https://127.0.0.1:6443`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Where it serves DNS, over UDP and TCP, if [`Options::dns`] asks for that.
    pub fn dns_address(&self) -> Option<SocketAddr> {
        self.dns.as_ref().map(|dns| dns.address)
    }

    /// Where nodes join, over HTTPS, if [`Options::bootstrap`] asks for that.
    pub fn bootstrap_address(&self) -> Option<SocketAddr> {
        self.bootstrap.as_ref().map(|bootstrap| bootstrap.address)
    }

    /// An administrator's kubeconfig, with the credentials inline. It is good for a year from the start.
    pub fn kubeconfig(&self) -> &str {
        &self.kubeconfig
    }

    /// The file that holds [`Self::kubeconfig`] while the cluster runs, if it has a folder. It is renewed in time.
    pub fn kubeconfig_path(&self) -> Option<&Path> {
        self.published.as_ref().map(|published| &*published.path)
    }

    /// Resolves only if the controllers, DNS or the bootstrap service stop by themselves, which is a bug.
    pub async fn failure(&mut self) -> Error {
        tokio::select! {
            failure = tasks::end_of("the controllers", &mut self.controllers) => failure,
            Some(failure) = async { Some(self.dns.as_mut()?.failure().await) } => failure,
            Some(failure) = async { Some(self.bootstrap.as_mut()?.failure().await) } => failure,
        }
    }

    /// Ends watches, gives requests under way half a second, and closes the store. A replica first gives up its
    /// place among the endpoints, and the controllers' Lease.
    pub async fn stop(mut self) {
        self.published.take();
        self.stopping.cancel();
        if let Some(mut controllers) = self.controllers.take() {
            // Without a quorum, neither the Lease nor the endpoint can be given up.
            let farewell = async { tokio::join!(&mut controllers, self.server.withdraw()) };
            let _ = tokio::time::timeout(FAREWELL, farewell).await;
        }
        if let Some(dns) = self.dns.take() {
            dns.finish().await;
        }
        if let Some(bootstrap) = self.bootstrap.take() {
            bootstrap.finish().await;
        }
        self.server.end_watches();
        let _ = (&mut self.serving).await;
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("url", &self.url).finish_non_exhaustive()
    }
}
