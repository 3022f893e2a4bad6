//! What the cluster's objects mean in DNS.
//!
//! `follow` turns each change into a new [`Records`], which shares all that did not change with the last, and swaps it
//! in. So an update costs what one Service does, and a query takes no lock.

mod follow;
mod lookup;
mod objects;
mod service;
mod zone;

use std::{collections::BTreeSet, net::IpAddr, sync::Arc};

pub(crate) use follow::follow;
use imbl::{HashMap, OrdSet};
pub(crate) use lookup::Found;
pub(crate) use service::Port;
use service::Service;
pub(crate) use zone::Zone;

use crate::wire::Name;

#[derive(Clone, Default)]
pub(crate) struct Records {
    /// The time of the last change.
    pub(crate) serial: u32,
    services: HashMap<Name, Arc<Service>>,
    /// By label, with how many things show that each exists: its own object, and its Services.
    namespaces: HashMap<Box<[u8]>, usize>,
    pointers: OrdSet<Pointer>,
    /// By namespace, how many Pods have each address. It is filled only if Pod names are verified.
    pods: HashMap<Box<[u8]>, HashMap<IpAddr, usize>>,
}

/// A reverse record. Those of cluster IPs sort first, and hide those of endpoints.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pointer {
    address: IpAddr,
    is_endpoint: bool,
    /// `None` only as the start of a range.
    target: Option<Name>,
}

impl Records {
    pub(crate) fn service_count(&self) -> usize {
        self.services.len()
    }

    fn set_service(&mut self, name: &Name, namespace: &str, new: Option<Service>) {
        let old = self.services.get(name).cloned();
        if old.as_deref() == new.as_ref() {
            return;
        }
        // A large Service changes by a few endpoints at a time.
        let [before, after] = [old.as_deref(), new.as_ref()]
            .map(|service| BTreeSet::from_iter(service.into_iter().flat_map(Service::pointers)));
        before.difference(&after).for_each(|pointer| _ = self.pointers.remove(pointer));
        self.pointers.extend(after.difference(&before).cloned());
        if old.is_some() != new.is_some() {
            count(&mut self.namespaces, namespace.as_bytes().into(), new.is_some());
        }
        match new {
            Some(service) => self.services.insert(name.clone(), service.into()),
            None => self.services.remove(name),
        };
    }

    fn count_namespace(&mut self, namespace: &str, is_added: bool) {
        count(&mut self.namespaces, namespace.as_bytes().into(), is_added);
    }

    fn count_pod(&mut self, namespace: &str, address: IpAddr, is_added: bool) {
        let addresses = self.pods.entry(namespace.as_bytes().into()).or_default();
        count(addresses, address, is_added);
        if addresses.is_empty() {
            self.pods.remove(namespace.as_bytes());
        }
    }
}

/// A key is there only while its count is above zero.
fn count<K: Clone + Eq + std::hash::Hash>(counts: &mut HashMap<K, usize>, key: K, is_added: bool) {
    match counts.get(&key).copied().unwrap_or_default() {
        count if is_added => counts.insert(key, count + 1),
        0 | 1 => counts.remove(&key),
        count => counts.insert(key, count - 1),
    };
}
