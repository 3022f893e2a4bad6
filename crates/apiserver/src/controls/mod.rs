//! What a test can do to a server: inject faults, read the record of requests, and advance the clock.
//!
//! ```
//! use coracle_apiserver::{ApiServer, Options, controls::{Fault, Requests}};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut options = Options::default();
//! options.test_controls = true;
//! let server = ApiServer::start(options).await?;
//! let controls = server.controls().ok_or("the controls are off")?;
//!
//! let creates = Requests::all().verb("create").resource("configmaps");
//! let lost = controls.inject(Fault::lost_reply().on(creates.clone()).times(1));
//! assert_eq!((lost.hits(), controls.requests(&creates).len()), (0, 0));
//! # Ok(()) }
//! ```

mod fault;
mod record;
mod requests;
mod visit;

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use coracle_store::Transaction;
pub(crate) use fault::Effect;
pub use fault::{Fault, Injected};
use jiff::Timestamp;
use parking_lot::Mutex;
use record::Record;
pub use requests::{Received, Requests};
use visit::OpenWatch;
pub(crate) use visit::Visit;

use crate::Server;

/// The test controls of one server.
#[derive(Clone)]
pub struct Controls {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(crate) struct State {
    /// In the order of injection, which decides between two that match.
    faults: Vec<Injected>,
    last_fault: u64,
    record: Record,
    /// By their places in the record.
    watches: BTreeMap<u64, Arc<OpenWatch>>,
}

impl Controls {
    pub(crate) fn of(server: &Arc<Server>) -> Option<Self> {
        Some(Self { state: server.controls.clone()?, server: server.clone() })
    }

    /// Applies a fault from now on. Dropping the result does not remove it.
    pub fn inject(&self, fault: Fault) -> Injected {
        if let Some(doubt) = self.doubt(&fault.requests) {
            tracing::warn!("this fault may never apply: {doubt}");
        }
        let mut state = self.state.lock();
        state.last_fault += 1;
        let injected = Injected::new(state.last_fault, fault);
        state.watches.values().for_each(|watch| watch.hold_if_due(&injected));
        state.faults.retain(|fault| !fault.is_removed());
        state.faults.push(injected.clone());
        injected
    }

    /// Removes every fault.
    pub fn clear_faults(&self) {
        self.state.lock().faults.drain(..).for_each(|fault| fault.remove());
    }

    /// Breaks the open watches that match, as a lost connection would, and returns how many there were.
    pub fn cut_watches(&self, watches: &Requests) -> usize {
        let mut state = self.state.lock();
        let matching = state.watches.extract_if(.., |_, watch| watches.matches(&watch.request));
        matching.inspect(|(_, watch)| watch.cut()).count()
    }

    /// Makes every resourceVersion so far too old to watch or to page from, so that clients must list again.
    ///
    /// An open watch goes on, unless it is behind, as one that is held may be.
    pub async fn expire_history(&self) {
        // The newest revision can always be read, so it must be one that no client has seen.
        if let Err(cause) = self.server.store.commit(Transaction::default()).await {
            tracing::warn!("the newest resourceVersion has not expired: {cause}");
        }
        self.server.store.forget_history();
    }

    /// The requests that match, in the order of their arrival. The newest 100,000 requests are kept.
    pub fn requests(&self, requests: &Requests) -> Vec<Received> {
        self.state.lock().record.entries().filter(|request| requests.matches(request)).cloned().collect()
    }

    /// How many requests the record has had no room for since it was cleared.
    pub fn dropped_requests(&self) -> u64 {
        self.state.lock().record.dropped()
    }

    /// Empties the record.
    pub fn clear_requests(&self) {
        self.state.lock().record.clear();
    }

    /// The server's time.
    pub fn now(&self) -> Timestamp {
        self.server.now()
    }

    /// Moves the server's clock forward, for timestamps and for the expiry of tokens and Events. It goes on running.
    ///
    /// Certificates and timeouts keep the system's time. The clock leads that by a thousand years at most.
    pub fn advance(&self, by: Duration) {
        self.server.clock.advance(by);
    }

    pub(crate) fn faults(&self) -> Vec<Injected> {
        self.state.lock().faults.iter().filter(|fault| !fault.is_removed()).cloned().collect()
    }

    /// Why a filter may be mistyped. A resource that is unknown now may be defined later.
    pub(crate) fn doubt(&self, requests: &Requests) -> Option<String> {
        requests.check_spelling().err().or_else(|| requests.check_resource(&self.server.catalog()).err())
    }
}

impl fmt::Debug for Controls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controls").field("faults", &self.faults()).finish_non_exhaustive()
    }
}
