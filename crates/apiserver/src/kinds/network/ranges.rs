use std::ops::RangeInclusive;

use ipnet::IpNet;

/// The addresses and ports that Services are given: by default, 10.96.0.0/16 and 30000 to 32767.
///
/// ```
/// # use coracle_apiserver::ServiceRanges;
/// let dual_stack = ServiceRanges::default().with_cluster_ips("10.96.0.0/16,fd00:10:96::/112")?;
/// assert!(dual_stack.with_node_ports("32767-30000").is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ServiceRanges {
    /// One or two, of different families. The first is that of a Service that names none.
    pub(super) cluster_ips: Vec<IpNet>,
    pub(super) node_ports: RangeInclusive<u16>,
}

/// Why a range cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidRange(&'static str);

impl Default for ServiceRanges {
    fn default() -> Self {
        Self { cluster_ips: vec![IpNet::new_assert([10, 96, 0, 0].into(), 16)], node_ports: 30000..=32767 }
    }
}

impl ServiceRanges {
    /// Takes a value of `--service-cluster-ip-range`: a CIDR or, for dual stack, one of each family and a comma.
    pub fn with_cluster_ips(self, cidrs: &str) -> Result<Self, InvalidRange> {
        let parsed = cidrs.split(',').map(|cidr| cidr.trim().parse().map(|network: IpNet| network.trunc()));
        let Ok(cluster_ips) = parsed.collect::<Result<Vec<_>, _>>() else {
            return Err(InvalidRange("expected a CIDR such as 10.96.0.0/16, or two with a comma between"));
        };
        match cluster_ips[..] {
            [_] | [IpNet::V4(_), IpNet::V6(_)] | [IpNet::V6(_), IpNet::V4(_)] => {}
            _ => return Err(InvalidRange("expected at most one IPv4 range and one IPv6 range")),
        }
        if !cluster_ips.iter().all(|network| (3..=64).contains(&(network.max_prefix_len() - network.prefix_len()))) {
            return Err(InvalidRange("a range must have at least 8 addresses, and be no wider than an IPv6 /64"));
        }
        Ok(Self { cluster_ips, ..self })
    }

    /// Takes a value of `--service-node-port-range`: `FIRST-LAST`, `FIRST+MORE` or a single port.
    pub fn with_node_ports(self, range: &str) -> Result<Self, InvalidRange> {
        let port = |text: &str| text.trim().parse::<u16>().ok();
        let (first, last) = match (range.split_once('-'), range.split_once('+')) {
            (Some((first, last)), _) => (port(first), port(last)),
            (_, Some((first, more))) => (port(first), port(first).zip(port(more)).and_then(|(a, b)| a.checked_add(b))),
            _ => (port(range), port(range)),
        };
        match first.zip(last) {
            Some((first, last)) if 0 < first && first <= last => Ok(Self { node_ports: first..=last, ..self }),
            _ => Err(InvalidRange("expected ports from 1 to 65535, the lower first, such as 30000-32767")),
        }
    }
}
