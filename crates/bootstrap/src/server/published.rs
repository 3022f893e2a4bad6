//! What a server tells administrators about itself, so that a kubeconfig is all they need to invite a node.

use std::{
    collections::BTreeMap,
    fmt,
    net::{IpAddr, Ipv6Addr, SocketAddr},
};

use coracle_client::{Api, Client, ResourceType};
use coracle_pki::PublicKey;
use serde::Deserialize;
use serde_json::json;

use crate::{Error, proofs::is_host};

const NAME: &str = "coracle-bootstrap";
const VERSION: &str = "1";

/// The ConfigMap `kube-system/coracle-bootstrap`, which each server writes as it starts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Published {
    /// Where nodes reach the servers, each as `HOST:PORT`.
    pub addresses: Vec<String>,
    /// The certificate of the authority, in PEM.
    pub authority: String,
    /// `sha256:` and the digest of the authority's key.
    pub pin: String,
    /// Whether nodes may ask for kube-proxy's certificate.
    pub kube_proxy: bool,
}

#[derive(Deserialize)]
struct ConfigMap {
    #[serde(default)]
    data: BTreeMap<String, String>,
}

fn config_maps(client: &Client) -> Api<ConfigMap> {
    client.dynamic(&ResourceType::namespaced("v1", "ConfigMap", "configmaps")).within("kube-system").reading()
}

impl Published {
    pub(super) fn new(addresses: &[Address], authority: &str, kube_proxy: bool) -> Result<Self, Error> {
        let authority = certificates_in(authority).into_iter().next().unwrap_or_default();
        let key = PublicKey::from_pem(authority.as_bytes());
        let pin = key.map_err(|cause| Error::Invalid(format!("cannot use the authority: {cause}")))?.pin();
        Ok(Self { addresses: addresses.iter().map(Address::to_string).collect(), authority, pin, kube_proxy })
    }

    /// Reads it, or returns `None` if no server has run in this cluster. The addresses are checked to be no more than
    /// hosts and ports, and the pin is worked out from the certificate.
    pub async fn read(client: &Client) -> Result<Option<Self>, Error> {
        let stored = config_maps(client).get(NAME).optional().await;
        let Some(ConfigMap { data }) = stored.map_err(Error::api("read the bootstrap server's address"))? else {
            return Ok(None);
        };
        let text = |key| data.get(key).map_or("", String::as_str);
        let unusable = |cause: &dyn fmt::Display| {
            Error::Invalid(format!(
                "cannot use the ConfigMap kube-system/{NAME}, which a server rewrites as it starts: {cause}"
            ))
        };
        if text("version") != VERSION {
            return Err(unusable(&"it is in a format that this program does not know"));
        }
        let addresses: Result<Vec<_>, _> = text("addresses").split(',').map(|text| Address::parse(text, 0)).collect();
        let published =
            addresses.and_then(|addresses| Self::new(&addresses, text("ca.crt"), text("kube-proxy") == "true"));
        published.map(Some).map_err(|cause| unusable(&cause))
    }

    pub(super) async fn write(&self, client: &Client) -> Result<(), Error> {
        let data = json!({
            "version": VERSION,
            "addresses": self.addresses.join(","),
            "ca.crt": self.authority,
            "kube-proxy": self.kube_proxy.to_string(),
        });
        let written = config_maps(client).apply(NAME, &json!({"metadata": {"name": NAME}, "data": data})).force();
        written.await.map(drop).map_err(Error::api("publish the bootstrap server's address"))
    }
}

/// Each certificate in a PEM text. The rest is left behind, since one file may hold a private key too.
pub(super) fn certificates_in(pem: &str) -> Vec<String> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let contents = pem.split(BEGIN).skip(1).filter_map(|rest| Some(rest.split_once(END)?.0));
    let contents = contents.filter(|content| !content.contains('-'));
    contents.map(|content| format!("{BEGIN}{}{END}\n", content.replace('\r', ""))).collect()
}

/// Somewhere that a node can dial.
pub(super) struct Address {
    pub(super) host: String,
    port: u16,
}

impl Address {
    pub(super) fn parse(text: &str, default_port: u16) -> Result<Self, Error> {
        let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
        let (host, port) = match (text.parse::<SocketAddr>(), bare.parse::<IpAddr>(), text.split_once(':')) {
            (Ok(socket), ..) => (socket.ip().to_string(), socket.port()),
            (_, Ok(ip), _) => (ip.to_string(), default_port),
            (.., Some((name, port))) => (name.to_ascii_lowercase(), port.parse().unwrap_or(0)),
            (.., None) => (text.to_ascii_lowercase(), default_port),
        };
        if host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified()) {
            return Err(Error::Invalid(format!("nodes cannot dial {host}: give an address to advertise to them")));
        }
        match is_host(&host) && port != 0 {
            true => Ok(Self { host, port }),
            false => Err(Error::Invalid(format!("{text:?} is not an address such as 192.0.2.1:3988 or HOST:PORT"))),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.parse::<Ipv6Addr>() {
            Ok(ip) => write!(f, "[{ip}]:{}", self.port),
            Err(_) => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_and_a_port_and_nothing_else() {
        let parse = |text| Address::parse(text, 7).ok().map(|address| address.to_string());
        for (text, parsed) in [("A.test", "a.test:7"), ("a:1", "a:1"), ("::1", "[::1]:7"), ("[::1]:2", "[::1]:2")] {
            assert_eq!(parse(text).as_deref(), Some(parsed));
        }
        for text in ["", "a:0", "a:b", "a:1:2", "0.0.0.0:1", "[::]", "a;b:1", "a\n:1", "https://a:1", "*.a"] {
            assert_eq!(parse(text), None, "{text:?}");
        }
    }
}
