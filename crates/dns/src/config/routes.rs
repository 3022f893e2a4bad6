//! From kube-dns's keys to the servers of each domain.

use std::{collections::BTreeMap, net::SocketAddr};

use serde::de::DeserializeOwned;

use super::{
    Keys,
    upstreams::{PORT, address},
};
use crate::{Shared, net, wire::Name};

pub(super) const STUB_DOMAINS: &str = "stubDomains";
pub(super) const UPSTREAMS: &str = "upstreamNameservers";
pub(super) const FEDERATIONS: &str = "federations";
/// As in kube-dns, and in a `resolv.conf`.
const MAX_UPSTREAMS: usize = 3;

pub(super) type Routes = BTreeMap<Name, Vec<SocketAddr>>;

/// Any fault refuses the whole, and is described.
pub(super) async fn read(shared: &Shared, keys: &Keys) -> Result<Routes, String> {
    let (stubs, upstreams): (BTreeMap<String, Vec<String>>, Vec<String>) =
        (json(keys, STUB_DOMAINS)?, json(keys, UPSTREAMS)?);
    if upstreams.len() > MAX_UPSTREAMS {
        return Err(format!("{UPSTREAMS} has {} servers, and may have {MAX_UPSTREAMS}", upstreams.len()));
    }
    let parse = |text: &String| {
        address(text).ok_or_else(|| format!("{UPSTREAMS}: {text:?} is not an IP address, with or without a port"))
    };
    let upstreams: Vec<_> = upstreams.iter().map(parse).collect::<Result<_, _>>()?;
    let mut routes =
        Routes::from([(Name::root(), if upstreams.is_empty() { shared.options.upstreams.clone() } else { upstreams })]);
    for (domain, servers) in stubs {
        let refusal = |why: &str| format!("{STUB_DOMAINS}: {domain:?} {why}");
        let name = Name::parse_host(&domain).ok_or_else(|| refusal("is not a domain name"))?;
        if shared.zone.apex.prefix_of(&name).is_some() {
            return Err(refusal("is in the cluster's domain, which is never forwarded"));
        }
        let mut addresses = Vec::new();
        for server in servers {
            let found = addresses_of(shared, &server).await;
            addresses.extend(found.map_err(|why| refusal(&format!("has the server {server:?}, which {why}")))?);
        }
        if addresses.is_empty() {
            return Err(refusal("has no server"));
        }
        if routes.insert(name, addresses).is_some() {
            return Err(refusal("is there twice"));
        }
    }
    check_loops(shared, &routes).map(|()| routes)
}

pub(super) fn check_loops(shared: &Shared, routes: &Routes) -> Result<(), String> {
    let own = shared.options.listen;
    let is_own = |server: &&SocketAddr| {
        let is_covered = own.ip().is_unspecified() && server.ip().is_loopback() && (own.is_ipv6() || server.is_ipv4());
        // What is sent to the unspecified address arrives on loopback.
        let is_local = server.ip().is_unspecified() && (own.ip().is_unspecified() || own.ip().is_loopback());
        server.port() == own.port() && (server.ip() == own.ip() || is_covered || is_local)
    };
    let looping = routes.values().flatten().find(is_own);
    looping.map_or(Ok(()), |server| {
        Err(format!("the upstream {server} is this server, which would be a loop; name another"))
    })
}

fn json<T: DeserializeOwned + Default>(keys: &Keys, key: &str) -> Result<T, String> {
    let Some(text) = keys.get(key).filter(|text| !text.trim().is_empty()) else { return Ok(T::default()) };
    let value: Option<T> =
        serde_json::from_str(text).map_err(|cause| format!("{key} is not the JSON that it should be: {cause}"))?;
    Ok(value.unwrap_or_default())
}

async fn addresses_of(shared: &Shared, server: &str) -> Result<Vec<SocketAddr>, &'static str> {
    if let Some(address) = address(server) {
        return Ok(vec![address]);
    }
    let name =
        Name::parse_host(server).ok_or("is neither an IP address, with or without a port, nor a name without one")?;
    let found = net::look_up(shared, &name).await;
    if found.is_empty() {
        Err("has no address")
    } else {
        Ok(found.into_iter().map(|address| (address, PORT).into()).collect())
    }
}
