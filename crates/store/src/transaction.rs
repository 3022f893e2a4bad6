use std::{sync::Arc, time::Duration};

use bytes::Bytes;

use crate::{CommitError, Key, Record, Revision, Write};

/// Conditions and writes that commit together.
#[derive(Debug, Default)]
#[must_use]
pub struct Transaction {
    pub(crate) conditions: Vec<(Key, Option<Revision>)>,
    pub(crate) writes: Vec<Write>,
    /// The places in `writes` of the values that expire.
    pub(crate) lifetimes: Vec<(usize, Duration)>,
}

impl Transaction {
    /// Requires that `key` was last written at `revision` or, given `None`, that it does not exist.
    pub fn when(mut self, key: Key, revision: Option<Revision>) -> Self {
        self.conditions.push((key, revision));
        self
    }

    /// Writes a value.
    pub fn put(mut self, key: Key, bytes: Bytes) -> Self {
        self.writes.push((key, Some(bytes)));
        self
    }

    /// Writes a value that a [shared](crate::Store::is_shared) store removes after `ttl`, or a little later, unless
    /// it is written again. Other stores keep it, so there the caller must remove it.
    pub fn put_expiring(mut self, key: Key, bytes: Bytes, ttl: Duration) -> Self {
        self.lifetimes.push((self.writes.len(), ttl));
        self.put(key, bytes)
    }

    /// Removes a value, if there is one.
    pub fn delete(mut self, key: Key) -> Self {
        self.writes.push((key, None));
        self
    }

    /// Checks the conditions and decodes the values, so that nothing unreadable is ever stored.
    pub(crate) fn prepare<T: Record>(
        &self,
        revision: Revision,
        last_written: impl Fn(&Key) -> Option<Revision>,
    ) -> Result<Prepared<T>, CommitError> {
        if self.conditions.iter().any(|(key, expected)| last_written(key) != *expected) {
            return Err(CommitError::Conflict);
        }
        let decode = |(key, bytes): &Write| {
            let record = bytes.as_ref().map(|bytes| T::decode(bytes, revision).map(Arc::new)).transpose();
            Ok((key.clone(), record.map_err(CommitError::Backend)?))
        };
        Ok(Prepared { revision, records: self.writes.iter().map(decode).collect::<Result<_, _>>()? })
    }
}

/// A transaction whose conditions hold, ready for the cache.
pub(crate) struct Prepared<T> {
    pub(crate) revision: Revision,
    pub(crate) records: Vec<(Key, Option<Arc<T>>)>,
}

impl<T> Prepared<T> {
    pub(crate) fn committed(self) -> Committed<T> {
        Committed {
            revision: self.revision,
            stored: self.records.into_iter().filter_map(|(_, record)| record).collect(),
        }
    }
}

/// What a transaction did.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Committed<T> {
    /// Its revision.
    pub revision: Revision,
    /// What each `put` stored, in order.
    pub stored: Vec<Arc<T>>,
}
