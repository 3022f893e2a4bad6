//! The little that is kept of a Node. Its status is whatever the node chose to write.

use std::net::IpAddr;

use serde::{Deserialize, de::IgnoredAny};

const MAX_ADDRESSES: usize = 16;

#[derive(Clone, Deserialize)]
#[serde(from = "Sent")]
pub(crate) struct Node {
    pub(super) uid: String,
    pub(super) resource_version: String,
    /// Deleted, but held by a finalizer, which the node can add itself.
    pub(crate) is_deleted: bool,
    pub(super) is_ready: bool,
    /// The internal ones first.
    pub(crate) addresses: Vec<IpAddr>,
}

#[derive(Deserialize)]
struct Sent {
    metadata: Metadata,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Status {
    addresses: Option<Vec<Entry>>,
    conditions: Option<Vec<Entry>>,
}

/// An address or a condition.
#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(rename = "address", alias = "status")]
    value: Option<String>,
}

fn values<'a>(entries: &'a Option<Vec<Entry>>, kind: &'a str) -> impl Iterator<Item = &'a str> {
    let matching = entries.iter().flatten().filter(move |entry| entry.kind.as_deref() == Some(kind));
    matching.filter_map(|entry| entry.value.as_deref())
}

impl From<Sent> for Node {
    fn from(Sent { metadata, status }: Sent) -> Self {
        let status = status.unwrap_or_default();
        let mut addresses = Vec::new();
        let claimed = values(&status.addresses, "InternalIP").chain(values(&status.addresses, "ExternalIP"));
        for address in claimed.filter_map(|text| text.parse().ok()).map(|address: IpAddr| address.to_canonical()) {
            let is_of_a_host = !address.is_unspecified() && !address.is_multicast();
            if is_of_a_host && addresses.len() < MAX_ADDRESSES && !addresses.contains(&address) {
                addresses.push(address);
            }
        }
        Self {
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            is_deleted: metadata.deletion_timestamp.is_some(),
            is_ready: values(&status.conditions, "Ready").any(|status| status == "True"),
            addresses,
        }
    }
}
