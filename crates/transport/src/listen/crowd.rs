//! The connections of one listener, and which of them make way for more.

use std::{
    collections::{HashMap, VecDeque},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use tokio::{
    task::{AbortHandle, Id, JoinSet},
    time::Instant,
};

use super::{
    ConnectionLimits,
    activity::{Activity, GRACE, Watchdog},
    limits::{Descriptor, file_limit},
};

/// When every spare connection is taken, the oldest makes way once it has had this long. So those that say nothing
/// cannot keep a health check out.
const SPARE_TURN: Duration = Duration::from_millis(250);

pub(super) struct Crowd {
    pub(super) limits: ConnectionLimits,
    files: usize,
    tasks: JoinSet<()>,
    members: HashMap<Id, Member>,
    /// The oldest comes first.
    spares: VecDeque<Id>,
    reviewed: Instant,
    /// Whether a connection has been past the limit since the last review.
    overflowed: bool,
    warned: Option<Instant>,
}

struct Member {
    address: SocketAddr,
    task: AbortHandle,
    watchdog: Watchdog,
    activity: Arc<Activity>,
    _descriptor: Option<Descriptor>,
}

impl Crowd {
    pub(super) fn new(limits: ConnectionLimits) -> Self {
        let (files, reviewed) = (file_limit(), Instant::now());
        let (tasks, members, spares) = Default::default();
        Self {
            limits: limits.practical(files),
            files,
            tasks,
            members,
            spares,
            reviewed,
            overflowed: false,
            warned: None,
        }
    }

    pub(super) fn has_room(&self) -> bool {
        self.spares.len() < self.limits.spare_connections
    }

    pub(super) fn admit<F>(&mut self, address: SocketAddr, serve: impl FnOnce(Arc<Activity>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let ordinary = self.members.len() - self.spares.len();
        let descriptor = Descriptor::take(self.files).filter(|_| ordinary < self.limits.connections);
        let activity = Arc::new(Activity { is_spare: descriptor.is_none(), ..Activity::default() });
        let task = self.tasks.spawn(serve(activity.clone()));
        if activity.is_spare {
            self.spares.push_back(task.id());
            self.overflowed = true;
            if self.warned.is_none_or(|warned| warned.elapsed() >= Duration::from_secs(60)) {
                self.warned = Some(Instant::now());
                let (limit, files) = (self.limits.connections, self.files);
                tracing::warn!(open = ordinary, limit, files, "at the limit on connections, or on open files");
            }
        }
        let watchdog = Watchdog::new(activity.clone());
        self.members.insert(task.id(), Member { address, task, watchdog, activity, _descriptor: descriptor });
    }

    /// Waits until a connection ends, or some are due to be looked at, and deals with that. It can be cancelled.
    pub(super) async fn tend(&mut self) {
        let interval = self.limits.review_interval();
        let review = self.reviewed + if self.overflowed { interval.min(GRACE) } else { interval };
        let oldest = self.spares.front().filter(|_| !self.has_room()).and_then(|id| self.members.get(id));
        let eviction =
            oldest.filter(|oldest| !oldest.task.is_finished()).map(|oldest| oldest.watchdog.opened + SPARE_TURN);
        if self.members.is_empty() {
            return std::future::pending().await;
        }
        tokio::select! {
            biased;
            Some(ended) = self.tasks.join_next_with_id() => self.remove(ended.map_or_else(|e| e.id(), |(id, ())| id)),
            () = tokio::time::sleep_until(review) => self.review(),
            () = tokio::time::sleep_until(eviction.unwrap_or(review)), if eviction.is_some() => {
                self.spares.front().copied().into_iter().for_each(|oldest| self.remove(oldest));
            }
        }
    }

    fn remove(&mut self, id: Id) {
        let Some(member) = self.members.remove(&id) else { return };
        member.task.abort();
        if member.activity.is_spare {
            self.spares.retain(|spare| *spare != id);
        }
    }

    fn review(&mut self) {
        self.reviewed = Instant::now();
        let crowded = std::mem::take(&mut self.overflowed);
        for Member { address, task, watchdog, .. } in self.members.values_mut() {
            if let Err(reason) = watchdog.review(self.reviewed, &self.limits, crowded) {
                tracing::debug!(%address, "connection cut: {reason}");
                task.abort();
            }
        }
    }

    /// Gives requests under way until `patience` is over.
    pub(super) async fn disperse(mut self, patience: Duration) {
        self.members.values().for_each(|member| member.activity.retire.notify_one());
        let _ = tokio::time::timeout(patience, async { while self.tasks.join_next().await.is_some() {} }).await;
        self.tasks.shutdown().await;
    }
}
