use std::time::Duration;

/// A delay that doubles with each failure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub(crate) first: Duration,
    pub(crate) longest: Duration,
}

impl Backoff {
    pub(crate) fn after(self, earlier_failures: u32) -> Duration {
        self.first.saturating_mul(1 << earlier_failures.min(31)).min(self.longest)
    }
}

/// Up to twice as long, so that those who failed together do not come back together.
pub(crate) fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64())
}
