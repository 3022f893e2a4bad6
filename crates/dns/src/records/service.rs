//! The records of one Service, worked out from it and its EndpointSlices.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
};

use super::{
    Pointer,
    objects::{self, ServiceSpec, Slice},
};
use crate::wire::Name;

#[derive(PartialEq)]
pub(super) enum Service {
    Alias(Name),
    Addressed {
        /// The Service's own name, with its cluster IPs, or else the addresses of all its hosts.
        own: Arc<Host>,
        is_headless: bool,
        /// In order of name.
        hosts: Box<[Arc<Host>]>,
        ports: Box<[Port]>,
    },
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Host {
    pub(crate) name: Name,
    /// In order, and so IPv4 first.
    pub(crate) addresses: Box<[IpAddr]>,
}

/// One SRV record.
#[derive(PartialEq)]
pub(crate) struct Port {
    /// `_name._protocol` and the Service's name. A port with no name has none. Ports are in order of this.
    pub(super) name: Option<Name>,
    pub(crate) number: u16,
    pub(crate) host: Arc<Host>,
    /// How many places back the same host last was, and the same host with the same number, as for TCP and UDP.
    /// Zero is never. With these a reply leaves out repeats from any run of ports, and needs no set to do so.
    since_host: u32,
    since_record: u32,
}

impl Port {
    /// Whether one of the `earlier` ports just before it has its host.
    pub(crate) fn repeats_host(&self, earlier: usize) -> bool {
        (1..=earlier).contains(&(self.since_host as usize))
    }

    /// Whether one of the `earlier` ports just before it makes the same record.
    pub(crate) fn repeats_record(&self, earlier: usize) -> bool {
        (1..=earlier).contains(&(self.since_record as usize))
    }
}

impl Service {
    /// `None` if it has no record. What cannot be served is left out, and `complain` is told.
    pub(super) fn new(
        name: &Name,
        spec: &ServiceSpec,
        slices: &[Arc<Slice>],
        complain: &mut impl FnMut(String),
    ) -> Option<Self> {
        if spec.kind.as_deref() == Some("ExternalName") {
            let target = spec.external_name.as_deref().unwrap_or_default();
            let alias = Name::parse(target).filter(|_| target.parse::<IpAddr>().is_err());
            return or_complain(alias, complain, || format!("the external name {target:?} is not a DNS name"))
                .map(Self::Alias);
        }
        let given = spec.cluster_ips.as_deref().filter(|given| !given.is_empty()).unwrap_or(spec.cluster_ip.as_slice());
        let is_headless = given.first().is_some_and(|first| &**first == "None");
        let (hosts, members) = hosts(name, slices, complain);
        let addresses: BTreeSet<_> = match is_headless {
            true => hosts.iter().flat_map(|host| &host.addresses).copied().collect(),
            false => given.iter().filter_map(|text| address(text, complain)).collect(),
        };
        if addresses.is_empty() {
            return None;
        }
        let own = Arc::new(Host { name: name.clone(), addresses: addresses.into_iter().collect() });
        let mut ports = BTreeSet::new();
        let mut offer = |given: &objects::List<objects::Port>, hosts: &mut dyn Iterator<Item = &Arc<Host>>| {
            let named: Vec<_> = given.iter().flatten().filter_map(|given| port(name, given, complain)).collect();
            for host in hosts {
                ports.extend(named.iter().map(|(name, number)| (name.clone(), *number, host.clone())));
            }
        };
        if is_headless {
            for (slice, names) in slices.iter().zip(&members) {
                offer(&slice.ports, &mut names.iter().filter_map(|name| find(&hosts, name)));
            }
        } else {
            offer(&spec.ports, &mut [&own].into_iter());
        }
        Some(Self::Addressed { own, is_headless, hosts, ports: with_repeats(&ports) })
    }

