//! A node's keys and certificates, and the files that they become.

use std::{collections::BTreeMap, ops::Range, time::SystemTime};

use coracle_pki::{Certificate, PrivateKey};
use coracle_transport::{ClientTls, Trust};
use serde::{Deserialize, Serialize};

use super::{
    Address, Error,
    files::{PRIVATE, PUBLIC},
};
use crate::{
    NodeName,
    messages::{
        API_VERSION, BACKDATING, KUBE_PROXY, KUBELET, KUBELET_SERVER, NODE_USER_PREFIX, NodeConfig, Request, Response,
    },
};

pub(super) const STATE: &str = "state.json";
const VERSION: u32 = 1;
/// Every file that an identity can have, besides its state.
pub(super) const FILES: [&str; 10] = [
    "ca.crt",
    "kubelet.crt",
    "kubelet.key",
    "kubelet-server.crt",
    "kubelet-server.key",
    "kube-proxy.crt",
    "kube-proxy.key",
    "kube-proxy.kubeconfig",
    "node-config",
    "kubeconfig",
];

/// A private key in PEM for each certificate, by its name.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Keys(BTreeMap<String, String>);

impl Keys {
    /// Exactly the keys that a node needs: those that are here, and new ones for the rest.
    pub(super) fn completed(mut self, kube_proxy: bool) -> Result<Self, Error> {
        let names = [KUBELET, KUBELET_SERVER].into_iter().chain(kube_proxy.then_some(KUBE_PROXY));
        let mut key = |name| self.0.remove(name).map_or_else(|| PrivateKey::generate().map(|key| key.to_pem()), Ok);
        let keys = names.map(|name| Ok((name.into(), key(name).map_err(Error::other)?)));
        keys.collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn request(&self) -> Result<Request, Error> {
        let public = |(name, key): (&String, &String)| {
            Ok((name.clone(), PrivateKey::from_pem(key.as_bytes()).map_err(Error::other)?.public().to_pem()))
        };
        let certs = Some(self.0.iter().map(public).collect::<Result<_, Error>>()?);
        Ok(Request { api_version: API_VERSION.into(), certs, keypair_ids: None, include_node_config: true })
    }
}

/// Whom a node asks, and whom it believes.
#[derive(Clone)]
pub(super) struct Cluster {
    /// Never empty.
    pub(super) servers: Vec<Address>,
    /// The pinned authorities, in PEM.
    pub(super) authority: String,
}

#[derive(Deserialize, Serialize)]
struct State {
    version: u32,
    servers: Vec<String>,
    authority: String,
    certificates: Vec<String>,
    config: NodeConfig,
}

/// Certificates that are known to belong to their keys.
pub(super) struct Identity {
    pub(super) node: NodeName,
    pub(super) cluster: Cluster,
    /// From when the certificates were issued until the first of them expires.
    pub(super) lifetime: Range<SystemTime>,
    /// Presents the kubelet's certificate.
    pub(super) tls: ClientTls,
    config: NodeConfig,
    keys: Keys,
    certificates: BTreeMap<String, String>,
}

impl Identity {
    pub(super) fn from_reply(cluster: Cluster, keys: Keys, reply: Response) -> Result<Self, String> {
        let config = reply.node_config.ok_or("it has no configuration for the node")?;
        let config: NodeConfig = serde_json::from_str(&config.document).map_err(|cause| cause.to_string())?;
        if config.version != VERSION {
            return Err(format!("its configuration is of version {}, which needs another release", config.version));
        }
        Self::checked(cluster, config, keys, reply.certs)
    }

    pub(super) fn from_files(read: impl Fn(&str) -> Result<String, String>) -> Result<Self, String> {
        let malformed = |cause: serde_json::Error| format!("{STATE} is malformed: {cause}");
        let state: serde_json::Value = serde_json::from_str(&read(STATE)?).map_err(malformed)?;
        if state["version"] != VERSION {
            return Err(format!("{STATE} is of version {}, and this release reads {VERSION}", state["version"]));
        }
        let State { servers, authority, certificates, config, .. } = State::deserialize(state).map_err(malformed)?;
        let servers = servers.iter().map(|server| server.parse().ok()).collect::<Option<Vec<_>>>();
        let servers = servers.filter(|all| !all.is_empty()).ok_or(format!("{STATE} has no usable list of servers"))?;
        let each = |suffix: &str| {
            let files = certificates.iter().map(|name| Ok((name.clone(), read(&format!("{name}.{suffix}"))?)));
            files.collect::<Result<_, String>>()
        };
        Self::checked(Cluster { servers, authority }, config, Keys(each("key")?), each("crt")?)
    }

