use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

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

    /// Callers wait in line, and pay only when their turn comes, so one that gives up leaves no debt for the rest.
    pub(super) async fn take(&self) {
        let mut full_at = self.full_at.lock().await;
        let now = Instant::now();
        let paid = now.max(*full_at) + self.interval;
        let wait = (paid - now).saturating_sub(self.burst);
        if !wait.is_zero() {
            sleep(wait).await;
        }
        *full_at = paid;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let throttle = Throttle::new(RateLimit { per_second: 10.0, burst: 3 }).unwrap();
        for _ in 0..2 {
            let (started, mut times) = (Instant::now(), Vec::new());
            for _ in 0..5 {
                throttle.take().await;
                times.push(started.elapsed().as_millis());
            }
            assert_eq!(times, [0, 0, 0, 100, 200]);
            sleep(Duration::from_secs(60)).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn those_who_give_up_spend_nothing() {
        let (throttle, started) = (Throttle::new(RateLimit { per_second: 1.0, burst: 1 }).unwrap(), Instant::now());
        assert_eq!((0..50).filter_map(|_| throttle.take().now_or_never()).count(), 1);
        throttle.take().await;
        assert_eq!(started.elapsed(), Duration::from_secs(1));
    }
}
