use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use crate::{AdmissionPlugins, Controllers, HistoryLimits, Manifests};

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
        let (folder, controllers, admission, history, manifests) = Default::default();
        let listen = (Ipv4Addr::LOCALHOST, 0).into();
        Self {
            folder,
            store: Store::Memory,
            listen,
            controllers,
            garbage_collection: true,
            admission,
            history,
            manifests,
        }
    }
}
