//! IP addresses, CIDRs and ports. Older fields accept spellings that newer ones refuse, and warn of them.

use std::net::{IpAddr, Ipv4Addr};

use coracle_schema::names;
use ipnet::IpNet;

use super::Field;
use crate::object::Json;

const NOT_AN_IP: &str = "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)";
const NOT_A_CIDR: &str = "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)";
const DOOMED: &str = "will be considered invalid in a future Kubernetes release";

fn decimal(text: &str) -> Option<u8> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn parse_ipv4(text: &str) -> Option<Ipv4Addr> {
    let octets: Vec<_> = text.splitn(4, '.').map(decimal).collect::<Option<_>>()?;
    <[u8; 4]>::try_from(octets).ok().map(Ipv4Addr::from)
}

/// Accepts leading zeros, and reads an IPv4-mapped address as IPv4.
pub(crate) fn parse_ip(text: &str) -> Option<IpAddr> {
    let address: IpAddr = match text.rsplit_once(':') {
        None => parse_ipv4(text)?.into(),
        Some((head, tail)) if tail.contains('.') => format!("{head}:{}", parse_ipv4(tail)?).parse().ok()?,
        Some(_) => text.parse().ok()?,
    };
    Some(address.to_canonical())
}

/// As lenient as [`parse_ip`]. Bits beyond the prefix are kept.
pub(crate) fn parse_cidr(text: &str) -> Option<IpNet> {
    let (written, length) = text.split_once('/')?;
    let (address, length) = (parse_ip(written)?, decimal(length)?);
    match address {
        IpAddr::V4(mapped) if written.contains(':') && length < 96 => {
            IpNet::new(mapped.to_ipv6_mapped().into(), length)
        }
        IpAddr::V4(_) if written.contains(':') => IpNet::new(address, length - 96),
        _ => IpNet::new(address, length),
    }
    .ok()
}

/// The complaints about an address that must be spelt in the one right way.
pub(crate) fn canonical_ip(text: &str) -> Vec<String> {
    vec![match (parse_ip(text), text.parse::<IpAddr>()) {
        (None, _) => NOT_AN_IP.into(),
        (_, Err(_)) => "must not have leading 0s".into(),
        (Some(address), Ok(strict)) if address != strict => "must not be an IPv4-mapped IPv6 address".into(),
        (Some(address), _) if address.to_string() != text => format!("must be in canonical form (\"{address}\")"),
        _ => return Vec::new(),
    }]
}

pub(crate) fn port_name(text: &str) -> Vec<String> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let faults = [
        (text.len() > 15, "must be no more than 15 characters"),
        (
            text.is_empty() || !text.chars().all(is_allowed),
            "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
        ),
        (!text.contains(|c: char| c.is_ascii_lowercase()), "must contain at least one letter (a-z)"),
        (text.contains("--"), "must not contain consecutive hyphens"),
        (text.starts_with('-') || text.ends_with('-'), "must not begin or end with a hyphen"),
    ];
    faults.into_iter().filter(|(applies, _)| *applies).map(|(_, complaint)| complaint.into()).collect()
}

impl Field<'_> {
    pub(crate) fn ip(&self) -> Option<IpAddr> {
        let address = parse_ip(self.as_str()?);
        if address.is_none() {
            self.invalid(NOT_AN_IP);
        }
        address
    }

    /// An address to which traffic could be sent from elsewhere.
    pub(crate) fn endpoint_ip(&self) {
        let Some(address) = self.ip() else { return };
        let (link_local, link_multicast) = match address {
            IpAddr::V4(address) => (address.is_link_local(), address.octets()[..3] == [224, 0, 0]),
            IpAddr::V6(address) => (address.is_unicast_link_local(), address.segments()[0] & 0xff0f == 0xff02),
        };
        if address.is_unspecified() {
            self.invalid(format_args!("may not be unspecified ({})", self.text()));
        } else if address.is_loopback() {
            self.invalid("may not be in the loopback range (127.0.0.0/8, ::1/128)");
        } else if link_local {
            self.invalid("may not be in the link-local range (169.254.0.0/16, fe80::/10)");
        } else if link_multicast {
            self.invalid("may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)");
        }
    }

    pub(crate) fn cidr(&self) -> Option<IpNet> {
        let network = parse_cidr(self.as_str()?);
        if network.is_none() {
            self.invalid(NOT_A_CIDR);
        }
        network
    }

    pub(crate) fn canonical_cidr(&self) {
        match self.cidr() {
            Some(network) if network != network.trunc() => {
                self.invalid("must not have bits set beyond the prefix length")
            }
            Some(network) if network.to_string() != self.text() => {
                self.invalid(format_args!("must be in canonical form (\"{network}\")"));
            }
            _ => {}
        }
    }

    pub(crate) fn not_an_ip(&self) {
        if parse_ip(self.text()).is_some() {
            self.invalid("must be a DNS name, not an IP address");
        }
    }

    /// A port's number or its name.
    pub(crate) fn port(&self) {
        self.between(1, 65535);
        self.format(port_name);
    }

    /// The fields that every kind of port has.
    pub(crate) fn port_protocols(&self) {
        self.get("protocol").one_of(&["SCTP", "TCP", "UDP"]);
        self.get("appProtocol").format(names::qualified_name);
    }

    pub(crate) fn ip_warning(&self) -> Option<String> {
        let (text, address) = (self.text(), parse_ip(self.text())?);
        if text.parse() != Ok(address) {
            return Some(format!("{self}: non-standard IP address {text:?} {DOOMED}: use \"{address}\""));
        }
        (address.to_string() != text)
            .then(|| format!("{self}: IPv6 address {text:?} should be in RFC 5952 canonical format (\"{address}\")"))
    }

    pub(crate) fn warn_of_cidr(&self, warnings: &mut Vec<String>) {
        let (text, Some(given)) = (self.text(), parse_cidr(self.text())) else { return };
        let (network, single) = (given.trunc(), IpNet::from(given.addr()));
        if network != given {
            let choice = format_args!("should be \"{network}\" or \"{single}\"?");
            warnings.push(format!("{self}: CIDR value {text:?} is ambiguous in this context ({choice})"));
        }
        let (address, length) = text.split_once('/').unwrap_or_default();
        if address.parse() != Ok(given.addr()) || length != given.prefix_len().to_string() {
            warnings.push(format!("{self}: non-standard CIDR value {text:?} {DOOMED}: use \"{network}\""));
        } else if network == given && network.to_string() != text {
            let advice = format_args!("should be in RFC 5952 canonical format (\"{network}\")");
            warnings.push(format!("{self}: IPv6 CIDR value {text:?} {advice}"));
        }
    }
}
