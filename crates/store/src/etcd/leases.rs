//! Leases for values that expire. A grant is a write of its own, so values with nearly the same deadline share one.

use std::time::Duration;

use tokio::{sync::Mutex, time::Instant};

use super::{
    member::{Failure, Kind, Member, QUICK},
    wire::Grant,
};

/// A value outlives its time by at most a twentieth, within these bounds.
const SLACK: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];
/// All of a lease's values go in one revision, which should stay small.
const VALUES_PER_LEASE: usize = 1000;
/// etcd refuses much longer ones.
const LONGEST: Duration = Duration::from_secs(u32::MAX as u64);

#[derive(Default)]
pub(super) struct Leases(Mutex<Vec<Lease>>);

struct Lease {
    id: i64,
    ttl: Duration,
    usable_until: Instant,
    values: usize,
}

impl Leases {
    /// A lease that lasts at least `ttl` from now.
    pub(super) async fn lasting(&self, ttl: Duration, member: &Member) -> Result<i64, Failure> {
        let asked_at = Instant::now();
        let (ttl, mut leases) = (ttl.min(LONGEST), self.0.lock().await);
        let now = Instant::now();
        leases.retain(|lease| now < lease.usable_until && lease.values < VALUES_PER_LEASE);
        if let Some(lease) = leases.iter_mut().find(|lease| lease.ttl == ttl) {
            lease.values += 1;
            return Ok(lease.id);
        }
        if now - asked_at >= QUICK {
            return Err(Kind::TurnedAway.because("no lease was granted in time"));
        }
        let slack = (ttl / 20).clamp(SLACK[0], SLACK[1]);
        let grant = Grant { seconds: (ttl + slack).as_secs_f64().ceil() as u64 };
        // Whatever became of the grant, the value has not been sent.
        let unsent = |failure: Failure| match failure.kind {
            Kind::Unanswered => Kind::TurnedAway.because(failure.message),
            _ => failure,
        };
        let id = member.call(&grant, QUICK).await.map_err(unsent)?.lease;
        leases.push(Lease { id, ttl, usable_until: now + slack, values: 1 });
        Ok(id)
    }

    pub(super) async fn forget(&self) {
        self.0.lock().await.clear();
    }
}
