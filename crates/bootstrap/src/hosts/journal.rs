//! The records and their latest changes, encoded once. A stream is no more than a position in it.

use std::{collections::VecDeque, sync::OnceLock};

use bytes::Bytes;

use super::{Record, Table, Update, grpc, wire};
use crate::NodeName;

const MAX_CHANGES: usize = 1024;
const MAX_BYTES: usize = 1 << 20;

pub(super) struct Journal {
    /// Tells its cursors from those of other replicas and earlier runs.
    epoch: u64,
    /// How many changes there have been.
    position: u64,
    table: Table,
    changes: VecDeque<Bytes>,
    bytes: usize,
    snapshot: OnceLock<Bytes>,
}

impl Journal {
    pub(super) fn new() -> Self {
        let (position, table, changes, bytes, snapshot) = Default::default();
        Self { epoch: fastrand::u64(..), position, table, changes, bytes, snapshot }
    }

    /// Gives each name its record, or none, as one change. Returns whether anything differed.
    pub(super) fn set(&mut self, wanted: impl IntoIterator<Item = (NodeName, Option<Record>)>) -> bool {
        let (mut records, mut removed) = (Vec::new(), Vec::new());
        for (name, record) in wanted.into_iter().filter(|(name, record)| self.table.get(name) != record.as_ref()) {
            match record {
                Some(record) => records.push(record),
                None => removed.push(name),
            }
        }
        if records.is_empty() && removed.is_empty() {
            return false;
        }
        self.position += 1;
        let frame = grpc::frame(&wire::Update {
            cursor: self.cursor(),
            snapshot: false,
            records: records.iter().map(Into::into).collect(),
            removed: removed.iter().map(ToString::to_string).collect(),
        });
        self.table.apply(Update { cursor: self.cursor(), is_snapshot: false, records, removed });
        self.snapshot.take();
        self.bytes += frame.len();
        self.changes.push_back(frame);
        while self.changes.len() > MAX_CHANGES || self.bytes > MAX_BYTES {
            self.bytes -= self.changes.pop_front().map_or(0, |oldest| oldest.len());
        }
        true
    }

    fn cursor(&self) -> String {
        format!("{:016x}-{}", self.epoch, self.position)
    }

    /// Where a cursor stands, if it is one of this journal's.
    pub(super) fn position_of(&self, cursor: &str) -> Option<u64> {
        cursor.strip_prefix(&format!("{:016x}-", self.epoch))?.parse().ok()
    }

    /// What a reader at `position` needs next, if anything, and where that leaves it.
    pub(super) fn after(&self, position: Option<u64>) -> Option<(Bytes, u64)> {
        let held = self.changes.len() as u64;
        match position.and_then(|position| self.position.checked_sub(position)) {
            Some(0) => None,
            Some(behind) if behind <= held => {
                Some((self.changes[(held - behind) as usize].clone(), self.position - behind + 1))
            }
            _ => Some((self.snapshot.get_or_init(|| self.encode_snapshot()).clone(), self.position)),
        }
    }

    fn encode_snapshot(&self) -> Bytes {
        let records = self.table.records().map(Into::into).collect();
        grpc::frame(&wire::Update { cursor: self.cursor(), snapshot: true, records, removed: Vec::new() })
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn a_reader_gets_changes_while_they_are_held_and_otherwise_a_snapshot() {
        let (mut journal, name) = (Journal::new(), "one".parse::<NodeName>().unwrap());
        let last = MAX_CHANGES as u64 + 10;
        for step in 1..=last {
            let addresses = vec![Ipv4Addr::from_bits(step as u32).into()];
            let wanted = [(name.clone(), Some(Record { name: name.clone(), addresses, is_control_plane: false }))];
            assert!(journal.set(wanted.clone()));
            assert!(!journal.set(wanted));
        }
        let after = |position| {
            let (frame, reached) = journal.after(position)?;
            let update: wire::Update = grpc::unframe(&mut frame.into(), MAX_BYTES).unwrap().unwrap();
            assert_eq!(journal.position_of(&update.cursor), Some(reached));
            Some((update.snapshot, reached))
        };
        assert_eq!(after(Some(last)), None);
        assert_eq!(after(Some(last - 1)), Some((false, last)));
        assert_eq!(after(Some(10)), Some((false, 11)));
        for lost in [None, Some(9), Some(last + 1), Some(u64::MAX)] {
            assert_eq!(after(lost), Some((true, last)));
        }
    }
}
