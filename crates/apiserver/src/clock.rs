//! The server's time, which a test can move forward.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;

/// Later times could not be written in RFC 3339, once a token's lifetime is added to them.
const MAX_LEAD: Duration = Duration::from_secs(1000 * 365 * 24 * 3600);

#[derive(Default)]
pub(crate) struct Clock {
    /// How far it is ahead of the system's.
    lead: watch::Sender<Duration>,
}

impl Clock {
    pub(crate) fn now(&self) -> Timestamp {
        Timestamp::now().saturating_add(*self.lead.borrow()).unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn advance(&self, by: Duration) {
        self.lead.send_modify(|lead| *lead = lead.saturating_add(by).min(MAX_LEAD));
    }

    /// Changes at each advance, for those who sleep until a time.
    pub(crate) fn advances(&self) -> watch::Receiver<Duration> {
        self.lead.subscribe()
    }

    pub(crate) fn fork(&self) -> Self {
        Self { lead: watch::Sender::new(*self.lead.borrow()) }
    }
}
