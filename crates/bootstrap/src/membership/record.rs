//! A node's record, how it is stored, and what its Node means for it.

use std::collections::BTreeMap;

use coracle_client::Error;
use serde::{Deserialize, Serialize};

use super::{Node, Sighting};
use crate::{NodeName, Refusal, proofs::hex_digest};

pub(super) const NAMESPACE: &str = "kube-system";
pub(super) const LABEL: &str = "coracle.dev/member";
const VERSION: &str = "1";
const MAX_EARLIER_JOINS: usize = 32;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    node: String,
    /// The pin of its newest kubelet key.
    pub(super) key: String,
    /// The pin of the key that asked for that one, until that one is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) previous_key: Option<String>,
    pub(super) hosts: Vec<String>,
    /// A digest of the proof and the key that it joined with.
    pub(super) join: String,
    /// Those of the joins that it replaced, the newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier_joins: Vec<String>,
    /// The resourceVersion of the Nodes when it joined.
    joined_after: String,
    #[serde(rename = "nodeUID", skip_serializing_if = "Option::is_none")]
    pub(super) node_uid: Option<String>,
    /// In seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) revoked_at: Option<u64>,
}

/// What a record does not say yet about its Node.
#[derive(Debug, PartialEq)]
pub(super) enum Finding {
    Nothing,
    /// With this UID.
    Registered(String),
    Deleted,
}

impl Record {
    pub(super) fn joined(node: &NodeName, sighting: &Sighting, key: String, hosts: &[String], proof: &str) -> Self {
        Self {
            node: node.to_string(),
            join: hex_digest(format!("{key} {proof}").as_bytes()),
            earlier_joins: Vec::new(),
            key,
            previous_key: None,
            hosts: hosts.into(),
            joined_after: sighting.resource_version.clone(),
            node_uid: sighting.node.as_ref().map(|node| node.uid.clone()),
            revoked_at: None,
        }
    }

    /// The one that it stands for, and then those that it replaced.
    pub(super) fn joins(&self) -> impl Iterator<Item = &String> {
        [&self.join].into_iter().chain(&self.earlier_joins)
    }

    pub(super) fn replacing(&self, old: &Self) -> Self {
        Self { earlier_joins: old.joins().take(MAX_EARLIER_JOINS).cloned().collect(), ..self.clone() }
    }

    pub(super) fn accepts(&self, pin: &str) -> Result<(), Refusal> {
        if self.revoked_at.is_some() {
            Err(Refusal::Denied(format!("the Node {} was deleted", self.node)))
        } else if self.key != pin && self.previous_key.as_deref() != Some(pin) {
            Err(Refusal::Denied(format!("{} has since joined or renewed with another key", self.node)))
        } else {
            Ok(())
        }
    }

    pub(super) fn is_first_use(&self, pin: &str) -> bool {
        self.previous_key.is_some() && self.key == pin
    }

    /// `departed` is a Node of this name that was seen to go, perhaps late, and so perhaps from before the join.
    pub(super) fn weigh(&self, present: Option<&Node>, departed: Option<&Node>) -> Finding {
        match (&self.node_uid, present) {
            _ if self.revoked_at.is_some() => Finding::Nothing,
            (Some(uid), Some(node)) if *uid == node.uid && !node.is_deleted => Finding::Nothing,
            (Some(_), _) => Finding::Deleted,
            (None, _) if departed.is_some_and(|node| self.precedes(node)) => Finding::Deleted,
            (None, Some(node)) if node.is_deleted => Finding::Deleted,
            (None, Some(node)) => Finding::Registered(node.uid.clone()),
            (None, None) => Finding::Nothing,
        }
    }

    fn precedes(&self, node: &Node) -> bool {
        // They are decimal numbers of any length.
        (self.joined_after.len(), &self.joined_after) < (node.resource_version.len(), &node.resource_version)
    }
}

/// A node's name can be as long as a ConfigMap's, which leaves no room for a prefix.
pub(super) fn name_for(node: &NodeName) -> String {
    format!("coracle-member-{}", hex_digest(node.as_str().as_bytes()))
}

/// The ConfigMap that holds a record.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Stored {
    api_version: String,
    kind: String,
    pub(super) metadata: Metadata,
    data: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub(super) name: String,
    pub(super) resource_version: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl Stored {
    pub(super) fn new(node: &NodeName, record: &Record) -> Self {
        Self { metadata: Metadata { name: name_for(node), ..Metadata::default() }, ..Self::default() }.holding(record)
    }

    pub(super) fn holding(mut self, record: &Record) -> Self {
        (self.api_version, self.kind) = ("v1".into(), "ConfigMap".into());
        self.metadata.labels.insert(LABEL.into(), "true".into());
        self.data.insert("version".into(), VERSION.into());
        self.data.insert("member".into(), serde_json::json!(record).to_string());
        self
    }

    pub(super) fn record(&self) -> Result<Record, Error> {
        let field = |name: &str| self.data.get(name).map_or("", String::as_str);
        let record = match field("version") {
            VERSION => serde_json::from_str(field("member")).map_err(|error| error.to_string()),
            other => Err(format!("its version is {other:?}, not {VERSION}")),
        };
        let advice = "upgrade this server, or delete it and join the node again";
        record
            .map_err(|cause| Error::decode(format!("{NAMESPACE}/{}", self.metadata.name), format!("{cause}; {advice}")))
    }

    pub(super) fn node(&self) -> Option<NodeName> {
        self.record().ok()?.node.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(uid: &str, version: &str) -> Node {
        serde_json::from_value(json!({"metadata": {"uid": uid, "resourceVersion": version}})).unwrap()
    }

    #[test]
    fn late_news_of_a_deletion_revokes_only_a_join_that_came_before_it() {
        let sighting = Sighting { node: None, resource_version: "99".into() };
        let record = Record::joined(&"one".parse().unwrap(), &sighting, "pin".into(), &[], "proof");
        for earlier in ["9", "98", "99"] {
            assert_eq!(record.weigh(None, Some(&node("old", earlier))), Finding::Nothing);
        }
        let again = node("new", "101");
        assert_eq!(record.weigh(Some(&again), Some(&node("old", "99"))), Finding::Registered("new".into()));
        assert_eq!(record.weigh(None, Some(&node("brief", "100"))), Finding::Deleted);
        assert_eq!(record.weigh(Some(&again), Some(&node("brief", "100"))), Finding::Deleted);
    }
}
