//! What is at a name.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{
    Pointer, Port, Records, Zone,
    service::{self, Service},
};
use crate::{
    PodNames,
    wire::{Name, labels, split_label, suffixes},
};

/// Eight groups of four digits, and what is between them.
const MAX_ADDRESS_BYTES: usize = 39;

pub(crate) enum Found<'a> {
    /// Nothing is at the name or below it.
    Nothing,
    /// Only names below it have records.
    Parent,
    Apex,
    Version,
    Alias(&'a Name),
    Host {
        addresses: &'a [IpAddr],
        ports: &'a [Port],
    },
    Pod(IpAddr),
    /// An address, whose names [`Records::names_of`] has.
    Reverse(IpAddr),
}

impl Records {
    /// The zone that a name is in, and what is at it. `None` if it is neither the cluster's nor a reverse name.
    pub(crate) fn look_up<'a>(&'a self, zone: &'a Zone, name: &[u8]) -> Option<(&'a Name, Found<'a>)> {
        if let Some(prefix) = zone.apex.prefix_of(name) {
            return Some((&zone.apex, self.in_cluster(zone, name, prefix)));
        }
        [(&zone.reverse_v4, false), (&zone.reverse_v6, true)].into_iter().find_map(|(apex, is_v6)| {
            if name == &**apex {
                return Some((apex, Found::Apex));
            }
            let found = addresses_below(apex.prefix_of(name)?, is_v6).map(|range| self.reverse(range));
            Some((apex, found.unwrap_or(Found::Nothing)))
        })
    }

    pub(crate) fn names_of(&self, address: IpAddr) -> impl Iterator<Item = &Name> {
        let is_endpoint = self.pointers_from(address).next().is_some_and(|first| first.is_endpoint);
        let own = self
            .pointers_from(address)
            .take_while(move |pointer| (pointer.address, pointer.is_endpoint) == (address, is_endpoint));
        own.filter_map(|pointer| pointer.target.as_ref())
    }

    pub(crate) fn server_addresses<'a>(&'a self, zone: &'a Zone) -> &'a [IpAddr] {
        match self.services.get(&zone.own_service).map(|service| &**service) {
            Some(Service::Addressed { own, .. }) => &own.addresses,
            _ => &zone.own_addresses,
        }
    }

    fn in_cluster<'a>(&'a self, zone: &'a Zone, name: &[u8], prefix: &[u8]) -> Found<'a> {
        // From the apex down. No name has more labels than a port's.
        let (mut path, depth) = ([&b""[..]; 5], labels(prefix).count());
        let Some(path) = path.get_mut(..depth) else { return Found::Nothing };
        path.iter_mut().rev().zip(labels(prefix)).for_each(|(place, label)| *place = label);
        let parent_if = |exists| if exists { Found::Parent } else { Found::Nothing };
        match *path {
            [] => Found::Apex,
            [b"dns-version"] => Found::Version,
            [b"svc" | b"dns"] => Found::Parent,
            [b"dns", b"ns"] => Found::Host { addresses: self.server_addresses(zone), ports: &[] },
            [b"svc", namespace] => parent_if(self.namespaces.contains_key(namespace)),
            [b"svc", _, _, ..] => self.in_service(name, depth - 3).unwrap_or(Found::Nothing),
            [b"pod"] => parent_if(zone.pods != PodNames::Disabled),
            [b"pod", namespace] => parent_if(self.has_pod_names(zone, namespace)),
            [b"pod", namespace, label] => {
                let is_held =
                    |address: &IpAddr| self.pods.get(namespace).is_some_and(|held| held.contains_key(address));
                let address = undashed(label).filter(|_| self.has_pod_names(zone, namespace));
                address
                    .filter(|address| zone.pods == PodNames::Insecure || is_held(address))
                    .map_or(Found::Nothing, Found::Pod)
            }
            _ => Found::Nothing,
        }
    }

    /// `depth` is the number of labels before the Service's.
    fn in_service(&self, name: &[u8], depth: usize) -> Option<Found<'_>> {
        let (own, hosts, ports) = match &**self.services.get(suffixes(name).nth(depth)?)? {
            Service::Alias(target) => return (depth == 0).then_some(Found::Alias(target)),
            Service::Addressed { own, hosts, ports, .. } => (own, hosts, ports),
        };
        match depth {
            0 => Some(Found::Host { addresses: &own.addresses, ports }),
            1 if name.get(1) == Some(&b'_') => {
                let mut protocols = ports.iter().filter_map(|port| Some(split_label(port.name.as_ref()?)?.1));
                protocols.any(|protocol| protocol == name).then_some(Found::Parent)
            }
            1 => Some(Found::Host { addresses: &service::find(hosts, name)?.addresses, ports: &[] }),
            _ => {
                let from = &ports[ports.partition_point(|port| port.name.as_deref() < Some(name))..];
                let ports = &from[..from.partition_point(|port| port.name.as_deref() == Some(name))];
                (!ports.is_empty()).then_some(Found::Host { addresses: &[], ports })
            }
        }
    }

    fn has_pod_names(&self, zone: &Zone, namespace: &[u8]) -> bool {
        match zone.pods {
            PodNames::Disabled => false,
            PodNames::Insecure => self.namespaces.contains_key(namespace),
            PodNames::Verified => self.pods.contains_key(namespace),
        }
    }

    fn reverse(&self, [first, last]: [IpAddr; 2]) -> Found<'_> {
        match self.pointers_from(first).next().filter(|pointer| pointer.address <= last) {
            None => Found::Nothing,
            Some(_) if first == last => Found::Reverse(first),
            Some(_) => Found::Parent,
        }
    }

    fn pointers_from(&self, address: IpAddr) -> impl Iterator<Item = &Pointer> {
        self.pointers.range(Pointer { address, is_endpoint: false, target: None }..)
    }
}

/// The first and the last address whose reverse names end in these labels.
fn addresses_below(prefix: &[u8], is_v6: bool) -> Option<[IpAddr; 2]> {
    let (width, step, radix) = if is_v6 { (128_usize, 4, 16) } else { (32, 8, 10) };
    let free = width.checked_sub(labels(prefix).count() * step)?;
    let mut first = 0;
    for (place, label) in labels(prefix).enumerate() {
        let is_canonical = label.len() == 1 || !is_v6 && matches!(label[0], b'1'..=b'9');
        let value = u8::from_str_radix(str::from_utf8(label).ok().filter(|_| is_canonical)?, radix).ok()?;
        first |= u128::from(value) << (free + place * step);
    }
    let last = first | u128::MAX.unbounded_shr(128 - free as u32);
    Some([first, last].map(|bits| if is_v6 { Ipv6Addr::from(bits).into() } else { Ipv4Addr::from(bits as u32).into() }))
}

fn undashed(label: &[u8]) -> Option<IpAddr> {
    let mut room = [0; MAX_ADDRESS_BYTES];
    let text = room.get_mut(..label.len()).filter(|_| !label.iter().any(|byte| b".:".contains(byte)))?;
    [b'.', b':'].into_iter().find_map(|separator| {
        text.iter_mut().zip(label).for_each(|(place, &byte)| *place = if byte == b'-' { separator } else { byte });
        str::from_utf8(text).ok()?.parse().ok()
    })
}
