//! The member in use and how far the cache has come, shared between the feed and those who wait for it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use coracle_transport::grpc;
use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, timeout, timeout_at},
};

use super::{layout::Head, member::Member, wire::WatchRequest};
use crate::Revision;

/// The event that a caller waits for is nearly always on its way, so progress is asked for only after this long.
const FIRST_NUDGE: Duration = Duration::from_millis(2);
/// etcd ignores the request while the watch is behind, so it is repeated.
const LAST_NUDGE: Duration = Duration::from_millis(50);

const CLOSED: &str = "it is closed";

/// A member whose history is known to continue the cache's, and whose watch feeds it.
pub(super) struct Link {
    pub(super) member: Member,
    pub(super) head: Head,
    pub(super) watch_requests: mpsc::Sender<Bytes>,
}

pub(super) struct Connection {
    /// Or why there is none.
    link: watch::Sender<Result<Arc<Link>, String>>,
    position: Mutex<Position>,
}

struct Position {
    revision: Revision,
    /// Each is woken only by the revision that it waits for.
    waiters: BTreeMap<Revision, Vec<oneshot::Sender<()>>>,
}

fn is_closed(link: &Result<Arc<Link>, String>) -> bool {
    link.as_ref().is_err_and(|cause| cause == CLOSED)
}

impl Connection {
    pub(super) fn new(revision: Revision) -> Self {
        let position = Mutex::new(Position { revision, waiters: BTreeMap::new() });
        Self { link: watch::Sender::new(Err("connecting to etcd".into())), position }
    }

    pub(super) fn current(&self) -> Result<Arc<Link>, String> {
        self.link.borrow().clone()
    }

    pub(super) fn set(&self, link: Result<Arc<Link>, String>) {
        self.link.send_modify(|current| {
            if !is_closed(current) {
                *current = link;
            }
        });
    }

    pub(super) fn close(&self) {
        self.set(Err(CLOSED.into()));
    }

    /// Waits for a link, or says why there is none.
    pub(super) async fn link(&self, deadline: Instant) -> Result<Arc<Link>, String> {
        if let Ok(link) = self.current() {
            return Ok(link);
        }
        let _ = timeout_at(deadline, self.link.subscribe().wait_for(|link| link.is_ok() || is_closed(link))).await;
        self.current()
    }

    /// Has the feed move on to the next member, unless it already has.
    pub(super) fn abandon(&self, link: &Arc<Link>, cause: &str) {
        self.link.send_if_modified(|current| {
            let in_use = current.as_ref().is_ok_and(|current| Arc::ptr_eq(current, link));
            if in_use {
                *current = Err(format!("etcd at {}: {cause}", link.member.url));
            }
            in_use
        });
    }

    /// Waits until the link is given up, and says why.
    pub(super) async fn abandoned(&self) -> String {
        let _ = self.link.subscribe().wait_for(Result::is_err).await;
        self.current().err().unwrap_or_default()
    }

    /// Says that the cache shows `revision`.
    pub(super) fn advance(&self, revision: Revision) {
        let mut position = self.position.lock();
        position.revision = revision;
        while let Some(due) = position.waiters.first_entry().filter(|first| *first.key() <= revision) {
            for waiter in due.remove() {
                let _ = waiter.send(());
            }
        }
    }

    /// Waits until the cache shows `revision`, which etcd has reached. False if it does not in time.
    pub(super) async fn reach(&self, revision: Revision, deadline: Instant) -> bool {
        let mut reached = {
            let mut position = self.position.lock();
            if position.revision >= revision {
                return true;
            }
            let (waiter, reached) = oneshot::channel();
            position.waiters.entry(revision).or_default().push(waiter);
            reached
        };
        let mut pause = FIRST_NUDGE;
        while timeout(pause, &mut reached).await.is_err() {
            if Instant::now() >= deadline || is_closed(&self.link.borrow()) {
                return false;
            }
            // Writes under other prefixes move etcd's revision without an event. One waiter asks for all.
            let position = self.position.lock();
            let is_first = |(first, _): (&Revision, _)| *first == revision;
            let mut waiting = position.waiters.iter().filter(|(_, all)| all.iter().any(|one| !one.is_closed()));
            if let (true, Ok(link)) = (waiting.next().is_some_and(is_first), self.current()) {
                let _ = link.watch_requests.try_send(grpc::frame(&WatchRequest { create: None, progress: Some(()) }));
            }
            pause = LAST_NUDGE.min(2 * pause);
        }
        true
    }
}
