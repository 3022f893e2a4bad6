//! A transaction as etcd takes it, and what each answer means.

use std::{collections::HashSet, sync::Arc};

use bytes::Bytes;
use tokio::time::{Instant, sleep};

use super::{
    PATIENCE, Shared,
    link::Link,
    member::{Failure, Kind, QUICK},
    options::RETRY_PAUSE,
    wire::{Compare, Operation, Txn, TxnReply},
};
use crate::{CommitError, Committed, Key, Record, Revision, Transaction};

const NO_SPACE: &str =
    "etcd has reached its quota; delete objects or raise the quota, then compact, defragment and disarm its alarm";

impl<T: Record> Shared<T> {
    pub(crate) async fn commit(&self, transaction: &Transaction) -> Result<Committed<T>, CommitError> {
        // A value that cannot be read would stop every replica.
        for bytes in transaction.writes.iter().filter_map(|(_, bytes)| bytes.as_ref()) {
            T::decode(bytes, 1).map_err(CommitError::Backend)?;
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            let link = self.connection.link(deadline).await.map_err(CommitError::Unavailable)?;
            let known = self.cache.revision();
            let failure = match self.send(&link, transaction, deadline).await {
                Ok(reply) => return self.settle(&link, transaction, known, reply).await,
                Err(failure) => failure,
            };
            let cause = format!("etcd at {}: {failure}", link.member.url);
            match failure.kind {
                Kind::TurnedAway => self.connection.abandon(&link, &failure.message),
                Kind::NoLease => self.leases.forget().await,
                Kind::Unanswered | Kind::Compacted => return Err(CommitError::Unknown(cause)),
                Kind::Incurable => return Err(CommitError::Backend(cause)),
                Kind::NoSpace => return Err(self.out_of_space(transaction, known).await),
                Kind::TooLarge => {
                    let limits = "see etcd's --max-request-bytes (1.5 MiB by default) and --max-txn-ops";
                    return Err(CommitError::TooLarge(format!("{failure}; {limits}")));
                }
            }
            if Instant::now() + RETRY_PAUSE >= deadline {
                return Err(CommitError::Unavailable(cause));
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn send(&self, link: &Link, transaction: &Transaction, deadline: Instant) -> Result<TxnReply, Failure> {
        let place = |key: &Key| self.layout.place(&key.collection, &key.name);
        let mut conditions = vec![self.layout.guard(link.head.written_at)];
        for (key, revision) in &transaction.conditions {
            // No key was written at a revision from before the offset, nor at the last that etcd could reach.
            let in_etcd = |revision: Revision| revision.checked_sub(link.head.header.offset).filter(|at| *at > 0);
            let expected = revision.map_or(0, |revision| in_etcd(revision).unwrap_or(i64::MAX as u64));
            conditions.push(Compare::written_at(place(key), expected));
        }
        let (mut operations, mut written, mut surely_changes) = (Vec::new(), HashSet::new(), false);
        // etcd takes a key only once, so the last write to each stands for all.
        for (index, (key, bytes)) in transaction.writes.iter().enumerate().rev() {
            if !written.insert(key) {
                continue;
            }
            let must_exist = |(required, revision): &(Key, Option<Revision>)| required == key && revision.is_some();
            surely_changes |= bytes.is_some() || transaction.conditions.iter().any(must_exist);
            operations.push(match (bytes, transaction.lifetimes.iter().find(|(expiring, _)| *expiring == index)) {
                (None, _) => Operation::delete(place(key)),
                (Some(bytes), None) => Operation::put(place(key), bytes.clone()),
                (Some(bytes), Some((_, ttl))) => {
                    Operation::put_leased(place(key), bytes.clone(), self.leases.lasting(*ttl, &link.member).await?)
                }
            });
        }
        operations.reverse();
        // Only when needed, because a full etcd takes deletions but no put.
        if !surely_changes {
            operations.push(Operation::put(self.layout.tick.clone(), Bytes::new()));
        }
        let patience = deadline.saturating_duration_since(Instant::now()).max(QUICK);
        link.member.call(&Txn::new(conditions, operations), patience).await
    }

    /// Answers once the cache shows the write, or the one that beat it. `known` was its revision before sending.
    async fn settle(
        &self,
        link: &Arc<Link>,
        transaction: &Transaction,
        known: Revision,
        reply: TxnReply,
    ) -> Result<Committed<T>, CommitError> {
        let revision = reply.stamp.revision + link.head.header.offset;
        let failed = if reply.succeeded { CommitError::Unknown } else { CommitError::Unavailable };
        if reply.stamp.cluster_id != link.head.stamp.cluster_id || revision < known + u64::from(reply.succeeded) {
            self.connection.abandon(link, "its data was replaced");
            return Err(failed("etcd's data was replaced".into()));
        }
        if !self.connection.reach(revision, Instant::now() + PATIENCE).await {
            return Err(failed(self.why_late()));
        }
        if !reply.succeeded {
            return Err(CommitError::Conflict);
        }
        let puts = transaction.writes.iter().filter_map(|(key, bytes)| Some((key, bytes.as_ref()?)));
        let stored = puts.map(|(key, bytes)| {
            let is_only_write = || transaction.writes.iter().filter(|(other, _)| other == key).count() == 1;
            let cached = self.cache.get(&key.collection, &key.name);
            let cached = cached.filter(|record| record.revision() == revision && is_only_write());
            cached.map_or_else(|| T::decode(bytes, revision).map(Arc::new), Ok)
        });
        Ok(Committed { revision, stored: stored.collect::<Result<_, _>>().map_err(CommitError::Unknown)? })
    }

    /// etcd carries out the write that crosses its quota and reports failure all the same, so only a look can tell.
    async fn out_of_space(&self, transaction: &Transaction, known: Revision) -> CommitError {
        let is_untouched = |(key, _): &(Key, _)| self.cache.is_unchanged_since(key, known);
        match self.catch_up().await {
            Ok(()) if transaction.writes.iter().all(is_untouched) => CommitError::Full(NO_SPACE.into()),
            _ => CommitError::Unknown(NO_SPACE.into()),
        }
    }
}
