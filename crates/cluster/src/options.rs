use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use coracle_controllers::Controller;
use coracle_store::Folder;

use crate::{
    AdmissionPlugins, AuditLog, Authentication, Authorization, BootstrapOptions, ConnectionLimits, Controllers,
    DescribedSchemas, DnsOptions, Error, EtcdOptions, HistoryLimits, Manifests, RequestLimits, ServiceRanges,
    ServiceRoute, Snapshot,
};

/// How a cluster runs. The default is in memory, on a free loopback port, with every controller and no file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where the kubeconfig, the certificate authority and the data file go. It is locked while the cluster runs.
    pub folder: Option<PathBuf>,
    /// Where objects are kept.
    pub store: Store,
    /// Where etcd is. It goes with [`Store::Etcd`], and with no other.
    pub etcd: Option<EtcdOptions>,
    /// The address to listen on. Port 0 picks a free one.
    pub listen: SocketAddr,
    /// What the `kubernetes` Service and discovery publish, with the port of [`Self::listen`], in place of its address.
    pub advertise_address: Option<IpAddr>,
    /// Further DNS names and IP addresses for the serving certificate, such as a load balancer's.
    pub certificate_names: Vec<String>,
    /// The controllers that run.
    pub controllers: Controllers,
    /// When off, propagation policies add no finalizers and the collector does not run, so the two cannot disagree.
    pub garbage_collection: bool,
    /// The admission plugins that run.
    pub admission: AdmissionPlugins,
    /// How far back watches and paged lists can reach.
    pub history: HistoryLimits,
    /// How callers prove who they are. The cluster's own authority is trusted beside any that this names.
    pub authentication: Authentication,
    /// What callers may do.
    pub authorization: Authorization,
    /// A certificate to serve with, instead of one from the cluster's authority. The kubeconfig then trusts this chain.
    pub serving_certificate: Option<coracle_pki::Credentials>,
    /// The files of [`Self::serving_certificate`] and of its key. When they change, new connections get the new pair.
    pub serving_certificate_files: Option<[PathBuf; 2]>,
    /// Where requests are recorded, if anywhere.
    pub audit: Option<AuditLog>,
    /// The addresses and ports that Services are given.
    pub service_ranges: ServiceRanges,
    /// Where the Services that webhooks name can be reached.
    pub service_routes: Vec<ServiceRoute>,
    /// How long an Event is kept after its last change.
    pub event_ttl: Duration,
    /// Where `kubectl explain` gets the descriptions of built-in kinds. Without it, they have none.
    pub descriptions: Option<DescribedSchemas>,
    /// Objects that exist by the time that the cluster is ready.
    pub manifests: Manifests,
    /// What the store is filled from, before the manifests are loaded. A store that holds data is refused.
    pub snapshot: Option<Snapshot>,
    /// Whether administrators can inject faults, read the record of requests and advance the clock.
    pub test_controls: bool,
    /// How much the API takes on at once. The cluster's own controllers and [`Cluster::client`](crate::Cluster::client)
    /// are not limited.
    pub limits: RequestLimits,
    /// How many connections the API keeps, and how long it waits for a client.
    pub connection_limits: ConnectionLimits,
    /// Cluster DNS, if it is to be served too.
    pub dns: Option<DnsOptions>,
    /// The service that nodes join through, if it is to be served too. An empty `api_server` stands for [`Self::listen`],
    /// or if that is every address, for the service's first published host. The API's certificate names that URL's host.
    pub bootstrap: Option<BootstrapOptions>,
}

/// Where a cluster keeps its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Store {
    /// They end with the process.
    Memory,
    /// A file in the cluster's folder, synced before each write is acknowledged.
    File,
    /// The same file, never synced. Writes survive a killed process, but a power cut can damage it.
    UnsyncedFile,
    /// The etcd of [`Options::etcd`], which several replicas can share. Each needs a folder of its own, where it keeps a
    /// copy of the cluster's keys. The controllers run on an elected replica.
    Etcd,
}

