//! Keeps the journal in step with the cluster.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc, time::Duration};

use coracle_client::ResourceType;
use coracle_runtime::{Change, Informer, Informers};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

use super::{Record, journal::Journal, records::host_name};
use crate::{NodeName, membership::Node};

/// The control plane has this name even if it was given none.
const DEFAULT_NAME: &str = "control-plane.internal";
/// Each change wakes every stream, so those that follow it this closely go out as one.
const PAUSE: Duration = Duration::from_millis(25);

/// Host names and IP addresses, as an administrator wrote them.
pub(crate) struct ControlPlane {
    /// Each name here gets the addresses here, or if there are none those of the `kubernetes` EndpointSlice.
    pub(crate) names: Vec<String>,
    /// The bootstrap server's own hosts, which no Node may be named after.
    pub(crate) reserved: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Slice {
    endpoints: Option<Vec<Endpoint>>,
}

#[derive(Clone, Deserialize)]
struct Endpoint {
    addresses: Option<Vec<String>>,
    conditions: Option<Conditions>,
}

#[derive(Clone, Deserialize)]
struct Conditions {
    ready: Option<bool>,
}

pub(super) fn api_server_slices(informers: &Informers) -> Informer<Slice> {
    let slices = ResourceType::namespaced("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
    // By name, since whoever may make a slice in `default` can give it the Service's label.
    let slices = informers.client().dynamic(&slices).within("default").reading();
    informers.watch(&slices).fields("metadata.name=kubernetes").start()
}

pub(super) struct Feed {
    names: BTreeSet<NodeName>,
    addresses: Vec<IpAddr>,
    reserved: BTreeSet<NodeName>,
    /// Every node is on this machine, so that a loopback address means the same to it.
    is_local: bool,
    nodes: Informer<Node>,
    slices: Informer<Slice>,
}

impl Feed {
    pub(super) fn new(control_plane: &ControlPlane, nodes: Informer<Node>, slices: Informer<Slice>) -> Self {
        let name = |host: &String| host_name(&host.trim_end_matches('.').to_ascii_lowercase());
        let address = |host: &String| host.trim_matches(['[', ']']).parse().ok();
        let is_loopback =
            |host: &String| host == "localhost" || address(host).is_some_and(|ip: IpAddr| ip.is_loopback());
        Self {
            is_local: control_plane.reserved.iter().all(is_loopback),
            names: control_plane.names.iter().filter_map(name).chain(host_name(DEFAULT_NAME)).collect(),
            addresses: control_plane.names.iter().filter_map(address).collect(),
            reserved: control_plane.reserved.iter().filter_map(name).collect(),
            nodes,
            slices,
        }
    }

    /// Puts a journal in `published` once it is complete, and goes on writing to it.
    pub(super) async fn run(self, published: watch::Sender<Option<Journal>>) {
        while tokio::try_join!(self.nodes.synced(), self.slices.synced()).is_err() {
            // The informers go on trying, and a permission may yet be granted.
            sleep(Duration::from_secs(1)).await;
        }
        let stale = Arc::new((Mutex::new(BTreeSet::new()), Notify::new()));
        let _on_node = self.nodes.on_change({
            let stale = stale.clone();
            move |Change { key, old, new, .. }: &Change<Node>| {
                if addresses_of(old.as_deref()) != addresses_of(new.as_deref()) {
                    stale.0.lock().extend(host_name(key.name()));
                    stale.1.notify_one();
                }
            }
        });
        let _on_slice = self.slices.on_change({
            let stale = stale.clone();
            move |_| stale.1.notify_one()
        });
        loop {
            let mut names = std::mem::take(&mut *stale.0.lock());
            names.extend(self.names.iter().cloned());
            let wanted = Vec::from_iter(names.into_iter().map(|name| (name.clone(), self.record(name))));
            published
                .send_if_modified(|journal| journal.is_none() | journal.get_or_insert_with(Journal::new).set(wanted));
            sleep(PAUSE).await;
            stale.1.notified().await;
        }
    }

    /// A Node's name is the only one that was verified: those in its status are not used.
    fn record(&self, name: NodeName) -> Option<Record> {
        let is_control_plane = self.names.contains(&name);
        let addresses = if is_control_plane {
            self.control_plane_addresses()
        } else if self.reserved.contains(&name) || is_api_service(name.as_str()) {
            Vec::new()
        } else {
            addresses_of(self.nodes.get("", name.as_str()).as_deref()).into()
        };
        (!addresses.is_empty()).then_some(Record { name, addresses, is_control_plane })
    }

    fn control_plane_addresses(&self) -> Vec<IpAddr> {
        if !self.addresses.is_empty() {
            return self.addresses.clone();
        }
        let slices = self.slices.list();
        let endpoints = slices.iter().flat_map(|slice| slice.endpoints.iter().flatten());
        let ready = endpoints.filter(|endpoint| endpoint.conditions.as_ref().and_then(|of| of.ready) != Some(false));
        let found = ready.flat_map(|endpoint| endpoint.addresses.iter().flatten()).filter_map(|text| text.parse().ok());
        let usable = found.filter(|address: &IpAddr| self.is_local || !address.is_loopback());
        BTreeSet::from_iter(usable).into_iter().collect()
    }
}

fn addresses_of(node: Option<&Node>) -> &[IpAddr] {
    node.filter(|node| !node.is_deleted).map_or(&[], |node| &node.addresses)
}

/// Pods on a node's network get its hosts file, and know the API server by these names.
fn is_api_service(name: &str) -> bool {
    name == "kubernetes" || is_control_plane_name(name)
}

/// Whether it means the control plane in every cluster. A plain `kubernetes` may be a machine's host name.
pub(crate) fn is_control_plane_name(name: &str) -> bool {
    matches!(name, DEFAULT_NAME | "kubernetes.default" | "kubernetes.default.svc")
        || name.starts_with("kubernetes.default.svc.")
}
