//! A limit on failed attempts from each client address. Successes are never counted.

use std::{
    hash::{BuildHasher, RandomState},
    net::{IpAddr, Ipv6Addr},
    time::SystemTime,
};

use parking_lot::Mutex;

use crate::Clock;

const BURST: u32 = 30;
/// After the burst, one more failure is allowed this often.
pub(super) const INTERVAL_SECONDS: u32 = 2;
/// Requests that were let in together can all fail later, as when a network breaks. That must not bar it for hours.
const MAX_DEBT_SECONDS: u32 = 600;
/// Addresses that share a slot share its allowance, which keeps the memory fixed however many there are.
const SLOTS: usize = 1 << 15;

#[derive(Clone, Copy, Default)]
struct Slot {
    /// How many seconds it will take for the failures to be forgiven, counted from `since`.
    debt: u32,
    since: u32,
}

impl Slot {
    fn debt_at(self, now: u32) -> u32 {
        // A clock that is set back must not lengthen the wait.
        self.debt.saturating_sub(now.abs_diff(self.since))
    }
}

pub(super) struct Failures {
    /// Empty until the first failure.
    slots: Mutex<Vec<Slot>>,
    hasher: RandomState,
}

impl Failures {
    pub(super) fn new() -> Self {
        Self { slots: Mutex::default(), hasher: RandomState::new() }
    }

    pub(super) fn bars(&self, client: IpAddr, now: SystemTime) -> bool {
        let slot = self.slots.lock().get(self.index(client)).copied().unwrap_or_default();
        slot.debt_at(seconds(now)) > (BURST - 1) * INTERVAL_SECONDS
    }

    pub(super) fn count(&self, client: IpAddr, now: SystemTime) {
        let (mut slots, now) = (self.slots.lock(), seconds(now));
        slots.resize(SLOTS, Slot::default());
        let slot = &mut slots[self.index(client)];
        *slot = Slot { debt: (slot.debt_at(now) + INTERVAL_SECONDS).min(MAX_DEBT_SECONDS), since: now };
    }

    fn index(&self, client: IpAddr) -> usize {
        // One machine can pick any address of its /64.
        let network = match client.to_canonical() {
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
            ip @ IpAddr::V4(_) => ip,
        };
        self.hasher.hash_one(network) as usize % SLOTS
    }
}

/// The attempts of one client.
#[derive(Clone, Copy)]
pub(crate) struct Attempts<'a> {
    pub(super) failures: &'a Failures,
    pub(super) clock: &'a Clock,
    pub(super) client: IpAddr,
}

impl Attempts<'_> {
    pub(crate) fn are_barred(self) -> bool {
        self.failures.bars(self.client, self.clock.now())
    }

    pub(crate) fn count_failure(self) {
        self.failures.count(self.client, self.clock.now());
    }
}

fn seconds(time: SystemTime) -> u32 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |age| age.as_secs() as u32)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn failures_bar_one_network_until_they_are_forgiven() {
        let (failures, now) = (Failures::new(), SystemTime::now());
        let ip = |text: &str| text.parse::<IpAddr>().unwrap();
        for host in 0..BURST {
            assert!(!failures.bars(ip("2001:db8::"), now));
            failures.count(ip(&format!("2001:db8::{host}")), now);
        }
        assert!(failures.bars(ip("2001:db8::ffff"), now));
        assert!((1..=3).any(|network| !failures.bars(ip(&format!("2001:db8:{network}::")), now)));
        assert!(!failures.bars(ip("2001:db8::"), now + Duration::from_secs(INTERVAL_SECONDS.into())));
    }

    #[test]
    fn no_number_of_failures_bars_for_more_than_ten_minutes() {
        let (failures, now, client) = (Failures::new(), SystemTime::now(), IpAddr::from([192, 0, 2, 1]));
        (0..10_000).for_each(|_| failures.count(client, now));
        assert!(failures.bars(client, now + Duration::from_secs(500)));
        assert!(!failures.bars(client, now + Duration::from_secs(600)));
    }
}
