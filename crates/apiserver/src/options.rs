//! What a server can be told when it starts.

use std::{net::SocketAddr, time::Duration};

use coracle_store::{EtcdOptions, Folder, HistoryLimits};

use crate::{
    AdmissionPlugins, AuditLog, Authentication, Authorization, DescribedSchemas, RequestLimits, ServiceRanges,
    ServiceRoute, snapshot::Snapshot,
};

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
    pub snapshot: Option<Snapshot>,
    /// Where requests are recorded, if anywhere.
    pub audit: Option<AuditLog>,
    /// How much it takes on at once.
    pub limits: RequestLimits,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            folder: None,
            etcd: None,
            address: None,
            garbage_collection: true,
            quota_status: true,
            admission: AdmissionPlugins::default(),
            history: HistoryLimits::default(),
            authentication: Authentication::default(),
            authorization: Authorization::default(),
            service_ranges: ServiceRanges::default(),
            service_routes: Vec::new(),
            event_ttl: Duration::from_secs(3600),
            descriptions: None,
            test_controls: false,
            snapshot: None,
            audit: None,
            limits: RequestLimits::default(),
        }
    }
}