    pub(super) fn pointers(&self) -> impl Iterator<Item = Pointer> {
        let (own, hosts) = match self {
            Self::Alias(_) => (None, &[][..]),
            Self::Addressed { own, is_headless, hosts, .. } => (Some(own).filter(|_| !is_headless), &**hosts),
        };
        let all = own.map(|host| (host, false)).into_iter().chain(hosts.iter().map(|host| (host, true)));
        all.flat_map(|(host, is_endpoint)| {
            host.addresses.iter().map(move |&address| Pointer { address, is_endpoint, target: Some(host.name.clone()) })
        })
    }
}

pub(super) fn find<'a>(hosts: &'a [Arc<Host>], name: &[u8]) -> Option<&'a Arc<Host>> {
    hosts.binary_search_by(|host| (*host.name).cmp(name)).ok().map(|at| &hosts[at])
}

fn with_repeats(ports: &BTreeSet<(Option<Name>, u16, Arc<Host>)>) -> Box<[Port]> {
    let mut last = BTreeMap::new();
    let ports = ports.iter().zip(0..).map(|((name, number, host), place)| {
        let mut since = |number| last.insert((Arc::as_ptr(host), number), place).map_or(0, |last| place - last);
        let (since_host, since_record) = (since(None), since(Some(*number)));
        Port { name: name.clone(), number: *number, host: host.clone(), since_host, since_record }
    });
    ports.collect()
}

/// The ready hosts, and the names of those in each slice.
fn hosts(
    service: &Name,
    slices: &[Arc<Slice>],
    complain: &mut impl FnMut(String),
) -> (Box<[Arc<Host>]>, Vec<Vec<Name>>) {
    let (mut hosts, mut members) = (BTreeMap::<_, BTreeSet<_>>::new(), Vec::new());
    for slice in slices {
        let mut names = Vec::new();
        let endpoints = slice.endpoints.iter().filter(|_| slice.address_type.as_deref() != Some("FQDN")).flatten();
        for endpoint in endpoints.filter(|endpoint| endpoint.is_ready()) {
            for text in endpoint.addresses.iter().flatten() {
                let Some(address) = address(text, complain) else { continue };
                let hostname = endpoint.hostname.as_deref().filter(|hostname| !hostname.is_empty());
                let label = hostname.map_or_else(|| dashed(address), String::from);
                let too_long = || format!("the name of the host {label:?} is too long");
                if let Some(name) = or_complain(service.below([&*label]), complain, too_long) {
                    hosts.entry(name.clone()).or_default().insert(address);
                    names.push(name);
                }
            }
        }
        members.push(names);
    }
    let hosts =
        hosts.into_iter().map(|(name, addresses)| Host { name, addresses: addresses.into_iter().collect() }.into());
    (hosts.collect(), members)
}

/// A label may not end in a dash.
fn dashed(address: IpAddr) -> String {
    let label = address.to_string().replace(['.', ':'], "-");
    if label.ends_with('-') { label + "0" } else { label }
}

fn address(text: &str, complain: &mut impl FnMut(String)) -> Option<IpAddr> {
    or_complain(text.parse().ok(), complain, || format!("{text:?} is not an IP address"))
}

/// A slice's port with no number stands for all ports, which SRV cannot say.
fn port(service: &Name, port: &objects::Port, complain: &mut impl FnMut(String)) -> Option<(Option<Name>, u16)> {
    let number = port.port?;
    let number = or_complain(number.try_into().ok(), complain, || format!("{number} is not a port"))?;
    let Some(name) = port.name.as_deref().filter(|name| !name.is_empty()) else { return Some((None, number)) };
    let labels = [name, port.protocol.as_deref().unwrap_or("TCP")].map(|label| format!("_{label}"));
    let too_long = || format!("the name of the port {name:?} is too long");
    Some((or_complain(service.below(labels.iter().map(String::as_str)), complain, too_long), number))
}

fn or_complain<T>(
    value: Option<T>,
    complain: &mut impl FnMut(String),
    complaint: impl FnOnce() -> String,
) -> Option<T> {
    if value.is_none() {
        complain(complaint());
    }
    value
}
