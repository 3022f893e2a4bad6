//! Which key is each node's identity, and whether that has been revoked.
//!
//! Every decision that is written down rests on uncached reads and a compare-and-swap, so replicas need not agree on
//! what they have seen. The caches only spare streams those reads, and say when to look.

mod node;
mod record;
mod upkeep;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use coracle_client::{Api, Client, ResourceType};
use coracle_pki::{Certificate, PublicKey};
use coracle_runtime::{Informer, Informers, retry_on_conflict};
use coracle_transport::Peer;
pub(crate) use node::Node;
use parking_lot::Mutex;
use record::{Finding, Record, Stored};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Clock, NodeName, Refusal,
    messages::{NODE_USER_PREFIX, NODES_GROUP},
};

/// The records of joined nodes. It keeps them up to date until its last clone is dropped.
#[derive(Clone)]
pub(crate) struct Membership {
    shared: Arc<Shared>,
    _upkeep: Arc<AbortOnDropHandle<()>>,
}

struct Shared {
    informers: Informers,
    clock: Clock,
    records: Api<Stored>,
    nodes: Api<Node>,
    cached_records: Informer<Stored>,
    cached_nodes: Informer<Node>,
    /// Deleted Nodes whose record has yet to be looked at.
    departed: Mutex<HashMap<NodeName, Arc<Node>>>,
    /// Wakes a node's streams when its standing may have changed.
    listeners: Mutex<HashMap<NodeName, watch::Sender<()>>>,
}

/// A Node, or its absence, just before a join.
pub(crate) struct Sighting {
    node: Option<Node>,
    resource_version: String,
}

/// A caller that was a node's current identity when it was checked.
pub(crate) struct Member {
    pub(crate) node: NodeName,
    /// The names and addresses that were verified when it joined.
    pub(crate) hosts: Vec<String>,
    pub(crate) expires: SystemTime,
    pin: String,
}

impl Sighting {
    /// Why no machine may join under this name just now.
    pub(crate) fn obstacle(&self) -> Option<&'static str> {
        let node = self.node.as_ref()?;
        node.is_deleted.then_some("its Node is being deleted").or(node.is_ready.then_some("its Node is Ready"))
    }
}

impl Membership {
    pub(crate) fn start(client: Client, clock: Clock) -> Self {
        let maps = ResourceType::namespaced("v1", "ConfigMap", "configmaps");
        let records = client.dynamic(&maps).within(record::NAMESPACE).reading();
        let nodes = client.dynamic(&ResourceType::cluster_scoped("v1", "Node", "nodes")).reading();
        let informers = Informers::new(client);
        let cached_records = informers.watch(&records).labels(record::LABEL).start();
        let cached_nodes = informers.watch(&nodes).start();
        let (departed, listeners) = Default::default();
        let shared = Shared { informers, clock, records, nodes, cached_records, cached_nodes, departed, listeners };
        let shared = Arc::new(shared);
        Self { _upkeep: Arc::new(AbortOnDropHandle::new(tokio::spawn(upkeep::start(&shared)))), shared }
    }

    pub(crate) async fn synced(&self) -> coracle_client::Result<()> {
        tokio::try_join!(self.shared.cached_records.synced(), self.shared.cached_nodes.synced()).map(drop)
    }

    pub(crate) fn informers(&self) -> &Informers {
        &self.shared.informers
    }

    pub(crate) fn nodes(&self) -> &Informer<Node> {
        &self.shared.cached_nodes
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.shared.clock
    }

    /// Reads a Node, uncached. A list, unlike a 404, also says when there was none.
    pub(crate) async fn look(&self, node: &NodeName) -> Result<Sighting, Refusal> {
        let list = self.shared.nodes.list().fields(&format!("metadata.name={node}")).await.map_err(unavailable)?;
        Ok(Sighting { node: list.items.into_iter().next(), resource_version: list.resource_version })
    }

    /// Makes `key` the node's only identity. A join that is sent again, with the same proof and key, changes nothing,
    /// and so cannot undo a renewal, a revocation or a later join.
    pub(crate) async fn admit(
        &self,
        node: &NodeName,
        sighting: &Sighting,
        key: &PublicKey,
        hosts: &[String],
        proof: &str,
    ) -> Result<(), Refusal> {
        let (records, fresh) = (&self.shared.records, Record::joined(node, sighting, key.pin(), hosts, proof));
        let attempt = || async {
            match records.create(&Stored::new(node, &fresh)).await {
                Err(error) if error.is_already_exists() => {}
                created => return created.map(|_| false),
            }
            let stored = records.get(&record::name_for(node)).await?;
            match stored.record()? {
                old if old.joins().any(|join| *join == fresh.join) => Ok(true),
                old => records.update(&stored.holding(&fresh.replacing(&old))).await.map(|_| false),
            }
        };
        let is_repeated = retry_on_conflict(attempt).await.map_err(unavailable)?;
        match is_repeated {
            true => self.shared.act_as(node, &fresh.key, |_| ()).await.map(drop),
            false => Ok(()),
        }
    }

    /// Whether a caller is a node's current identity, by uncached reads.
    pub(crate) async fn check(&self, peer: &Peer) -> Result<Member, Refusal> {
        self.confirm(self.claim(peer)?).await
    }

