//! Which cluster IPs and node ports are taken.
//!
//! Each is a key in the store, written and removed in its Service's transaction on the condition that it was free. So
//! there is nothing to rebuild at start, nothing leaks when a write fails, and a lost race just starts again.

use std::{collections::HashSet, net::IpAddr, ops::RangeInclusive};

use coracle_store::{Key, Transaction};
use ipnet::IpNet;
use serde_json::{Value, json};

use super::{ip_address, service_cidr};
use crate::{
    Server,
    kinds::seed,
    object::{Json, Object},
    stored::Stored,
    validation::addresses::parse_cidr,
};

/// It is not served. IPAddresses show the same addresses, but a client can delete those.
pub(crate) const CLAIMS: &str = "serviceclaims";
const FULL: &str = "range is full";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Claim {
    Address(IpAddr),
    Port(i64),
}

impl Claim {
    /// What is stored while `service` holds it.
    pub(super) fn records(self, service: &Value) -> Vec<(Key, Value)> {
        let mut records = vec![(self.key(), json!({"apiVersion": "", "kind": "", "metadata": {}}))];
        if let Self::Address(address) = self {
            records.push((ip_address::key(address), ip_address::of(address, &as_parent(service))));
        }
        records
    }

    fn key(self) -> Key {
        match self {
            Self::Address(address) => seed::key(CLAIMS, &address.to_string()),
            Self::Port(port) => seed::key(CLAIMS, &port.to_string()),
        }
    }
}

fn as_parent(service: &Value) -> Value {
    json!({"resource": "services", "namespace": service.meta()["namespace"], "name": service.name()})
}

pub(super) fn family(address: IpAddr) -> &'static str {
    if address.is_ipv4() { "IPv4" } else { "IPv6" }
}

/// What one write of one Service takes and gives back.
pub(super) struct Pool<'a> {
    server: &'a Server,
    /// The Service, as an IPAddress refers to it.
    parent: Value,
    /// In a dry run Kubernetes does not ask whether an address is free, nor whether a port is in range.
    dry_run: bool,
    taken: HashSet<Claim>,
}

impl<'a> Pool<'a> {
    pub(super) fn new(server: &'a Server, service: &Value, dry_run: bool) -> Self {
        Self { server, parent: as_parent(service), dry_run, taken: HashSet::new() }
    }

    pub(super) fn take_address(&mut self, address: IpAddr) -> Result<(), String> {
        if !self.networks(family(address)).iter().any(|network| hosts(network).contains(&number(address))) {
            return Err("the provided network does not match the current range".into());
        }
        let is_ours = self.take(Claim::Address(address)) || self.dry_run;
        is_ours.then_some(()).ok_or_else(|| "provided IP is already allocated".into())
    }

    pub(super) fn take_any_address(&mut self, family: &str) -> Result<IpAddr, &'static str> {
        let networks = self.networks(family);
        let mut candidates = networks.iter().flat_map(|network| {
            let low_band = ((hosts(network).end() - hosts(network).start()) / 16 + 1).clamp(16, 256);
            search_order(hosts(network), low_band).map(|number| match network {
                IpNet::V4(_) => IpAddr::V4((number as u32).into()),
                IpNet::V6(_) => IpAddr::V6(number.into()),
            })
        });
        candidates.find(|address| self.take(Claim::Address(*address))).ok_or(FULL)
    }

    pub(super) fn take_port(&mut self, port: i64) -> Result<(), String> {
        let range = &self.server.options.service_ranges.node_ports;
        if !self.dry_run && !u16::try_from(port).is_ok_and(|port| range.contains(&port)) {
            let valid = format_args!("The range of valid ports is {}-{}", range.start(), range.end());
            return Err(format!("provided port is not in the valid range. {valid}"));
        }
        self.take(Claim::Port(port)).then_some(()).ok_or_else(|| "provided port is already allocated".into())
    }

    pub(super) fn take_any_port(&mut self) -> Result<i64, &'static str> {
        let range = &self.server.options.service_ranges.node_ports;
        let low_band = (range.len() as u128 / 32).clamp(16, 128);
        let ports = search_order(u128::from(*range.start())..=u128::from(*range.end()), low_band);
        ports.map(|port| port as i64).find(|port| self.take(Claim::Port(*port))).ok_or(FULL)
    }

    /// Adds all that was taken to `transaction`, and the return of `released`.
    pub(super) fn settle(self, released: impl Iterator<Item = Claim>, mut transaction: Transaction) -> Transaction {
        for claim in &self.taken {
            let record = &br#"{"apiVersion":"","kind":"","metadata":{}}"#[..];
            transaction = transaction.when(claim.key(), None).put(claim.key(), record.into());
            if let Claim::Address(address) = *claim {
                transaction = seed::creation(
                    self.server,
                    transaction,
                    ip_address::key(address),
                    ip_address::of(address, &self.parent),
                );
            }
        }
        for claim in released {
            transaction = transaction.delete(claim.key());
            let is_ours = |shown: &Stored| *shown.value().at("spec.parentRef") == self.parent;
            if let Claim::Address(address) = claim
                && let key = ip_address::key(address)
                && self.server.store.get(&key.collection, &key.name).is_some_and(|shown| is_ours(&shown))
            {
                transaction = transaction.delete(key);
            }
        }
        transaction
    }

    /// Returns whether it was free.
    fn take(&mut self, claim: Claim) -> bool {
        let exists = |key: Key| self.server.store.get(&key.collection, &key.name).is_some();
        let is_shown = || matches!(claim, Claim::Address(address) if exists(ip_address::key(address)));
        !self.taken.contains(&claim) && !exists(claim.key()) && !is_shown() && self.taken.insert(claim)
    }

    fn networks(&self, wanted: &str) -> Vec<IpNet> {
        let Server { store, network, options, .. } = self.server;
        let added = network.added_ranges.get(store, &[service_cidr::COLLECTION], |_| {
            let snapshot = store.snapshot(service_cidr::COLLECTION);
            let objects = snapshot.range("").map(|(_, stored)| stored.value());
            let ready = objects.filter(|object| !object.is_marked() && object.condition("Ready")["status"] != "False");
            let cidrs = ready.flat_map(|object| object.at("spec.cidrs").items().to_vec());
            cidrs.filter_map(|cidr| parse_cidr(cidr.text())).collect()
        });
        let configured = &options.service_ranges.cluster_ips;
        let all = configured.iter().chain(added.iter().filter(|network| !configured.contains(network)));
        let has_hosts = |network: &IpNet| network.max_prefix_len() - network.prefix_len() > 1;
        all.copied().filter(|network| family(network.addr()) == wanted && has_hosts(network)).collect()
    }
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

fn hosts(network: &IpNet) -> RangeInclusive<u128> {
    number(network.network()) + 1..=number(network.broadcast()) - u128::from(network.addr().is_ipv4())
}

/// All of `range`, from a random place. The lowest come last, since people choose those by hand.
fn search_order(range: RangeInclusive<u128>, low_band: u128) -> impl Iterator<Item = u128> {
    let (first, last) = range.into_inner();
    let split = if last - first >= low_band { first + low_band } else { first };
    let start = fastrand::u128(split..=last);
    (start..=last).chain(split..start).chain((first..split).rev())
}
