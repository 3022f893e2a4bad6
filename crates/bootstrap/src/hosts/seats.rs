//! A limit on the streams that one node has open.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::NodeName;

/// A node needs one. The rest are for those that it has lost, and the server has not yet noticed.
const MAX_STREAMS_PER_NODE: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Seats(Arc<Mutex<HashMap<NodeName, usize>>>);

/// One stream's place, until it is dropped.
pub(super) struct Seat(Seats, NodeName);

impl Seats {
    pub(super) fn take(&self, node: &NodeName) -> Option<Seat> {
        let mut by_node = self.0.lock();
        let taken = Some(by_node.entry(node.clone()).or_default()).filter(|taken| **taken < MAX_STREAMS_PER_NODE)?;
        *taken += 1;
        Some(Seat(self.clone(), node.clone()))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let Self(Seats(by_node), node) = self;
        let mut by_node = by_node.lock();
        match by_node.get_mut(node) {
            Some(taken) if *taken > 1 => *taken -= 1,
            _ => drop(by_node.remove(node)),
        }
    }
}
