//! The caches that only a Service with a selector needs, and which Services each of their changes concerns.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use coracle_client::{ResourceType, Result};
use coracle_runtime::{Change, Handler, Index, Informer, Informers, Key};
use tokio::sync::mpsc::UnboundedSender;

use super::{
    objects::{Node, Pod, Service, Slice, Text},
    wanted::{MANAGED_BY, MANAGER, SERVICE_NAME, Zone},
};

/// No other Pod can be an endpoint, so the server need not even send it.
const ADDRESSED_PODS: &str = "status.podIP!=,status.phase!=Succeeded,status.phase!=Failed";
const ZONE: &str = "topology.kubernetes.io/zone";

pub(super) fn slice_resource() -> ResourceType {
    ResourceType::namespaced("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
}

/// A label in a namespace, hashed to keep the indexes small. Whatever is found by it is checked against the selector.
#[derive(PartialEq, Eq, Hash)]
struct Term(u64);

impl Term {
    fn new(namespace: &str, key: &str, value: &str) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one((namespace, key, value)))
    }

    fn of_pod(pod: &Pod) -> impl Iterator<Item = Self> {
        pod.labels.iter().map(|(key, value)| Self::new(&pod.namespace, key, value))
    }

    fn of_selector(service: &Service) -> impl Iterator<Item = Self> {
        service.spec.selector.iter().map(|(key, value)| Self::new(&service.metadata.namespace, key, value))
    }
}

pub(super) struct Caches {
    pods: Informer<Pod>,
    pods_by_label: Index<Pod, Term>,
    zones: Informer<Zone>,
    slices: Informer<Slice>,
    slices_by_service: Index<Slice, Key>,
    _handlers: [Handler; 3],
}

impl Caches {
    /// `due` is sent each Service whose slices may have to change.
    pub(super) fn start(informers: &Informers, services: &Informer<Service>, due: &UnboundedSender<Key>) -> Self {
        let client = informers.client();
        let pods = client.dynamic(&ResourceType::namespaced("v1", "Pod", "pods")).reading::<Pod>();
        let pods = informers.watch(&pods).fields(ADDRESSED_PODS).start();
        let nodes = client.dynamic(&ResourceType::cluster_scoped("v1", "Node", "nodes")).metadata().reading::<Node>();
        let zone_of = |mut node: Node| node.metadata.labels.remove(ZONE).filter(|zone| !zone.is_empty());
        let zones = informers.watch(&nodes).transform(zone_of).start();
        let slices = informers.watch(&client.dynamic(&slice_resource()).reading::<Slice>());
        let slices = slices.labels(&format!("{MANAGED_BY}={MANAGER}")).start();

        // A Pod must have every term of a selector, so one is enough to find the Service by.
        let by_term = services.index(|service| Term::of_selector(service).next().filter(|_| service.has_pods()));
        let alarm = Alarm { services: by_term, due: due.clone() };
        let by_node: Index<Pod, Text> = pods.index(|pod| pod.node.clone());
        let (for_pods, for_nodes) = (alarm.clone(), alarm.clone());
        let handlers = [
            pods.on_change(move |change| {
                if change.old != change.new {
                    versions(change).for_each(|pod| for_pods.ring_for(pod));
                }
            }),
            zones.on_change(move |change| {
                if change.old != change.new {
                    by_node.get(change.key.name()).iter().for_each(|pod| for_nodes.ring_for(pod));
                }
            }),
            slices.on_change(move |change| versions(change).filter_map(service_of).for_each(|key| alarm.ring(key))),
        ];
        Self {
            pods_by_label: pods.index(|pod| Vec::from_iter(Term::of_pod(pod))),
            slices_by_service: slices.index(service_of),
            pods,
            zones,
            slices,
            _handlers: handlers,
        }
    }

    /// Without its own last writes in view, the controller would create the same slice again.
    pub(super) async fn caught_up(&self) -> Result<()> {
        self.pods.synced().await?;
        self.zones.synced().await?;
        self.slices.caught_up().await
    }

    pub(super) fn pods_of(&self, service: &Service) -> Vec<Arc<Pod>> {
        let candidates = Term::of_selector(service).map(|term| self.pods_by_label.keys(&term)).min_by_key(Vec::len);
        let pods = candidates.into_iter().flatten().filter(|key| key.namespace() == &*service.metadata.namespace);
        pods.filter_map(|key| self.pods.get(key.namespace(), key.name())).filter(|pod| service.selects(pod)).collect()
    }

    pub(super) fn zone_of(&self, node: &str) -> Option<Zone> {
        self.zones.get("", node).as_deref().cloned()
    }

    pub(super) fn slices_of(&self, service: &Key) -> Vec<Arc<Slice>> {
        self.slices_by_service.get(service)
    }
}

#[derive(Clone)]
struct Alarm {
    services: Index<Service, Term>,
    due: UnboundedSender<Key>,
}

impl Alarm {
    fn ring_for(&self, pod: &Pod) {
        for service in Term::of_pod(pod).flat_map(|term| self.services.get(&term)) {
            if service.selects(pod) {
                self.ring(Key::new(&service.metadata.namespace, &service.metadata.name));
            }
        }
    }

    fn ring(&self, service: Key) {
        // No one listens once the controller has stopped.
        let _ = self.due.send(service);
    }
}

fn versions<K>(change: &Change<K>) -> impl Iterator<Item = &K> {
    change.old.as_deref().into_iter().chain(change.new.as_deref())
}

fn service_of(slice: &Slice) -> Option<Key> {
    slice.metadata.labels.get(SERVICE_NAME).map(|name| Key::new(&slice.metadata.namespace, name))
}
