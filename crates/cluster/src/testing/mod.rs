//! A private cluster for each test.
//!
//! ```
//! use coracle_cluster::testing::{self, TestCluster, controls::{Fault, Requests}, wait_for};
//! use k8s_openapi::api::core::v1::ConfigMap;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> testing::Result {
//! let cluster = TestCluster::start().await?;
//! cluster.load("{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {mode: slow}}").await?;
//! let maps = cluster.client().namespaced::<ConfigMap>("default");
//! wait_for(&maps, "app").matching("data: {mode: slow}").await?;
//!
//! let ada = cluster.user("ada", &["developers"])?;
//! cluster.grant(&ada, "edit").await?;
//! let hers = ada.client().namespaced::<ConfigMap>("default");
//! let deletes = Requests::all().verb("delete").user("ada");
//! cluster.controls().inject(Fault::lost_reply().on(deletes.clone()).times(1));
//! assert!(hers.delete("app").await.is_err());
//! wait_for(&maps, "app").gone().await?;
//! assert_eq!(cluster.controls().requests(&deletes).len(), 1);
//! # Ok(()) }
//! ```

mod error;
mod files;
mod shape;
mod users;
mod waiting;

use std::{
    fmt,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use coracle_apiserver::controls;
use coracle_client::Client;
pub use error::{Error, Result};
use files::Files;
pub use users::User;
pub use waiting::{Wait, wait_for};

use crate::{Cluster, Manifests, Options, Store};

/// A cluster with its controllers and the test controls, on the runtime of the test that made it.
///
/// Dropping it stops it and removes its files. Its tasks, and with them its port, go as soon as the runtime gets to them.
pub struct TestCluster {
    cluster: Cluster,
    controls: controls::Controls,
    for_forks: Options,
    files: Arc<Files>,
}

impl TestCluster {
    /// Starts a cluster in memory, on a free loopback port.
    pub async fn start() -> Result<Self> {
        Self::with(Options::default()).await
    }

    /// Starts a cluster with these options. It has the test controls whatever they say.
    pub async fn with(mut options: Options) -> Result<Self> {
        options.test_controls = true;
        let manifests = std::mem::take(&mut options.manifests);
        let listen = SocketAddr::new(options.listen.ip(), 0);
        let mut for_forks = Options { folder: None, store: Store::Memory, listen, ..options.clone() };
        if let Some(dns) = &mut for_forks.dns {
            dns.listen.set_port(0);
        }
        Self::around(Cluster::start(Options { manifests, ..options }).await?, for_forks)
    }

    /// A cluster that starts with this one's objects and clock, and then goes its own way.
    ///
    /// The objects are shared until they change, so their number hardly matters. The fork is in memory, on a port of its
    /// own, with no faults and an empty record. Its controllers read the objects after this has returned.
    ///
    /// The parent's runtime may be gone, so tests can share a prepared cluster in a `static`:
    ///
    /// ```
    /// use coracle_cluster::testing::{self, TestCluster};
    /// use tokio::sync::OnceCell;
    ///
    /// async fn shop() -> testing::Result<TestCluster> {
    ///     static PREPARED: OnceCell<TestCluster> = OnceCell::const_new();
    ///     let prepare = async || -> testing::Result<_> {
    ///         let cluster = TestCluster::start().await?;
    ///         cluster.load("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").await?;
    ///         Ok(cluster)
    ///     };
    ///     PREPARED.get_or_try_init(prepare).await?.fork().await
    /// }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> testing::Result { shop().await.map(drop) }
    /// ```
    ///
    /// Do nothing but fork such a cluster: its tasks end with the test that made it, and it is never dropped.
    pub async fn fork(&self) -> Result<Self> {
        Self::around(self.cluster.fork(&self.for_forks).await?, self.for_forks.clone())
    }

    fn around(cluster: Cluster, for_forks: Options) -> Result<Self> {
        let controls = cluster.server.controls().ok_or_else(|| Error::new("the server has no test controls"))?;
        Ok(Self { cluster, controls, for_forks, files: Arc::default() })
    }

    /// The client of the user `admin`, who may do anything. Its requests need no socket.
    pub fn client(&self) -> &Client {
        self.cluster.client()
    }

    /// Faults, the record of requests, and the clock.
    pub fn controls(&self) -> &controls::Controls {
        &self.controls
    }

    /// Where it listens, such as `https://127.0.0.1:40123`.
    pub fn url(&self) -> &str {
        self.cluster.url()
    }

    /// Where it serves DNS, if its options ask for that. A fork has a port of its own.
    pub fn dns_address(&self) -> Option<SocketAddr> {
        self.cluster.dns_address()
    }

    /// The kubeconfig of `admin`, with the credentials inline.
    pub fn kubeconfig(&self) -> &str {
        self.cluster.kubeconfig()
    }

    /// A temporary file that holds [`Self::kubeconfig`] until the cluster is dropped.
    ///
    /// The cluster answers only while its runtime runs, so wait for a child with `tokio::process`, not `std::process`.
    pub fn kubeconfig_file(&self) -> Result<PathBuf> {
        self.files.holding(self.kubeconfig())
    }

    /// Creates the objects in a text of YAML or JSON, as [`Manifests::load`] does.
    pub async fn load(&self, text: &str) -> Result {
        let mut manifests = Manifests::default();
        manifests.add("the text", text.as_bytes())?;
        Ok(manifests.load(self.client()).await?)
    }

    /// Creates the objects in a file, or in a folder's `.yaml`, `.yml` and `.json` files.
    pub async fn load_path(&self, path: impl AsRef<Path>) -> Result {
        let mut manifests = Manifests::default();
        manifests.add_path(path.as_ref())?;
        Ok(manifests.load(self.client()).await?)
    }
}

impl fmt::Debug for TestCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestCluster").field("url", &self.url()).finish_non_exhaustive()
    }
}
