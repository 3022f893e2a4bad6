//! The order of the faults, and when there have been enough.

use std::{fmt, time::Duration};

use fastrand::Rng;

use super::{Fault, Reach};
use crate::torture::{Options, Store};

/// Dealt from a shuffled deck, every fault comes up before any comes up again.
pub struct Deck {
    full: Vec<Fault>,
    left: Vec<Fault>,
    dealt: usize,
    kills: u64,
    least_kills: u64,
    least_time: Duration,
    rng: Rng,
}

/// Faults that happen together.
pub struct Step {
    pub faults: Vec<Fault>,
    /// Chooses their victims and lengths.
    pub rng: Rng,
}

impl Deck {
    pub fn new(mut full: Vec<Fault>, options: &Options, rng: Rng) -> Self {
        if options.kills > 0 && options.store == Store::File {
            // Half of the deck, so that the other faults do not take up most of the run.
            full.resize((2 * full.len()).saturating_sub(2).max(1), Fault::Kill);
        }
        Self {
            full,
            left: Vec::new(),
            dealt: 0,
            kills: 0,
            least_kills: options.kills,
            least_time: options.duration,
            rng,
        }
    }

    pub fn kills(&self) -> u64 {
        self.kills
    }

    pub fn is_finished(&self, elapsed: Duration) -> bool {
        self.dealt >= self.full.len() && self.kills >= self.least_kills && elapsed >= self.least_time
    }

    pub fn deal(&mut self) -> Step {
        if self.left.is_empty() {
            self.left.clone_from(&self.full);
            self.rng.shuffle(&mut self.left);
        }
        let mut faults = Vec::from_iter(self.left.pop());
        let is_apart = |next: &mut Fault| {
            matches!(
                (faults[0].reach(), next.reach()),
                (Reach::Replica, Reach::Member) | (Reach::Member, Reach::Replica)
            )
        };
        let second = self.left.pop_if(is_apart);
        faults.extend(second);
        self.dealt += faults.len();
        self.kills += faults.iter().filter(|fault| matches!(fault, Fault::Kill | Fault::KillAll)).count() as u64;
        Step { faults, rng: self.rng.fork() }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.faults.iter().map(Fault::to_string).collect::<Vec<_>>().join(" + "))
    }
}