    fn checked(
        cluster: Cluster,
        config: NodeConfig,
        keys: Keys,
        mut certificates: BTreeMap<String, String>,
    ) -> Result<Self, String> {
        certificates.retain(|name, _| keys.0.contains_key(name));
        let pair = |name: &str| {
            let (certificate, key) =
                certificates.get(name).zip(keys.0.get(name)).ok_or(format!("{name} is missing"))?;
            let unusable = |cause: &dyn std::error::Error| format!("{name}: {cause}");
            let parsed = Certificate::from_pem(certificate.as_bytes()).map_err(|cause| unusable(&cause))?;
            let pair = coracle_transport::Identity::from_pem(certificate.as_bytes(), key.as_bytes());
            Ok::<_, String>((parsed, pair.map_err(|cause| unusable(&cause))?))
        };
        let (kubelet, presented) = pair(KUBELET)?;
        let node = kubelet.subject.user.strip_prefix(NODE_USER_PREFIX).and_then(|name| name.parse().ok());
        let node = node.ok_or("the kubelet's certificate names no node")?;
        let mut end = kubelet.validity.end;
        for name in keys.0.keys() {
            end = end.min(pair(name)?.0.validity.end);
        }
        let lifetime = (kubelet.validity.start + BACKDATING).min(end)..end;
        let tls = ClientTls::new(Trust::Authorities(cluster.authority.as_bytes()), Some(presented));
        Ok(Self { node, lifetime, tls: tls.map_err(|cause| cause.to_string())?, cluster, config, keys, certificates })
    }

    pub(super) fn has_kube_proxy(&self) -> bool {
        self.keys.0.contains_key(KUBE_PROXY)
    }

    pub(super) fn has_key_of(&self, keys: &Keys) -> bool {
        self.keys.0.get(KUBELET) == keys.0.get(KUBELET)
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.has_key_of(&other.keys)
    }

    /// The name, content and mode of each.
    pub(super) fn files(&self) -> Result<Vec<(String, String, u32)>, Error> {
        let state = State {
            version: VERSION,
            servers: self.cluster.servers.iter().map(Address::to_string).collect(),
            authority: self.cluster.authority.clone(),
            certificates: self.keys.0.keys().cloned().collect(),
            config: self.config.clone(),
        };
        let mut files = vec![
            (STATE.into(), serde_json::to_string_pretty(&state).map_err(Error::other)? + "\n", PRIVATE),
            ("ca.crt".into(), self.config.certificate_authority.clone(), PUBLIC),
            ("kubeconfig".into(), self.kubeconfig(KUBELET), PRIVATE),
        ];
        files.extend(self.certificates.iter().map(|(name, pem)| (format!("{name}.crt"), pem.clone(), PUBLIC)));
        files.extend(self.keys.0.iter().map(|(name, pem)| (format!("{name}.key"), pem.clone(), PRIVATE)));
        files.extend(self.config.extra.clone().map(|extra| ("node-config".into(), extra, PRIVATE)));
        if self.has_kube_proxy() {
            files.push(("kube-proxy.kubeconfig".into(), self.kubeconfig(KUBE_PROXY), PRIVATE));
        }
        Ok(files)
    }

    /// It names the files, since client-go reads those again after a renewal and embedded data never.
    fn kubeconfig(&self, user: &str) -> String {
        // A JSON string is a YAML one.
        let server = serde_json::Value::from(self.config.server.as_str());
        let authority = match self.config.certificate_authority.is_empty() {
            true => "",
            false => "\n    certificate-authority: ca.crt",
        };
        format!(
            "\
apiVersion: v1
kind: Config
clusters:
- name: cluster
  cluster:
    server: {server}{authority}
users:
- name: {user}
  user:
    client-certificate: {user}.crt
    client-key: {user}.key
contexts:
- name: {user}
  context:
    cluster: cluster
    user: {user}
current-context: {user}
"
        )
    }
}