impl Default for Options {
    fn default() -> Self {
        let server = coracle_apiserver::Options::default();
        Self {
            folder: None,
            store: Store::Memory,
            etcd: None,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            advertise_address: None,
            certificate_names: Vec::new(),
            controllers: Controllers::default(),
            garbage_collection: server.garbage_collection,
            admission: server.admission,
            history: server.history,
            authentication: server.authentication,
            authorization: server.authorization,
            serving_certificate: None,
            serving_certificate_files: None,
            audit: None,
            service_ranges: server.service_ranges,
            service_routes: server.service_routes,
            event_ttl: server.event_ttl,
            descriptions: server.descriptions,
            manifests: Manifests::default(),
            snapshot: None,
            test_controls: server.test_controls,
            limits: server.limits,
            connection_limits: ConnectionLimits::default(),
            dns: None,
            bootstrap: None,
        }
    }
}

impl Options {
    pub(crate) fn running_controllers(&self) -> Result<Controllers, Error> {
        match (self.garbage_collection, self.controllers.names(Controller::GarbageCollector)) {
            (true, _) => Ok(self.controllers.clone()),
            (false, false) => Ok(self.controllers.clone().without(Controller::GarbageCollector)),
            (false, true) => {
                Err(Error::new("the garbage collector is both turned off and named among the controllers"))
            }
        }
    }

    pub(crate) fn checked_etcd(&self) -> Result<Option<&EtcdOptions>, Error> {
        match (self.store == Store::Etcd, &self.etcd) {
            (true, None) => Err(Error::new("the etcd store needs to be told where etcd is")),
            (false, Some(_)) => Err(Error::new("etcd is given, but the store is another")),
            (true, Some(_)) if self.test_controls => Err(Error::new(
                "test controls act on one process, and etcd is shared; use the memory or the file store",
            )),
            (_, etcd) => Ok(etcd.as_ref()),
        }
    }

    /// What the serving certificate must name, besides the address that is listened on.
    pub(crate) fn checked_names(&self) -> Result<Vec<String>, Error> {
        let is_label =
            |label: &str| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_host = |name: &str| {
            name.parse::<IpAddr>().is_ok() || name.strip_prefix("*.").unwrap_or(name).split('.').all(is_label)
        };
        if let Some(ip) = self.advertise_address.filter(|ip| ip.is_unspecified() || ip.is_multicast()) {
            return Err(Error(format!(
                "{ip} cannot be advertised; give an address at which clients reach this server"
            )));
        } else if let Some(name) = self.certificate_names.iter().find(|name| !is_host(name)) {
            return Err(Error(format!(
                "a certificate cannot name {name:?}; give a DNS name or an IP address, with no port"
            )));
        } else if self.serving_certificate.is_some() && !self.certificate_names.is_empty() {
            return Err(Error::new("names cannot be added to a serving certificate that is given"));
        }
        Ok(self.certificate_names.iter().cloned().chain(self.advertise_address.map(|ip| ip.to_string())).collect())
    }

    /// Where whatever outlasts a run is written, if anything does.
    pub(crate) fn data_folder(&self, folder: Option<&Folder>) -> Option<Folder> {
        match self.store {
            Store::Memory => None,
            Store::File | Store::Etcd => folder.cloned(),
            Store::UnsyncedFile => folder.cloned().map(Folder::without_syncs),
        }
    }

    pub(crate) fn for_server(
        &self,
        folder: Option<&Folder>,
        address: SocketAddr,
    ) -> Result<coracle_apiserver::Options, Error> {
        let mut server = coracle_apiserver::Options::default();
        if self.store != Store::Memory {
            server.folder = Some(self.data_folder(folder).ok_or_else(|| Error::new("the file store needs a folder"))?);
        }
        server.address = Some(self.advertise_address.map_or(address, |ip| SocketAddr::new(ip, address.port())));
        server.admission = self.admission.clone();
        server.audit = self.audit.clone();
        server.authentication = self.authentication.clone();
        server.authorization = self.authorization;
        server.descriptions = self.descriptions;
        server.etcd = self.etcd.clone();
        server.event_ttl = self.event_ttl;
        server.garbage_collection = self.garbage_collection;
        server.history = self.history;
        server.limits = self.limits;
        server.quota_status = self.controllers.runs(Controller::ResourceQuota);
        server.service_ranges = self.service_ranges.clone();
        server.service_routes = self.service_routes.clone();
        server.test_controls = self.test_controls;
        Ok(server)
    }
}
