//! Filling an empty prefix. The header says that a restore is under way until the last value is in.

use bytes::Bytes;

use super::{
    EtcdOptions,
    layout::{Header, Layout, MAX_OFFSET},
    member::{Failure, Member, SLOW},
    wire::{Compare, Operation, Txn},
};
use crate::{Key, OpenError, Record, Revision};

const BATCH_BYTES: usize = 512 << 10;
const BATCH_VALUES: usize = 512;

pub(crate) async fn restore<T: Record>(
    options: &EtcdOptions,
    values: impl Iterator<Item = Result<(Key, Bytes), String>>,
    floor: Revision,
) -> Result<(), OpenError> {
    if floor > MAX_OFFSET {
        return Err(OpenError::Etcd(format!("revision {floor} is too high to go on from")));
    }
    let layout = &Layout::new(&options.prefix)?;
    let restore = options.wait_for(&options.dialers()?, |member| Restore::begin(layout, member, floor)).await?;
    let unfinished = |cause: String| OpenError::Etcd(format!("the restore did not finish ({cause}); run it again"));
    let (mut batch, mut batch_bytes) = (Vec::new(), 0);
    for value in values {
        let (Key { collection, name }, bytes) = value.map_err(unfinished)?;
        T::decode(&bytes, 1).map_err(|cause| unfinished(format!("{collection} {name:?}: {cause}")))?;
        let place = layout.place(&collection, &name);
        let size = place.len() + bytes.len();
        if !batch.is_empty() && (batch_bytes + size > BATCH_BYTES || batch.len() == BATCH_VALUES) {
            restore.write(std::mem::take(&mut batch)).await.map_err(unfinished)?;
            batch_bytes = 0;
        }
        batch_bytes += size;
        batch.push(Operation::put(place, bytes));
    }
    batch.push(layout.put_header(Header { restoring: false, ..restore.header }));
    restore.write(batch).await.map_err(unfinished)
}

struct Restore<'a> {
    layout: &'a Layout,
    member: Member,
    header: Header,
    begun_at: u64,
}

impl<'a> Restore<'a> {
    /// Takes over from a restore that did not finish, which then can write no more.
    async fn begin(layout: &'a Layout, member: Member, floor: Revision) -> Result<Self, Failure> {
        let head = match layout.read_head(&member).await? {
            Some(head) => head,
            None => layout.create_head(&member, Header { restoring: true, ..Header::new() }).await?,
        };
        let header = Header { restoring: true, offset: head.header.offset.max(floor), ..head.header };
        let (mut conditions, mut operations) = (vec![layout.guard(head.written_at)], vec![layout.put_header(header)]);
        match head.header.restoring {
            true => operations.push(Operation::delete_under(&layout.values)),
            false => conditions.push(Compare::nothing_under(&layout.values)),
        }
        let reply = member.call(&Txn::new(conditions, operations), SLOW).await?;
        if !reply.succeeded {
            return Err(layout.refusal("already holds data; restore under another prefix"));
        }
        Ok(Self { layout, member, header, begun_at: reply.stamp.revision })
    }

    async fn write(&self, batch: Vec<Operation>) -> Result<(), String> {
        match self.member.call(&Txn::new(vec![self.layout.guard(self.begun_at)], batch), SLOW).await {
            Ok(reply) if reply.succeeded => Ok(()),
            Ok(_) => Err("another restore took over".into()),
            Err(failure) => Err(format!("{}: {failure}", self.member.url)),
        }
    }
}
