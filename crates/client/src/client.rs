use std::{fmt, sync::Arc};

use bytes::Bytes;
use coracle_transport::{Body, BoxError};
use http::{Request, Response};
use k8s_openapi::NamespaceResourceScope;
use kube::{Resource, core::DynamicObject};
use tower::{Service, ServiceExt, util::BoxCloneSyncService};

use crate::{Api, Config, ResourceType, Result, connection::Connection, discovery, warnings::Warnings};

/// A connection to one cluster, for every group and kind. Clones are cheap, and share it.
#[derive(Clone)]
pub struct Client {
    pub(crate) connection: Arc<Connection>,
    pub(crate) discovered: Arc<discovery::Cache>,
    pub(crate) observer: Option<Observer>,
    warnings: Warnings,
}

type Observer = Arc<dyn Fn(&Written<'_>) + Send + Sync>;

/// A write that the server has acknowledged. See [`Client::observing_writes`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Written<'a> {
    /// The object's resource.
    pub resource: &'a ResourceType,
    /// Its namespace, or `""`.
    pub namespace: &'a str,
    /// Its name.
    pub name: &'a str,
    /// Its UID.
    pub uid: &'a str,
    /// Its version after the write, or `""` if the server did not say.
    pub resource_version: &'a str,
    /// Whether the write removed it.
    pub removed: bool,
}

impl Client {
    /// Finds the cluster as kubectl does, or else from inside a Pod. See [`config::Loader`](crate::config::Loader).
    pub fn infer() -> Result<Self> {
        Self::new(Config::load()?)
    }

    /// Reads the files that `config` names, and dials when first used.
    pub fn new(config: Config) -> Result<Self> {
        Connection::dialling(config).map(Self::over)
    }

    /// A client whose requests go to `service` and not to a socket, such as a server in the same process.
    pub fn from_service<S>(service: S) -> Self
    where
        S: Service<Request<Body>, Response = Response<Body>, Error: Into<BoxError>, Future: Send + 'static>,
        S: Clone + Send + Sync + 'static,
    {
        Self::over(Connection::local(BoxCloneSyncService::new(service.map_err(Into::into))))
    }

    fn over(connection: Connection) -> Self {
        Self {
            connection: Arc::new(connection),
            discovered: Arc::default(),
            observer: None,
            warnings: Warnings::default(),
        }
    }

    /// The namespace that the configuration chose.
    pub fn namespace(&self) -> &str {
        &self.connection.config.namespace
    }

    /// The objects of a type in one namespace. For a cluster-scoped type, this does not compile:
    ///
    /// ```compile_fail,E0271
    /// # fn example(client: coracle_client::Client) {
    /// client.namespaced::<k8s_openapi::api::core::v1::Node>("default");
    /// # }
    /// ```
    pub fn namespaced<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self, namespace: &str) -> Api<K> {
        self.all().within(namespace)
    }

    /// The objects of a type, whether it is cluster-scoped or spread over namespaces.
    pub fn all<K: Resource<DynamicType = (), Scope: 'static>>(&self) -> Api<K> {
        Api::new(self, ResourceType::of::<K>(), K::metadata_api())
    }

    /// The objects of a resource that is known only at run time.
    pub fn dynamic(&self, resource: &ResourceType) -> Api<DynamicObject> {
        Api::new(self, resource.clone(), false)
    }

    /// Sends any request, with credentials, limits and retries. Its URI is a path. Any status but 2xx is an error.
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Body>> {
        self.open(request.map(Into::into)).await
    }

    pub(crate) async fn open(&self, mut request: Request<Bytes>) -> Result<Response<Body>> {
        request.extensions_mut().insert(self.warnings.clone());
        self.connection.open(request).await
    }

    pub(crate) async fn fetch(&self, mut request: Request<Bytes>) -> Result<Bytes> {
        request.extensions_mut().insert(self.warnings.clone());
        self.connection.fetch(request).await
    }

    /// A clone that gives the server's warnings to `handler`. By default each distinct one is logged once.
    pub fn on_warning(&self, handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { warnings: Warnings::new(handler), ..self.clone() }
    }

    /// A clone that reports each write of one object to `observer`, before the call returns. Dry runs are left out.
    pub fn observing_writes(&self, observer: impl Fn(&Written<'_>) + Send + Sync + 'static) -> Self {
        let earlier = self.observer.clone();
        let both = move |written: &Written<'_>| {
            earlier.iter().for_each(|earlier| earlier(written));
            observer(written);
        };
        Self { observer: Some(Arc::new(both)), ..self.clone() }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("server", &self.connection.config.server).finish_non_exhaustive()
    }
}
