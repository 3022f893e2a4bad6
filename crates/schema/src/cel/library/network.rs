//! IP addresses and CIDR ranges.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use super::{
    Cost::{Flat, Scan},
    Function, function, method,
};
use crate::cel::{Error, budget::Result, value::Val};

const TEST: &str = "ip -> bool";

pub(super) const FUNCTIONS: &[Function] = &[
    function("ip", "string -> ip", Scan, |call| address(call.text(0)?).map(Val::Ip)),
    function("isIP", "string -> bool", Scan, |call| Ok(address(call.text(0)?).is_ok().into())),
    function("ip.isCanonical", "string -> bool", Scan, |call| {
        Ok((address(call.text(0)?)?.to_string() == call.text(0)?).into())
    }),
    method("family", "ip -> int", Flat, |call| Ok(Val::Int(if call.ip(0)?.is_ipv4() { 4 } else { 6 }))),
    method("isUnspecified", TEST, Flat, |call| Ok(call.ip(0)?.is_unspecified().into())),
    method("isLoopback", TEST, Flat, |call| Ok(call.ip(0)?.is_loopback().into())),
    method("isLinkLocalUnicast", TEST, Flat, |call| Ok(is_link_local(call.ip(0)?).into())),
    method("isLinkLocalMulticast", TEST, Flat, |call| match call.ip(0)? {
        IpAddr::V4(ip) => Ok(matches!(ip.octets(), [224, 0, 0, _]).into()),
        IpAddr::V6(ip) => Ok((ip.segments()[0] & 0xff0f == 0xff02).into()),
    }),
    method("isGlobalUnicast", TEST, Flat, |call| {
        let ip = call.ip(0)?;
        let is_special = ip.is_unspecified() || ip.is_loopback() || ip.is_multicast() || is_link_local(ip);
        Ok((!is_special && ip != Ipv4Addr::BROADCAST).into())
    }),
    function("cidr", "string -> cidr", Scan, |call| Cidr::parse(call.text(0)?).map(Val::Cidr)),
    function("isCIDR", "string -> bool", Scan, |call| Ok(Cidr::parse(call.text(0)?).is_ok().into())),
    method("ip", "cidr -> ip", Flat, |call| Ok(Val::Ip(call.cidr(0)?.address))),
    method("prefixLength", "cidr -> int", Flat, |call| Ok(Val::Int(call.cidr(0)?.prefix.into()))),
    method("masked", "cidr -> cidr", Flat, |call| {
        let range = call.cidr(0)?;
        Ok(Val::Cidr(Cidr { address: masked(range.address, range.prefix), ..range }))
    }),
    method("containsIP", "cidr, ip|string -> bool", Scan, |call| {
        let other = call.ip(1).or_else(|_| address(call.text(1)?))?;
        Ok(call.cidr(0)?.contains(other).into())
    }),
    method("containsCIDR", "cidr, cidr|string -> bool", Scan, |call| {
        let (range, other) = (call.cidr(0)?, call.cidr(1).or_else(|_| Cidr::parse(call.text(1)?))?);
        Ok((range.prefix <= other.prefix && range.contains(other.address)).into())
    }),
];

#[derive(Clone, Copy, PartialEq)]
pub(in crate::cel) struct Cidr {
    address: IpAddr,
    prefix: u32,
}

impl Cidr {
    fn parse(text: &str) -> Result<Self> {
        let range = text.split_once('/').and_then(|(ip, digits)| {
            let (address, prefix) = (address(ip).ok()?, digits.parse::<u32>().ok()?);
            (prefix.to_string() == digits && prefix <= if address.is_ipv4() { 32 } else { 128 })
                .then_some(Self { address, prefix })
        });
        range.ok_or_else(|| {
            Error::new(format_args!("network address parse error during conversion from string: \"{text:.64}\""))
        })
    }

    fn contains(self, other: IpAddr) -> bool {
        masked(self.address, self.prefix) == masked(other, self.prefix)
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.prefix)
    }
}

fn address(text: &str) -> Result<IpAddr> {
    match text.parse() {
        Ok(IpAddr::V6(ip)) if ip.to_ipv4_mapped().is_some() => {
            Err(Error::new(format_args!("IPv4-mapped IPv6 address {text:?} is not allowed")))
        }
        Ok(ip) => Ok(ip),
        Err(_) => Err(Error::new(format_args!("IP Address \"{text:.64}\" parse error during conversion from string"))),
    }
}

fn masked(address: IpAddr, prefix: u32) -> IpAddr {
    match address {
        IpAddr::V4(ip) => Ipv4Addr::from(ip.to_bits() & !u32::MAX.unbounded_shr(prefix)).into(),
        IpAddr::V6(ip) => Ipv6Addr::from(ip.to_bits() & !u128::MAX.unbounded_shr(prefix)).into(),
    }
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}
