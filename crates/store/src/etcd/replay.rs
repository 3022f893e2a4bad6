//! Fetches changes from before this replica's start, for a watch that began at another.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use coracle_transport::{Body, grpc};
use futures_util::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use super::{
    PATIENCE, Shared,
    wire::{CreateWatch, Entry, Event, WATCH_PATH, WatchReply, WatchRequest, end_of},
};
use crate::{Change, Record, Revision};

/// etcd ignores a request for progress while the watch is behind.
const NUDGE_INTERVAL: Duration = Duration::from_millis(20);

impl<T: Record> Shared<T> {
    /// If this fails the history stays as it is, and the watch finds its revision expired.
    pub(crate) async fn extend_history(&self, collection: &Arc<str>, after: Revision) {
        let extending = async {
            self.cache.unseen_until(collection, after)?;
            // After a restart many ask at once, and the first serves most of the rest.
            let _turn = self.replaying.lock().await;
            let until = self.cache.unseen_until(collection, after)?;
            let changes = self.replay(collection, after, until).await?;
            self.cache.prepend(collection, after, changes, until);
            Some(())
        };
        let _ = timeout(PATIENCE, extending).await;
    }

    /// Every change after `after` and up to `until`, unless etcd has lost some or history could not hold them.
    async fn replay(&self, collection: &str, after: Revision, until: Revision) -> Option<Vec<Change<T>>> {
        let link = self.connection.current().ok()?;
        let offset = link.head.header.offset;
        // Before the header's last write, revisions had other numbers. As in the feed, the watch starts one early.
        let start_revision = after.checked_sub(offset).filter(|start| *start >= link.head.written_at)?;
        let key = self.layout.place(collection, "");
        let create = CreateWatch { end: end_of(&key), key, start_revision, with_previous: true };
        let mut replies = link.member.open(WATCH_PATH, with_nudges(create)).await.ok()?;
        let decode = |entry: &Entry| self.layout.decode::<T>(entry, offset).ok().map(Arc::new);
        let (mut changes, mut bytes, limits) = (Vec::new(), 0, self.cache.limits());
        loop {
            let reply = replies.next::<WatchReply>().await.ok().filter(|reply| !reply.canceled)?;
            if !reply.created && reply.events.is_empty() && reply.stamp.revision + offset >= until {
                return Some(changes);
            }
            for Event { deleted, entry, previous } in reply.events {
                let revision = entry.mod_revision + offset;
                if revision > until {
                    return Some(changes);
                } else if revision <= after {
                    continue;
                }
                // A compaction can take the previous value away after the event has been found.
                let previous = if entry.version == 1 { None } else { Some(decode(&previous?)?) };
                let current = if deleted { None } else { Some(decode(&entry)?) };
                bytes += previous.as_ref().map_or(0, |previous| previous.size());
                changes.push(Change::new(self.layout.key(&entry.key)?.name, revision, previous, current));
                if changes.len() > limits.changes || bytes > limits.bytes {
                    return None;
                }
            }
        }
    }
}

fn with_nudges(create: CreateWatch) -> Body {
    let opening: Bytes = grpc::frame(&WatchRequest { create: Some(create), progress: None });
    let nudges = stream::repeat(grpc::frame(&WatchRequest { create: None, progress: Some(()) })).then(|nudge| async {
        sleep(NUDGE_INTERVAL).await;
        nudge
    });
    Body::from_stream(stream::iter([opening]).chain(nudges).map(Ok))
}
