//! Removes each Event some time after its last change. With no Events, it waits for nothing but the next one.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use coracle_schema::time;
use coracle_store::{Record, Revision, Transaction, Watch};
use tokio::time::{Instant, sleep_until};

use crate::{Server, error::Result, kinds::seed, object::Json, stored::Stored};

const COLLECTION: &str = "events";
/// Removals in flight together share one sync of the data file.
const BATCH: usize = 128;

pub(crate) fn start(server: &Arc<Server>) {
    // As in Kubernetes, zero means for ever. So does a time that no clock can reach.
    let ttl = server.options.event_ttl;
    if ttl.is_zero() || ttl.as_secs() > u32::MAX.into() {
        return;
    }
    let server = server.clone();
    tokio::spawn(async move {
        if let Some(Err(error)) = server.stopping.run_until_cancelled(expire(&server, ttl)).await {
            tracing::warn!("Events no longer expire: {error}");
        }
    });
}

/// Every Event lives equally long, so the order of their writes is that of their deadlines.
type Deadlines = BTreeMap<Revision, (Instant, Arc<str>)>;

async fn expire(server: &Server, ttl: Duration) -> Result<()> {
    let mut advances = server.clock.advances();
    let (mut deadlines, mut watch) = survey(server, ttl);
    loop {
        let next = deadlines.first_key_value().map(|(_, (deadline, _))| *deadline);
        tokio::select! {
            changes = watch.next() => match changes {
                Ok(changes) => for change in changes {
                    if let Some(previous) = &change.previous {
                        deadlines.remove(&previous.revision());
                    }
                    if change.current.is_some() {
                        deadlines.insert(change.revision, (Instant::now() + ttl, change.name.clone()));
                    }
                },
                Err(_) => (deadlines, watch) = survey(server, ttl),
            },
            _ = advances.changed() => (deadlines, watch) = survey(server, ttl),
            Some(()) = async { sleep_until(next?).await; Some(()) } => remove_due(server, &mut deadlines).await?,
        }
    }
}

/// Works out the deadlines of the Events that are stored, from the times that they record.
fn survey(server: &Server, ttl: Duration) -> (Deadlines, Watch<Stored>) {
    let (events, now) = (server.store.snapshot(COLLECTION), server.now());
    let deadlines = events.range("").map(|(name, event)| {
        let metadata = event.metadata();
        let writes = metadata["managedFields"].items().iter().map(|entry| &entry["time"]);
        let last = writes.chain([&metadata["creationTimestamp"]]).filter_map(|at| time::parse(at.text())).max();
        // These times are cut to the second, and an Event must not go early.
        let age = Duration::try_from(now.duration_since(last.unwrap_or(now))).unwrap_or_default();
        let left = ttl.saturating_sub(age.saturating_sub(Duration::from_secs(1)));
        (event.revision(), (Instant::now() + left, name.clone()))
    });
    (deadlines.collect(), server.store.watch(&COLLECTION.into(), events.revision()))
}

/// An Event that has changed meanwhile stays, and gets a new deadline from that change.
async fn remove_due(server: &Server, deadlines: &mut Deadlines) -> Result<()> {
    let now = Instant::now();
    let due = std::iter::from_fn(|| Some(deadlines.first_entry().filter(|first| first.get().0 <= now)?.remove_entry()));
    let removals = due.take(BATCH).map(|(revision, (_, name))| {
        let key = seed::key(COLLECTION, &name);
        seed::commit(server, Transaction::default().when(key.clone(), Some(revision)).delete(key))
    });
    let removals: Vec<_> = removals.collect();
    futures_util::future::try_join_all(removals).await.map(drop)
}
