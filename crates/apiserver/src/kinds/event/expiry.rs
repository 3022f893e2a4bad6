//! Removes each Event some time after its last change. With no Events, it waits for nothing but the next one.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use coracle_schema::time;
use coracle_store::{Record, Revision, Transaction, Watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{Server, error::Result, kinds::seed, object::Json, storage, stored::Stored};

const COLLECTION: &str = "events";
/// Removals in flight together share one sync of the data file.
const BATCH: usize = 128;
/// On a shared store, leases remove Events. This long after that, the server removes any that had none, as after a restore.
const LEASE_ALLOWANCE: Duration = Duration::from_secs(120);

/// How long the objects of a collection are kept after their last change, unless that is for ever.
pub(crate) fn lifetime(server: &Server, collection: &str) -> Option<Duration> {
    // As in Kubernetes, zero means for ever. So does a time that no clock can reach.
    Some(server.options.event_ttl)
        .filter(|ttl| collection == COLLECTION && !ttl.is_zero() && ttl.as_secs() <= u32::MAX.into())
}

pub(crate) fn start(server: &Arc<Server>) {
    let Some(ttl) = lifetime(server, COLLECTION) else { return };
    let (ttl, server) = (if server.store.is_shared() { ttl + LEASE_ALLOWANCE } else { ttl }, server.clone());
    tokio::spawn(async move { server.stopping.run_until_cancelled(expire(&server, ttl)).await });
}

/// Revisions neither order nor identify Events, since a restore gives many the same one.
#[derive(Default)]
struct Deadlines {
    in_order: BTreeMap<(Instant, Arc<str>), Revision>,
    by_name: HashMap<Arc<str>, Instant>,
}

impl Deadlines {
    fn set(&mut self, name: &Arc<str>, revision: Revision, deadline: Instant) {
        self.remove(name);
        self.by_name.insert(name.clone(), deadline);
        self.in_order.insert((deadline, name.clone()), revision);
    }

    fn remove(&mut self, name: &str) {
        if let Some((name, deadline)) = self.by_name.remove_entry(name) {
            self.in_order.remove(&(deadline, name));
        }
    }
}

async fn expire(server: &Server, ttl: Duration) {
    let mut advances = server.clock.advances();
    let (mut deadlines, mut watch) = survey(server, ttl);
    loop {
        let next = deadlines.in_order.first_key_value().map(|((deadline, _), _)| *deadline);
        tokio::select! {
            changes = watch.next() => match changes {
                Ok(changes) => for change in changes {
                    match change.current {
                        Some(_) => deadlines.set(&change.name, change.revision, Instant::now() + ttl),
                        None => deadlines.remove(&change.name),
                    }
                },
                Err(_) => (deadlines, watch) = survey(server, ttl),
            },
            _ = advances.changed() => (deadlines, watch) = survey(server, ttl),
            Some(()) = async { sleep_until(next?).await; Some(()) } => {
                if let Err(error) = remove_due(server, &mut deadlines).await {
                    tracing::debug!("cannot remove expired Events: {error}");
                    sleep(storage::RETRY).await;
                }
            }
        }
    }
}

/// Works out the deadlines of the Events that are stored, from the times that they record.
fn survey(server: &Server, ttl: Duration) -> (Deadlines, Watch<Stored>) {
    let (events, now, mut deadlines) = (server.store.snapshot(COLLECTION), server.now(), Deadlines::default());
    for (name, event) in events.range("") {
        let metadata = event.metadata();
        let writes = metadata["managedFields"].items().iter().map(|entry| &entry["time"]);
        let last = writes.chain([&metadata["creationTimestamp"]]).filter_map(|at| time::parse(at.text())).max();
        // These times are cut to the second, and an Event must not go early.
        let age = Duration::try_from(now.duration_since(last.unwrap_or(now))).unwrap_or_default();
        let left = ttl.saturating_sub(age.saturating_sub(Duration::from_secs(1)));
        deadlines.set(name, event.revision(), Instant::now() + left);
    }
    (deadlines, server.store.watch(&COLLECTION.into(), events.revision()))
}

/// An Event that has changed meanwhile stays, and gets a new deadline from that change.
async fn remove_due(server: &Server, deadlines: &mut Deadlines) -> Result<()> {
    let now = Instant::now();
    let due = deadlines.in_order.iter().take_while(|((deadline, _), _)| *deadline <= now).take(BATCH);
    let removals = due.map(|((_, name), revision)| {
        let key = seed::key(COLLECTION, name);
        seed::commit(server, Transaction::default().when(key.clone(), Some(*revision)).delete(key))
    });
    let removals: Vec<_> = removals.collect();
    for _ in futures_util::future::try_join_all(removals).await? {
        if let Some(((_, name), _)) = deadlines.in_order.pop_first() {
            deadlines.by_name.remove(&name);
        }
    }
    Ok(())
}