    /// [`Self::check`], believing the caches if they say yes. The caller must [`Self::outlast`] them.
    pub(crate) async fn check_cached(&self, peer: &Peer) -> Result<Member, Refusal> {
        let claim = self.claim(peer)?;
        match self.shared.vouch_for(&claim).filter(|record| !record.is_first_use(&claim.pin)) {
            Some(record) => Ok(Member { hosts: record.hosts, ..claim }),
            None => self.confirm(claim).await,
        }
    }

    /// Waits until `member` is one no longer, or that is in doubt.
    pub(crate) async fn outlast(&self, member: &Member) -> Refusal {
        let mut changes = self.shared.listeners.lock().entry(member.node.clone()).or_default().subscribe();
        loop {
            if self.shared.vouch_for(member).is_none()
                && let Err(refusal) = self.shared.act_as(&member.node, &member.pin, |_| ()).await
            {
                return refusal;
            }
            if let Err(closed) = changes.changed().await {
                return Refusal::Unavailable(closed.into());
            }
        }
    }

    /// Makes `key` the node's identity. The member's own key lasts until that one is used, as the reply may be lost.
    pub(crate) async fn rotate(&self, member: &Member, key: &PublicKey) -> Result<(), Refusal> {
        let pin = key.pin();
        let rotate = |record: &mut Record| {
            record.previous_key = (member.pin != pin).then(|| member.pin.clone());
            record.key = pin.clone();
        };
        self.shared.act_as(&member.node, &member.pin, rotate).await.map(drop)
    }

    async fn confirm(&self, claim: Member) -> Result<Member, Refusal> {
        let retire = |record: &mut Record| {
            if record.is_first_use(&claim.pin) {
                record.previous_key = None;
            }
        };
        Ok(Member { hosts: self.shared.act_as(&claim.node, &claim.pin, retire).await?.hosts, ..claim })
    }

    /// Whom the certificate alone says the caller is.
    fn claim(&self, peer: &Peer) -> Result<Member, Refusal> {
        let certificate = match peer {
            Peer::Trusted(der) => Certificate::from_der(der).map_err(|error| Refusal::Denied(error.to_string()))?,
            Peer::Anonymous => return Err(denied("it presented no certificate")),
            Peer::Untrusted => return Err(denied("its certificate has expired, or is from another authority")),
        };
        let Certificate { subject, key, validity, .. } = certificate;
        let name = subject.user.strip_prefix(NODE_USER_PREFIX);
        let name = name.filter(|_| subject.groups.iter().any(|group| group == NODES_GROUP));
        let node = name.and_then(|name| name.parse().ok());
        let node = node.ok_or_else(|| Refusal::Denied(format!("{:?} is not a node", subject.user)))?;
        match validity.contains(&self.shared.clock.now()) {
            true => Ok(Member { node, hosts: Vec::new(), expires: validity.end, pin: key.pin() }),
            false => Err(Refusal::Denied(format!("the certificate of {node} has expired, or is not valid yet"))),
        }
    }
}

impl Shared {
    /// A cached record, with what the cached Node means for it.
    fn cached(&self, node: &NodeName) -> Option<(Record, Finding)> {
        let record = self.cached_records.get(record::NAMESPACE, &record::name_for(node))?.record().ok()?;
        let departed = self.departed.lock().get(node).cloned();
        let finding = record.weigh(self.cached_nodes.get("", node.as_str()).as_deref(), departed.as_deref());
        Some((record, finding))
    }

    fn vouch_for(&self, member: &Member) -> Option<Record> {
        let (record, finding) = self.cached(&member.node)?;
        (finding != Finding::Deleted && record.accepts(&member.pin).is_ok()).then_some(record)
    }

    /// Changes a node's record, provided that the key with this pin is still its identity.
    async fn act_as(&self, node: &NodeName, pin: &str, change: impl Fn(&mut Record)) -> Result<Record, Refusal> {
        let attempt = |record: &mut Record| {
            record.accepts(pin)?;
            change(record);
            Ok(record.clone())
        };
        let outcome = self.amend(node, attempt).await.map_err(unavailable)?;
        outcome.unwrap_or_else(|| Err(Refusal::Denied(format!("{node} has not joined"))))
    }

    /// Brings a record, if there is one, in line with its Node, and lets `change` change it further.
    async fn amend<T>(&self, node: &NodeName, change: impl Fn(&mut Record) -> T) -> coracle_client::Result<Option<T>> {
        let attempt = || async {
            let Some(stored) = self.records.get(&record::name_for(node)).optional().await? else { return Ok(None) };
            // Read second, so that the Node is never older than what the record says of it.
            let present = self.nodes.get(node.as_str()).optional().await?;
            let departed = self.departed.lock().get(node).cloned();
            let before = stored.record()?;
            let mut record = before.clone();
            match record.weigh(present.as_ref(), departed.as_deref()) {
                Finding::Nothing => {}
                Finding::Registered(uid) => record.node_uid = Some(uid),
                Finding::Deleted => record.revoked_at = Some(self.unix_time()),
            }
            let outcome = change(&mut record);
            if record != before {
                self.records.update(&stored.holding(&record)).await?;
            }
            if record.revoked_at != before.revoked_at {
                tracing::info!(%node, "revoked, because its Node was deleted");
            }
            Ok(Some(outcome))
        };
        retry_on_conflict(attempt).await
    }

    fn unix_time(&self) -> u64 {
        self.clock.now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
    }
}

fn denied(reason: &str) -> Refusal {
    Refusal::Denied(reason.into())
}

fn unavailable(error: coracle_client::Error) -> Refusal {
    Refusal::Unavailable(error.into())
}
