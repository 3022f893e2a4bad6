//! The JSON of a join and of a renewal, as kOps has it.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

pub(crate) const API_VERSION: &str = "bootstrap.kops.k8s.io/v1alpha1";
/// Takes a [`Request`] with an `Authorization` header.
pub(crate) const JOIN_PATH: &str = "/bootstrap";
/// Takes a [`Request`] from a connection that has the node's certificate.
pub(crate) const RENEW_PATH: &str = "/renew";
/// Gives anyone the authority's certificate in PEM, which a node checks against its pin.
pub(crate) const AUTHORITY_PATH: &str = "/ca.crt";

pub(crate) const KUBELET: &str = "kubelet";
pub(crate) const KUBELET_SERVER: &str = "kubelet-server";
pub(crate) const KUBE_PROXY: &str = "kube-proxy";
/// The text of the 400 from a server that has it turned off.
pub(crate) const NO_KUBE_PROXY: &str = "this server does not issue kube-proxy's certificate";

/// What comes before a node's name in its user name.
pub(crate) const NODE_USER_PREFIX: &str = "system:node:";
pub(crate) const NODES_GROUP: &str = "system:nodes";

/// A certificate is good from this long before it is issued, for machines whose clocks are behind.
pub(crate) const BACKDATING: Duration = Duration::from_secs(48 * 3600);

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Request {
    pub(crate) api_version: String,
    /// A public key in PEM for each certificate, by its name.
    pub(crate) certs: Option<BTreeMap<String, String>>,
    /// The id that the node expects each authority to have.
    #[serde(rename = "keypairIDs")]
    pub(crate) keypair_ids: Option<BTreeMap<String, String>>,
    pub(crate) include_node_config: bool,
}

impl Request {
    /// The one reading of a body, so that the keys which spend a token are those that are certified.
    pub(crate) fn decode(body: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(body)
    }
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Response {
    #[serde(rename = "Certs", skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) certs: BTreeMap<String, String>,
    #[serde(rename = "nodeConfig", skip_serializing_if = "Option::is_none")]
    pub(crate) node_config: Option<Wrapped>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Wrapped {
    /// A [`NodeConfig`] in JSON.
    #[serde(rename = "nodeupConfig")]
    pub(crate) document: String,
}

/// What a node needs to know besides its certificates.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeConfig {
    /// Of this format, which is 1.
    pub(crate) version: u32,
    pub(crate) node_name: String,
    /// The API server's URL.
    pub(crate) server: String,
    /// The authorities of the API server's certificate, in PEM.
    pub(crate) certificate_authority: String,
    /// Whatever the administrator hands to every node, such as a kubelet's configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) extra: Option<String>,
}
