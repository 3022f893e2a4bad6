//! The names that a cluster's domain has whatever is in the cluster.

use std::net::IpAddr;

use crate::{PodNames, wire::Name};

pub(crate) struct Zone {
    pub(crate) apex: Name,
    pub(crate) ttl: u32,
    pub(crate) server: Name,
    pub(crate) mailbox: Name,
    pub(super) services: Name,
    /// Its cluster IPs are the name server's addresses, as with CoreDNS.
    pub(super) own_service: Name,
    /// Those, where there is no such Service.
    pub(super) own_addresses: Vec<IpAddr>,
    pub(super) pods: PodNames,
    pub(super) reverse_v4: Name,
    pub(super) reverse_v6: Name,
}

impl Zone {
    /// `None` if the domain is not a name, or leaves no room below it.
    pub(crate) fn new(domain: &str, ttl: u32, pods: PodNames, own_addresses: Vec<IpAddr>) -> Option<Self> {
        let apex = Name::parse_host(domain)?;
        Some(Self {
            server: apex.below(["ns", "dns"])?,
            mailbox: apex.below(["hostmaster"])?,
            services: apex.below(["svc"])?,
            own_service: apex.below(["kube-dns", "kube-system", "svc"])?,
            reverse_v4: Name::parse("in-addr.arpa")?,
            reverse_v6: Name::parse("ip6.arpa")?,
            apex,
            ttl,
            own_addresses,
            pods,
        })
    }
}
