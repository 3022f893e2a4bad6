//! Overload: how much the server takes on at once, and from whom.
//!
//! An authorized request is charged for its body as that arrives, and only then takes a slot. So a slow sender holds no
//! slot, and a request that waits for one does not block the flow-control window that it shares with others.

mod class;
mod quota;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use class::Class;
use coracle_transport::Connection;
use http::StatusCode;
pub(crate) use quota::Share;
use quota::{Account, Quota};
use tokio::time::timeout;

use crate::{
    Caller,
    auth::User,
    error::{ApiError, Result},
    http::route::Route,
};

/// Requirements in a label selector, or terms in a field selector. Each is tried on every object.
pub(crate) const MAX_SELECTOR_TERMS: usize = 256;

/// How much a server takes on at once. Past a limit, the answer is 429.
///
/// One user may have three quarters of each, and anonymous callers one quarter. A [`Caller::administrator`], which is
/// code in the same process, is neither counted nor refused.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RequestLimits {
    /// Requests in flight that change nothing, other than watches. `usize::MAX` is no limit, here and below.
    pub reads: usize,
    /// Requests in flight that may change something.
    pub writes: usize,
    /// Open watches.
    pub watches: usize,
    /// Reads and renewals of single Leases in flight, which count against nothing else.
    pub leases: usize,
    /// Requests in flight for health, metrics and the test controls, which count against nothing else.
    pub health_checks: usize,
    /// Requests that wait for a slot, for each of those limits but the one on watches.
    pub queued: usize,
    /// How long a request waits for a slot.
    pub queue_timeout: Duration,
    /// The bodies of all requests that are arriving, waiting or in flight. Leases have a sixteenth as much besides.
    pub body_bytes: usize,
    /// How long a body may take to arrive.
    pub body_timeout: Duration,
}

impl Default for RequestLimits {
    fn default() -> Self {
        Self {
            reads: 2000,
            writes: 5000,
            watches: 250_000,
            leases: 1000,
            health_checks: 256,
            queued: 5000,
            queue_timeout: Duration::from_secs(1),
            body_bytes: 512 << 20,
            body_timeout: Duration::from_secs(60),
        }
    }
}

/// A quota, and how many it has turned away.
struct Gate {
    name: &'static str,
    quota: Arc<Quota>,
    queue: Arc<Quota>,
    refused: AtomicU64,
}

impl Gate {
    fn new(name: &'static str, limit: usize, queued: usize) -> Self {
        Self { name, quota: Quota::new(limit), queue: Quota::new(queued), refused: AtomicU64::new(0) }
    }

    async fn enter(&self, account: Account, patience: Duration) -> Result<Share> {
        // Those who wait come first.
        if let Some(slot) = (self.queue.used() == 0).then(|| self.quota.try_one(account)).flatten() {
            return Ok(slot);
        }
        let slot = match self.queue.try_one(account) {
            // Boxed, so that the future of every request does not carry room for waiting.
            Some(_place) => Box::pin(timeout(patience, self.quota.one(account))).await.ok(),
            None => self.quota.try_one(account),
        };
        slot.ok_or_else(|| self.refuse())
    }

    fn refuse(&self) -> ApiError {
        self.refused.fetch_add(1, Relaxed);
        let message = format_args!("Too many requests, please try again later. The limit on {} is reached.", self.name);
        ApiError::new(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", message).with("details.retryAfterSeconds", 1)
    }
}

pub(crate) struct State {
    /// By [`Class`].
    slots: [Gate; 5],
    bodies: Gate,
    lease_bodies: Gate,
    /// The listener does the counting.
    connections: Gate,
    queue_timeout: Duration,
}

impl State {
    pub(crate) fn new(limits: &RequestLimits) -> Self {
        Self {
            slots: [
                Gate::new("reads", limits.reads, limits.queued),
                Gate::new("writes", limits.writes, limits.queued),
                Gate::new("watches", limits.watches, 0),
                Gate::new("leases", limits.leases, limits.queued),
                Gate::new("health_checks", limits.health_checks, limits.queued),
            ],
            bodies: Gate::new("bodies", limits.body_bytes, 0),
            lease_bodies: Gate::new("lease_bodies", limits.body_bytes / 16, 0),
            connections: Gate::new("connections", 0, 0),
            queue_timeout: limits.queue_timeout,
        }
    }

    /// For a request that has been authorized. Code in this process needs none.
    pub(crate) fn ticket(
        &self,
        caller: &Caller,
        connection: Option<&Connection>,
        user: &User,
        route: &Route,
    ) -> Option<Ticket<'_>> {
        if let Some(connection) = connection.filter(|_| !user.is_anonymous()) {
            connection.vouch();
        }
        let is_spare = connection.is_some_and(Connection::is_spare);
        (!caller.is_in_process()).then(|| Ticket {
            state: self,
            class: Class::of(route),
            account: Account::of(user),
            is_spare,
        })
    }

    /// A place among those who wait, for a request that waits for the store. `user` is `None` if it is not known.
    pub(crate) fn place_in_queue(&self, user: Option<&User>, route: &Route) -> Result<Share> {
        // Watches have no queue of their own.
        let class = Some(Class::of(route)).filter(|class| *class != Class::Watch).unwrap_or(Class::Read);
        let gate = &self.slots[class as usize];
        gate.queue.try_one(user.map_or(Account::ANONYMOUS, Account::of)).ok_or_else(|| gate.refuse())
    }

    /// The slots that are taken for reading, and for writing.
    pub(crate) fn in_flight(&self) -> [usize; 2] {
        [Class::Read, Class::Write].map(|class| self.slots[class as usize].quota.used())
    }

    /// How many requests each limit has refused.
    pub(crate) fn refusals(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let gates = self.slots.iter().chain([&self.bodies, &self.lease_bodies, &self.connections]);
        gates.map(|gate| (gate.name, gate.refused.load(Relaxed)))
    }
}

/// What one request is charged to.
pub(crate) struct Ticket<'a> {
    state: &'a State,
    class: Class,
    account: Account,
    is_spare: bool,
}

impl Ticket<'_> {
    /// A connection that is past the limit serves only what is vital.
    pub(crate) fn check_connection(&self) -> Result<()> {
        let is_vital = matches!(self.class, Class::Lease | Class::Health);
        if self.is_spare && !is_vital { Err(self.state.connections.refuse()) } else { Ok(()) }
    }

    /// An empty share, to grow as the body arrives.
    pub(crate) fn room_for_body(&self) -> Share {
        self.bodies().quota.share(self.account)
    }

    pub(crate) fn refuse_body(&self) -> ApiError {
        self.bodies().refuse()
    }

    pub(crate) async fn slot(&self) -> Result<Share> {
        self.state.slots[self.class as usize].enter(self.account, self.state.queue_timeout).await
    }

    fn bodies(&self) -> &Gate {
        if self.class == Class::Lease { &self.state.lease_bodies } else { &self.state.bodies }
    }
}
