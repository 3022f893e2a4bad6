//! What a proven node is given. A request chooses the keys, and which of the certificates it wants, but no name.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use coracle_pki::{Authority, Holder, PublicKey};

use super::{
    Options, Published,
    identity::Proven,
    options::DEFAULT_LIFETIME_HOURS,
    published::certificates_in,
    rejection::Rejection::{self, Malformed, Unavailable},
};
use crate::{
    Error, NodeName,
    messages::{
        API_VERSION, BACKDATING, KUBE_PROXY, KUBELET, KUBELET_SERVER, NO_KUBE_PROXY, NODE_USER_PREFIX, NODES_GROUP,
        NodeConfig, Request, Response, Wrapped,
    },
};

pub(super) const MAX_LIFETIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
/// Each step is an hour at the default lifetime, as in kOps.
const SPREAD_STEPS: u32 = 720;
/// What kOps calls the cluster's authority.
const SIGNER: &str = "kubernetes-ca";
const NODE_CONFIG_VERSION: u32 = 1;

/// A reply that must not be sent before the node's key is on record.
pub(super) struct Issued {
    pub(super) response: Response,
    /// `None` if there is no certificate in it.
    pub(super) kubelet_key: Option<PublicKey>,
}

pub(super) struct Issuer {
    authority: Arc<Authority>,
    pin: String,
    lifetime: Duration,
    kube_proxy: bool,
    /// Without a node's name.
    config: NodeConfig,
}

impl Issuer {
    pub(super) fn new(authority: Arc<Authority>, published: &Published, options: &Options) -> Result<Self, Error> {
        if !(Duration::from_secs(1)..=MAX_LIFETIME).contains(&options.lifetime) {
            return Err(Error::invalid("the certificates' lifetime must be from 1 second to 100 years"));
        }
        let trusted = certificates_in(options.api_authority.as_ref().unwrap_or(&authority.credentials().certificate));
        if trusted.is_empty() {
            return Err(Error::invalid("the API server's authority is not a certificate in PEM"));
        }
        let config = NodeConfig {
            version: NODE_CONFIG_VERSION,
            node_name: String::new(),
            server: options.api_server.clone(),
            certificate_authority: trusted.concat(),
            extra: options.node_config.clone(),
        };
        let (lifetime, kube_proxy) = (options.lifetime, options.kube_proxy);
        Ok(Self { authority, pin: published.pin.clone(), lifetime, kube_proxy, config })
    }

    pub(super) fn issue(&self, identity: &Proven, body: &[u8], now: SystemTime) -> Result<Issued, Rejection> {
        let request = Request::decode(body).map_err(|cause| {
            Malformed(format!(
                "the body is not a request in JSON: see line {}, column {}",
                cause.line(),
                cause.column()
            ))
        })?;
        let mut keys = self.keys(&request)?;
        let node = identity.node();
        let user = format!("{NODE_USER_PREFIX}{node}");
        let others = identity.hosts().iter().filter(|host| *host != node.as_str()).cloned();
        let hosts: Vec<_> = [node.to_string()].into_iter().chain(others).collect();
        let validity = now - BACKDATING..now + spread(self.lifetime, node);

        let mut response = Response::default();
        for (name, holder) in [
            (KUBELET, Holder::Client(&user, Some(NODES_GROUP))),
            (KUBELET_SERVER, Holder::Server(node.as_str(), &hosts)),
            (KUBE_PROXY, Holder::Client("system:kube-proxy", None)),
        ] {
            let Some(key) = keys.get(name) else { continue };
            let certificate = self.authority.certify(key, holder, validity.clone());
            response.certs.insert(name.into(), certificate.map_err(|cause| Unavailable(cause.into()))?);
        }
        if request.include_node_config {
            let config = NodeConfig { node_name: node.to_string(), ..self.config.clone() };
            let document = serde_json::to_string(&config).map_err(|cause| Unavailable(cause.into()))?;
            response.node_config = Some(Wrapped { document });
        }
        Ok(Issued { response, kubelet_key: keys.remove(KUBELET) })
    }

    /// The keys to certify, if all that the request asks for can be given.
    fn keys<'a>(&self, request: &'a Request) -> Result<BTreeMap<&'a str, PublicKey>, Rejection> {
        if request.api_version != API_VERSION {
            return Err(Malformed(format!("the apiVersion must be {API_VERSION}")));
        }
        let mut keys = BTreeMap::new();
        for (name, pem) in request.certs.iter().flatten() {
            match name.as_str() {
                KUBE_PROXY if !self.kube_proxy => {
                    return Err(Malformed(NO_KUBE_PROXY.into()));
                }
                KUBELET | KUBELET_SERVER | KUBE_PROXY => {}
                _ => return Err(Malformed(format!("a certificate is {KUBELET}, {KUBELET_SERVER} or {KUBE_PROXY}"))),
            }
            let key = PublicKey::from_pem(pem.as_bytes());
            keys.insert(name.as_str(), key.map_err(|cause| Malformed(format!("cannot use {name}'s key: {cause}")))?);
        }
        if keys.is_empty() {
            return Ok(keys);
        }
        // The kubelet's key is what a node is known by, and so what can be revoked.
        if !keys.contains_key(KUBELET) {
            return Err(Malformed(format!("a request for certificates must include {KUBELET}")));
        }
        if request.keypair_ids.as_ref().is_some_and(|ids| !ids.is_empty() && ids.get(SIGNER) != Some(&self.pin)) {
            return Err(Malformed(format!("keypairIDs must be empty, or give {SIGNER} as {}", self.pin)));
        }
        Ok(keys)
    }
}

/// Lengthens a lifetime by the FNV-1 hash of the name, so that nodes which join together do not expire together.
fn spread(lifetime: Duration, node: &NodeName) -> Duration {
    let hash =
        node.as_str().bytes().fold(0x811c_9dc5_u32, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(byte));
    lifetime + lifetime * (hash % SPREAD_STEPS) / DEFAULT_LIFETIME_HOURS
}
