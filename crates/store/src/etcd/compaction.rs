//! Compacting etcd. A replica that sees the compaction key stay the same for a whole interval compacts up to the
//! key's revision, if it is the first to write the key again. So a whole interval of history is always kept.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::sleep;

use super::{
    PATIENCE, Shared,
    member::{Failure, Kind, QUICK, SLOW},
    wire::{Compact, Compare, Operation, Range, Txn},
};

impl<T> Shared<T> {
    pub(super) async fn keep_compacting(&self, interval: Duration) {
        if interval.is_zero() {
            return;
        }
        let mut seen = 0;
        loop {
            sleep(interval).await;
            match self.compact(seen).await {
                Ok(mark) => seen = mark,
                Err(failure) => tracing::warn!("cannot compact etcd: {failure}"),
            }
        }
    }

    /// Takes the key's revision of an interval ago, and returns its present one.
    async fn compact(&self, seen: u64) -> Result<u64, Failure> {
        let link = self.connection.current().map_err(|cause| Kind::TurnedAway.because(cause))?;
        let (member, key) = (&link.member, &self.layout.compaction);
        let found = member.call(&Range::one(key), QUICK).await?;
        let mark = found.entries.first().map_or(0, |entry| entry.mod_revision);
        if mark != seen {
            return Ok(mark);
        }
        let conditions = vec![self.layout.guard(link.head.written_at), Compare::written_at(key.clone(), mark)];
        let claim = Txn::new(conditions, vec![Operation::put(key.clone(), Bytes::new())]);
        let (up_to, next) = match member.call(&claim, PATIENCE).await {
            Ok(reply) if reply.succeeded => (mark, reply.stamp.revision),
            Ok(_) => return Ok(mark),
            // A full etcd takes no claim, and needs compacting most.
            Err(failure) if failure.kind == Kind::NoSpace => (found.stamp.revision, mark),
            Err(failure) => return Err(failure),
        };
        if up_to > 0 {
            match member.call(&Compact { revision: up_to }, SLOW).await {
                Err(failure) if failure.kind != Kind::Compacted => return Err(failure),
                _ => {}
            }
        }
        Ok(next)
    }
}
