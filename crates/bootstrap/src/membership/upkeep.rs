//! Writes down that Nodes have come and gone, and forgets those that went long ago.

use std::{sync::Arc, time::Duration};

use coracle_client::Error;
use coracle_runtime::{Change, WorkQueue};
use futures_util::future::join_all;

use super::{
    Node, Shared,
    record::{Finding, Stored},
};
use crate::NodeName;

const WORKERS: usize = 8;
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// A missing record refuses a certificate just as well. A revoked one also stops a spent token from being sent again.
const KEEP_REVOKED: Duration = Duration::from_secs(30 * 24 * 3600);
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);

/// Listens at once, so that no Node can come and go before the future is first polled.
pub(super) fn start(shared: &Arc<Shared>) -> impl Future<Output = ()> + Send + use<> {
    let (shared, queue) = (shared.clone(), WorkQueue::with_backoff(FIRST_RETRY, LONGEST_RETRY));
    let on_node = shared.cached_nodes.on_change({
        let (shared, queue) = (shared.clone(), queue.clone());
        move |Change { key, old, new, .. }: &Change<Node>| {
            if life_of(old) != life_of(new)
                && let Ok(name) = key.name().parse::<NodeName>()
            {
                if let Some(old) = old {
                    shared.departed.lock().insert(name.clone(), old.clone());
                }
                notice(&shared, &queue, name);
            }
        }
    });
    let on_record = shared.cached_records.on_change({
        let (shared, queue) = (shared.clone(), queue.clone());
        move |Change { old, new, .. }: &Change<Stored>| {
            if let Some(name) = [new, old].into_iter().flatten().find_map(|stored| stored.node()) {
                notice(&shared, &queue, name);
            }
        }
    });
    async move {
        let _handlers = (on_node, on_record);
        // Against an empty cache, every record would seem to have lost its Node.
        let _ = shared.cached_nodes.synced().await;
        tokio::join!(join_all((0..WORKERS).map(|_| work(&shared, &queue))), sweep(&shared));
    }
}

/// What a heartbeat leaves alone.
fn life_of(node: &Option<Arc<Node>>) -> Option<(&str, bool)> {
    node.as_ref().map(|node| (&*node.uid, node.is_deleted))
}

fn notice(shared: &Shared, queue: &WorkQueue<NodeName>, name: NodeName) {
    if let Some(streams) = shared.listeners.lock().get(&name) {
        streams.send_replace(());
    }
    queue.add(name);
}

async fn work(shared: &Shared, queue: &WorkQueue<NodeName>) {
    while let Some(ticket) = queue.next().await {
        let node = ticket.key();
        let departed = shared.departed.lock().get(node).cloned();
        if departed.is_none() && shared.cached(node).is_none_or(|(_, finding)| finding == Finding::Nothing) {
            continue;
        }
        if let Err(error) = shared.amend(node, |_| ()).await {
            tracing::warn!(%node, "cannot update the node's membership: {error}");
            if !matches!(error, Error::Decode { .. }) {
                ticket.fail();
                continue;
            }
        }
        let mut waiting = shared.departed.lock();
        if waiting.get(node).zip(departed.as_ref()).is_some_and(|(now, then)| Arc::ptr_eq(now, then)) {
            waiting.remove(node);
        }
    }
}

async fn sweep(shared: &Shared) {
    loop {
        let next = shared.clock.now() + SWEEP_INTERVAL;
        let horizon = shared.unix_time().saturating_sub(KEEP_REVOKED.as_secs());
        shared.listeners.lock().retain(|_, streams| !streams.is_closed());
        for stored in shared.cached_records.list() {
            let name = &stored.metadata.name;
            if stored.record().is_ok_and(|record| record.revoked_at.is_some_and(|at| at < horizon))
                && let Err(error) =
                    shared.records.delete(name).if_resource_version(&stored.metadata.resource_version).await
                && !(error.is_not_found() || error.is_conflict())
            {
                tracing::warn!("cannot delete the revoked membership {name}: {error}");
            }
        }
        shared.clock.sleep_until(next).await;
    }
}
