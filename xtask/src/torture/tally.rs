//! How often each thing happened.

use std::{cell::RefCell, collections::BTreeMap, fmt};

#[derive(Default)]
pub struct Tally(RefCell<BTreeMap<String, u64>>);

impl Tally {
    pub fn count(&self, what: &str) {
        self.add(what, 1);
    }

    pub fn add(&self, what: &str, times: u64) {
        *self.0.borrow_mut().entry(what.into()).or_default() += times;
    }

    pub fn of(&self, what: &str) -> u64 {
        self.0.borrow().get(what).copied().unwrap_or(0)
    }

    pub fn absorb(&self, other: &Self) {
        other.0.borrow().iter().for_each(|(what, times)| self.add(what, *times));
    }

    pub fn lacking<'a>(&self, needed: &[&'a str]) -> Vec<&'a str> {
        needed.iter().copied().filter(|what| self.of(what) == 0).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.borrow().iter().try_for_each(|(what, times)| writeln!(f, "{times:8}  {what}"))
    }
}
