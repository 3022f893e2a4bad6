//! Reads that need etcd: of its newest revision, and of revisions older than the cache's history.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use imbl::OrdMap;
use tokio::{
    sync::Mutex,
    time::{Instant, MissedTickBehavior, interval, sleep, timeout_at},
};

use super::{
    PATIENCE, Shared,
    member::{Kind, SLOW},
    options::RETRY_PAUSE,
    wire::{Entry, Range},
};
use crate::{ReadError, Record, Revision, RevisionError, Snapshot};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long an old snapshot is kept for the next page of the same list.
const RECALL_TIME: Duration = Duration::from_secs(30);

/// Linearizable reads of the revision, one at a time. Each serves all who arrived before it began.
#[derive(Default)]
pub(super) struct Rounds {
    begun: AtomicU64,
    /// The number of the last one that succeeded, and what it found.
    last: Mutex<(u64, Revision)>,
    /// The last check failed, and nobody has caught up since.
    is_behind: AtomicBool,
}

impl Rounds {
    pub(super) fn is_behind(&self) -> bool {
        self.is_behind.load(SeqCst)
    }
}

pub(super) struct Recalled<T> {
    collection: String,
    snapshot: Snapshot<T>,
    at: Instant,
}

impl<T: Record> Shared<T> {
    pub(crate) async fn catch_up(&self) -> Result<(), ReadError> {
        let deadline = Instant::now() + PATIENCE;
        if let Some(revision) = self.newest_revision(deadline).await
            && self.connection.reach(revision, deadline).await
        {
            if self.rounds.is_behind() {
                self.rounds.is_behind.store(false, SeqCst);
            }
            return Ok(());
        }
        Err(ReadError::Unavailable(self.why_late()))
    }

    /// A round that has begun outlasts the deadline. After an outage the first in line is always about to give up, so
    /// under steady load no round would ever finish.
    async fn newest_revision(&self, deadline: Instant) -> Option<Revision> {
        let arrived_after = self.rounds.begun.load(SeqCst);
        let mut last = timeout_at(deadline, self.rounds.last.lock()).await.ok()?;
        while last.0 <= arrived_after {
            if Instant::now() >= deadline {
                return None;
            }
            let link = self.connection.link(deadline).await.ok()?;
            let (round, known) = (self.rounds.begun.fetch_add(1, SeqCst) + 1, self.cache.revision());
            match self.layout.read_head(&link.member).await {
                Ok(Some(head)) if head.is_same_as(&link.head) && head.revision() >= known => {
                    *last = (round, head.revision());
                }
                Ok(_) => self.connection.abandon(&link, "its data was replaced"),
                Err(failure) => {
                    self.connection.abandon(&link, &failure.message);
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
        Some(last.1)
    }

    /// Notices a silent member or a stuck watch even when nobody calls, and lets go of what has grown old.
    pub(super) async fn keep_checking(&self) {
        let mut ticks = interval(HEARTBEAT);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut fruitless = 0_u64;
        loop {
            ticks.tick().await;
            let before = self.cache.revision();
            if let Ok(link) = self.connection.current() {
                let is_behind = self.catch_up().await.is_err();
                self.rounds.is_behind.store(is_behind, SeqCst);
                fruitless = if is_behind && self.cache.revision() == before { fruitless + 1 } else { 0 };
                // A backlog comes as one message, which each new watch starts again. So each gets twice as long.
                if (fruitless + 1).is_power_of_two() && fruitless > 0 {
                    self.connection.abandon(&link, "its watch is stuck");
                }
            }
            self.cache.sweep();
            if let Ok(mut recalled) = self.recalled.try_lock() {
                recalled.take_if(|old| old.at.elapsed() > RECALL_TIME);
            }
        }
    }

    pub(crate) async fn read_at(&self, collection: &str, revision: Revision) -> Result<Snapshot<T>, ReadError> {
        if revision > self.cache.revision() {
            self.catch_up().await?;
        }
        match self.cache.snapshot_at(collection, revision) {
            Err(expired @ RevisionError::Expired { .. }) if !self.cache.was_told_to_forget(revision) => {
                let recalled = timeout_at(Instant::now() + SLOW, self.recall(collection, revision)).await;
                recalled.map_err(|_| ReadError::Unavailable(self.why_late()))??.ok_or(expired.into())
            }
            found => Ok(found?),
        }
    }

    /// `None` if etcd no longer has that revision either.
    async fn recall(&self, collection: &str, revision: Revision) -> Result<Option<Snapshot<T>>, ReadError> {
        let link = self.connection.link(Instant::now() + PATIENCE).await.map_err(ReadError::Unavailable)?;
        let offset = link.head.header.offset;
        // Before the header's last write, revisions had other numbers, or a restore was under way.
        if revision < link.head.written_at + offset {
            return Ok(None);
        }
        let mut recalled = self.recalled.lock().await;
        let is_wanted = |kept: &&Recalled<T>| kept.collection == collection && kept.snapshot.revision == revision;
        if let Some(kept) = recalled.as_ref().filter(is_wanted) {
            return Ok(Some(Snapshot { revision, values: kept.snapshot.values.clone() }));
        }
        let (now, mut values) = (self.cache.snapshot(collection).values, OrdMap::new());
        let visit = |entry: &Entry| {
            let Some(key) = self.layout.key(&entry.key) else { return Ok(()) };
            let record = match now.get(&key.name).filter(|cached| cached.revision() == entry.mod_revision + offset) {
                Some(unchanged) => unchanged.clone(),
                None => Arc::new(self.layout.decode(entry, offset)?),
            };
            values.insert(key.name, record);
            Ok(())
        };
        let range = Range { revision: revision - offset, ..Range::under(&self.layout.place(collection, "")) };
        match link.member.scan(range, visit).await {
            Ok(()) => {}
            Err(failure) if failure.kind == Kind::Compacted => return Ok(None),
            Err(failure) => return Err(ReadError::Unavailable(format!("etcd at {}: {failure}", link.member.url))),
        }
        let snapshot = Snapshot { revision, values: values.clone() };
        *recalled = Some(Recalled { collection: collection.into(), snapshot, at: Instant::now() });
        Ok(Some(Snapshot { revision, values }))
    }
}
