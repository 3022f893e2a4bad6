//! Which replicas serve, and where.
//!
//! Each rewrites an entry of its own, and removes any that it has watched stand still. No two clocks are compared.

use std::{
    collections::{BTreeSet, HashMap},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use coracle_store::{Key, Record, Revision, Transaction};
use serde_json::json;
use tokio::time::Instant;

use crate::{Server, error::Result, kinds::seed, object::Json, stored};

/// It is not served.
pub(super) const COLLECTION: &str = "replicas";
pub(super) const HEARTBEAT: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(25);

/// This replica's entry, and what it has seen of the others'.
pub(super) struct Presence {
    key: Key,
    address: SocketAddr,
    unchanged_since: HashMap<Arc<str>, (Revision, Instant)>,
}

/// In the same order on every replica.
pub(super) fn addresses(server: &Server) -> BTreeSet<SocketAddr> {
    let entries = server.store.snapshot(COLLECTION);
    entries.range("").filter_map(|(_, entry)| entry.value()["address"].text().parse().ok()).collect()
}

impl Presence {
    pub(super) fn new(address: SocketAddr) -> Self {
        let key = seed::key(COLLECTION, &format!("{:032x}", fastrand::u128(..)));
        Self { key, address, unchanged_since: HashMap::new() }
    }

    pub(super) async fn announce(&self, server: &Server) -> Result<()> {
        let entry = json!({"apiVersion": "", "kind": "", "metadata": {}, "address": self.address.to_string()});
        server.commit(Transaction::default().put(self.key.clone(), stored::encode(&entry).into())).await.map(drop)
    }

    pub(super) async fn withdraw(&self, server: &Server) -> Result<()> {
        server.commit(Transaction::default().delete(self.key.clone())).await.map(drop)
    }

    pub(super) async fn beat(&mut self, server: &Server) -> Result<()> {
        // While the store is out of reach nobody can be heard, so a failure starts every wait again.
        let seen = std::mem::take(&mut self.unchanged_since);
        self.announce(server).await?;
        let entries = server.store.snapshot(COLLECTION);
        for (name, entry) in entries.range("") {
            let unchanged = seen.get(name).filter(|(revision, _)| *revision == entry.revision());
            let (revision, since) = unchanged.copied().unwrap_or((entry.revision(), Instant::now()));
            if since.elapsed() < SILENCE {
                self.unchanged_since.insert(name.clone(), (revision, since));
            } else {
                let key = seed::key(COLLECTION, name);
                server.commit(Transaction::default().when(key.clone(), Some(revision)).delete(key)).await?;
            }
        }
        Ok(())
    }
}
