use std::time::{Duration, SystemTime};

use tokio::{sync::watch, time::timeout};

/// A timer does not run while the machine is suspended, nor notice that the time has been set.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const MAX_LEAD: Duration = Duration::from_secs(1000 * 365 * 24 * 3600);

/// The system's time, which a test can move forward. Clones share one.
#[derive(Clone, Debug, Default)]
pub struct Clock(watch::Sender<Duration>);

impl Clock {
    /// The time.
    pub fn now(&self) -> SystemTime {
        SystemTime::now() + *self.0.borrow()
    }

    /// Moves it forward, and wakes whatever has become due.
    pub fn advance(&self, by: Duration) {
        self.0.send_modify(|lead| *lead = lead.saturating_add(by).min(MAX_LEAD));
    }

    pub(crate) async fn sleep_until(&self, moment: SystemTime) {
        let mut advances = self.0.subscribe();
        while let Ok(left) = moment.duration_since(self.now()) {
            let _ = timeout(left.min(LONGEST_SLEEP), advances.changed()).await;
        }
    }
}
