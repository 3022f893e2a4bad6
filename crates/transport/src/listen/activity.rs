//! What a connection is doing, and when that is a reason to close it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{sync::Notify, time::Instant};

use super::ConnectionLimits;

/// How long a connection gets to prove useful in a crowd, and to close once it has been asked to and is quiet.
pub(super) const GRACE: Duration = Duration::from_secs(1);

/// A connection's requests write this, and its listener reads it now and then, so that no request sets a timer.
#[derive(Debug, Default)]
pub(super) struct Activity {
    pub(super) is_spare: bool,
    pub(super) is_vouched_for: AtomicBool,
    pub(super) begun: AtomicUsize,
    pub(super) ended: AtomicUsize,
    /// Chunks that wait to be written, in two generations. New ones join the `young`.
    pub(super) unsent: [AtomicUsize; 2],
    pub(super) young: AtomicUsize,
    /// Asks the connection to take no more requests.
    pub(super) retire: Notify,
}

/// The connection that a request came by. It is among the request's extensions, unless it is an ordinary one with a
/// trusted certificate, of which there is nothing to learn or to say.
#[derive(Clone, Debug)]
pub struct Connection(pub(super) Arc<Activity>);

impl Connection {
    /// Whether it is past the listener's limit, and so will soon be closed. Refuse all but brief, vital requests.
    pub fn is_spare(&self) -> bool {
        self.0.is_spare
    }

    /// Says that the client has proved who it is. A full listener closes the connections of strangers.
    pub fn vouch(&self) {
        self.0.is_vouched_for.store(true, Relaxed);
    }
}

/// The listener's memory of one connection.
pub(super) struct Watchdog {
    activity: Arc<Activity>,
    pub(super) opened: Instant,
    begun: usize,
    was_busy: bool,
    quiet_since: Instant,
    /// Every chunk of the older generation has waited at least since then.
    aged: Instant,
    retired: Option<Instant>,
}

impl Watchdog {
    pub(super) fn new(activity: Arc<Activity>) -> Self {
        let now = Instant::now();
        Self { activity, opened: now, begun: 0, was_busy: false, quiet_since: now, aged: now, retired: None }
    }

    /// Asks the connection to close if it is of no use, and says why it must be cut, if it must.
    pub(super) fn review(
        &mut self,
        now: Instant,
        limits: &ConnectionLimits,
        crowded: bool,
    ) -> Result<(), &'static str> {
        let activity = &*self.activity;
        let (age, older) = (now - self.opened, activity.young.load(Relaxed) ^ 1);
        if activity.is_spare && age >= limits.handshake_timeout {
            return Err("it is past the limit on connections");
        }
        if activity.unsent[older].load(Relaxed) == 0 {
            activity.young.store(older, Relaxed);
            self.aged = now;
        } else if now - self.aged >= limits.stall_timeout * 3 / 2 {
            // By now a stalled HTTP/2 stream would have been reset by itself, sparing its neighbours.
            return Err("the client does not read");
        }

        let begun = activity.begun.load(Relaxed);
        let is_busy = begun != activity.ended.load(Relaxed) || activity.unsent.iter().any(|n| n.load(Relaxed) > 0);
        if is_busy || self.was_busy || begun != self.begun {
            self.quiet_since = now;
        }
        (self.begun, self.was_busy) = (begun, is_busy);
        let quiet = now - self.quiet_since;
        if let Some(retired) = self.retired {
            return if quiet.min(now - retired) < GRACE { Ok(()) } else { Err("the client does not close") };
        }
        let patience = if begun == 0 { limits.header_timeout } else { limits.idle_timeout };
        let is_dispensable = quiet >= GRACE || age >= GRACE && !activity.is_vouched_for.load(Relaxed);
        if quiet >= patience || crowded && is_dispensable && !activity.is_spare {
            self.retired = Some(now);
            activity.retire.notify_one();
        }
        Ok(())
    }
}
