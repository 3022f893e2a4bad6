//! The newest requests, in the order of their arrival.

use std::collections::VecDeque;

use super::Received;

const CAPACITY: usize = 100_000;

#[derive(Default)]
pub(super) struct Record {
    entries: VecDeque<Received>,
    /// The place of the oldest entry. No place is used twice.
    first: u64,
    dropped: u64,
}

impl Record {
    /// Returns the request's place.
    pub(super) fn push(&mut self, request: Received) -> u64 {
        if self.entries.len() == CAPACITY {
            self.entries.pop_front();
            (self.first, self.dropped) = (self.first + 1, self.dropped + 1);
        }
        self.entries.push_back(request);
        self.first + self.entries.len() as u64 - 1
    }

    pub(super) fn get_mut(&mut self, place: u64) -> Option<&mut Received> {
        self.entries.get_mut(place.checked_sub(self.first)?.try_into().ok()?)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Received> {
        self.entries.iter()
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped
    }

    pub(super) fn clear(&mut self) {
        *self = Self { first: self.first + self.entries.len() as u64, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_record_drops_the_oldest_and_counts_them() {
        let mut record = Record::default();
        let places: Vec<_> = (0..CAPACITY + 2).map(|_| record.push(Received::default())).collect();
        assert_eq!((record.entries().count(), record.dropped()), (CAPACITY, 2));
        assert!(record.get_mut(places[1]).is_none() && record.get_mut(places[2]).is_some());
        record.clear();
        let place = record.push(Received::default());
        assert!(!places.contains(&place) && record.get_mut(places[CAPACITY]).is_none());
        assert_eq!(record.dropped(), 0);
    }
}
