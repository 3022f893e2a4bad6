use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use crate::{
    AdmissionPlugins, Authentication, Controllers, DescribedSchemas, HistoryLimits, Manifests, ServiceRanges,
    ServiceRoute,
};

/// How a cluster runs. The default is in memory, on a free loopback port, with every controller and no file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where the kubeconfig, the certificate authority and the data file go. It is locked while the cluster runs.
    pub folder: Option<PathBuf>,
    /// Where objects are kept.
    pub store: Store,
    /// The address to listen on. Port 0 picks a free one.
    pub listen: SocketAddr,
    /// The controllers that run.
    pub controllers: Controllers,
    /// When off, propagation policies add no finalizers and the collector does not run, so the two cannot disagree.
    pub garbage_collection: bool,
    /// The admission plugins that run.
    pub admission: AdmissionPlugins,
    /// How far back watches and paged lists can reach.
    pub history: HistoryLimits,
    /// How callers prove who they are.
    pub authentication: Authentication,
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
}

/// Where a cluster keeps its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Store {
    /// They end with the process.
    Memory,
    /// A file in the cluster's folder, synced before each write is acknowledged.
    File,
}

impl Default for Options {
    fn default() -> Self {
        let server = coracle_apiserver::Options::default();
        Self {
            folder: None,
            store: Store::Memory,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            controllers: Controllers::default(),
            garbage_collection: server.garbage_collection,
            admission: server.admission,
            history: server.history,
            authentication: server.authentication,
            service_ranges: server.service_ranges,
            service_routes: server.service_routes,
            event_ttl: server.event_ttl,
            descriptions: server.descriptions,
            manifests: Manifests::default(),
        }
    }
}
