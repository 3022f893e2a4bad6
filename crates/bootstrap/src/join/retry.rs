use std::time::Duration;

use coracle_transport::CallError;
use http::StatusCode;

use super::Address;

/// How long one request may take.
pub(super) const PATIENCE: Duration = Duration::from_secs(15);
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Goes round the addresses, and waits longer after each round in which all have failed.
pub(super) struct Rounds<'a> {
    /// Never empty.
    addresses: &'a [Address],
    position: usize,
    failures: usize,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(addresses: &'a [Address]) -> Self {
        Self { addresses, position: 0, failures: 0 }
    }

    pub(super) fn address(&self) -> &'a Address {
        &self.addresses[self.position]
    }

    /// Moves on to the next address, and says how long to wait before trying it.
    pub(super) fn failed(&mut self) -> Duration {
        let count = self.addresses.len();
        (self.position, self.failures) = ((self.position + 1) % count, self.failures + 1);
        if !self.failures.is_multiple_of(count) {
            return Duration::ZERO;
        }
        let wait = (FIRST_WAIT * (1 << (self.failures / count - 1).min(16))).min(LONGEST_WAIT);
        // Nodes that lost a server together should not come back together.
        wait.mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    pub(super) fn succeeded(&mut self) {
        self.failures = 0;
    }
}

pub(super) fn status(error: &CallError) -> Option<StatusCode> {
    match error {
        CallError::Status { code, .. } => Some(*code),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_round_of_failures_waits_and_the_wait_doubles_up_to_a_limit() {
        let addresses = ["127.0.0.1:1", "127.0.0.1:2"].map(|address| address.parse().unwrap());
        let mut rounds = Rounds::new(&addresses);
        for round in 0..100 {
            assert_eq!((rounds.address(), rounds.failed()), (&addresses[0], Duration::ZERO));
            assert_eq!(rounds.address(), &addresses[1]);
            let most = (FIRST_WAIT * (1 << round.min(10))).min(LONGEST_WAIT);
            assert!((most / 2..=most).contains(&rounds.failed()));
        }
        rounds.succeeded();
        assert!(rounds.failed() + rounds.failed() <= FIRST_WAIT);
    }
}
