use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::{Error, Result, config::RateLimit};

/// A token bucket, kept as the time at which it will be full again.
pub(super) struct Throttle {
    interval: Duration,
    burst: Duration,
    full_at: Mutex<Instant>,
}

impl Throttle {
    pub(super) fn new(limit: RateLimit) -> Result<Self> {
        if !(limit.per_second >= 0.001 && limit.burst > 0) {
            return Err(Error::Config("a rate limit needs a rate of at least 0.001 and a burst of at least 1".into()));
        }
        let interval = Duration::from_secs_f64(limit.per_second.recip());
        Ok(Self { interval, burst: interval * limit.burst, full_at: Mutex::new(Instant::now()) })
    }

    pub(super) async fn take(&self) {
        let wait = {
            let (mut full_at, now) = (self.full_at.lock(), Instant::now());
            *full_at = now.max(*full_at) + self.interval;
            (*full_at - now).saturating_sub(self.burst)
        };
        if !wait.is_zero() {
            sleep(wait).await;
        }
    }
}
