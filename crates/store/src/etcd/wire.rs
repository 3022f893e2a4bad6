//! The part of etcd's gRPC API that the store uses. Fields that it never sets or reads are left out.

use bytes::Bytes;
use prost::{Message, Oneof};

/// A request that is answered once.
pub(super) trait Call: Message {
    const PATH: &str;
    type Reply: Message + Default;
}

macro_rules! calls {
    ($($path:literal: $request:ty => $reply:ty,)*) => {$(
        impl Call for $request {
            const PATH: &str = concat!("/etcdserverpb.", $path);
            type Reply = $reply;
        }
    )*};
}

calls! {
    "KV/Range": Range => RangeReply,
    "KV/Txn": Txn => TxnReply,
    "KV/Compact": Compact => (),
    "Lease/LeaseGrant": Grant => GrantReply,
    "Maintenance/Status": Status => StatusReply,
}

pub(super) const WATCH_PATH: &str = "/etcdserverpb.Watch/Watch";

#[derive(Clone, Copy, Message)]
pub(super) struct Stamp {
    #[prost(uint64, tag = "1")]
    pub cluster_id: u64,
    #[prost(uint64, tag = "3")]
    pub revision: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Entry {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(uint64, tag = "3")]
    pub mod_revision: u64,
    /// 1 for a create, and 0 for a deletion.
    #[prost(uint64, tag = "4")]
    pub version: u64,
    #[prost(bytes = "bytes", tag = "5")]
    pub value: Bytes,
}

#[derive(Clone, Message)]
pub(super) struct Range {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub end: Bytes,
    #[prost(uint64, tag = "3")]
    pub limit: u64,
    #[prost(uint64, tag = "4")]
    pub revision: u64,
}

impl Range {
    pub(super) fn one(key: &Bytes) -> Self {
        Self { key: key.clone(), ..Self::default() }
    }

    pub(super) fn under(folder: &Bytes) -> Self {
        Self { end: end_of(folder), ..Self::one(folder) }
    }
}

/// The first key after all those that start with `folder`, which ends in a slash.
pub(super) fn end_of(folder: &[u8]) -> Bytes {
    [folder.strip_suffix(b"/").unwrap_or(folder), b"0"].concat().into()
}

#[derive(Message)]
pub(super) struct RangeReply {
    #[prost(message, required, tag = "1")]
    pub stamp: Stamp,
    #[prost(message, repeated, tag = "2")]
    pub entries: Vec<Entry>,
    #[prost(bool, tag = "3")]
    pub more: bool,
}

#[derive(Clone, Message)]
pub(super) struct Put {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
    #[prost(int64, tag = "3")]
    lease: i64,
}

#[derive(Clone, Message)]
pub(super) struct Delete {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    end: Bytes,
}

#[derive(Clone, Message)]
pub(super) struct Operation {
    #[prost(oneof = "Action", tags = "2, 3, 4")]
    action: Option<Action>,
}

#[derive(Clone, Oneof)]
enum Action {
    #[prost(message, tag = "2")]
    Put(Put),
    #[prost(message, tag = "3")]
    Delete(Delete),
    #[prost(message, tag = "4")]
    Nested(Txn),
}

impl Operation {
    pub(super) fn put(key: Bytes, value: Bytes) -> Self {
        Self::put_leased(key, value, 0)
    }

    pub(super) fn put_leased(key: Bytes, value: Bytes, lease: i64) -> Self {
        Self { action: Some(Action::Put(Put { key, value, lease })) }
    }

    pub(super) fn delete(key: Bytes) -> Self {
        Self { action: Some(Action::Delete(Delete { key, end: Bytes::new() })) }
    }

    pub(super) fn delete_under(folder: &Bytes) -> Self {
        Self { action: Some(Action::Delete(Delete { key: folder.clone(), end: end_of(folder) })) }
    }
}

#[derive(Clone, Message)]
pub(super) struct Compare {
    #[prost(int32, tag = "2")]
    target: i32,
    #[prost(bytes = "bytes", tag = "3")]
    key: Bytes,
    /// One of a `oneof`, so it is sent even if zero.
    #[prost(uint64, optional, tag = "6")]
    mod_revision: Option<u64>,
    #[prost(bytes = "bytes", tag = "64")]
    end: Bytes,
}

impl Compare {
    /// A key that does not exist was written at 0.
    pub(super) fn written_at(key: Bytes, revision: u64) -> Self {
        const MOD_REVISION: i32 = 2;
        Self { target: MOD_REVISION, key, mod_revision: Some(revision), end: Bytes::new() }
    }

    pub(super) fn nothing_under(folder: &Bytes) -> Self {
        Self { end: end_of(folder), ..Self::written_at(folder.clone(), 0) }
    }
}

#[derive(Clone, Message)]
pub(super) struct Txn {
    #[prost(message, repeated, tag = "1")]
    conditions: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    operations: Vec<Operation>,
}

impl Txn {
    /// etcd's default limit on the length of a list plus that of any list nested in it.
    const MAX_OPERATIONS: usize = 128;

    /// Nesting lets up to 4,096 operations pass etcd's limit.
    pub(super) fn new(conditions: Vec<Compare>, mut operations: Vec<Operation>) -> Self {
        if operations.len() > Self::MAX_OPERATIONS {
            let nest = |part: &[Operation]| Action::Nested(Self::new(Vec::new(), part.into()));
            let parts = operations.chunks(Self::MAX_OPERATIONS / 2);
            operations = parts.map(|part| Operation { action: Some(nest(part)) }).collect();
        }
        Self { conditions, operations }
    }
}

#[derive(Message)]
pub(super) struct TxnReply {
    #[prost(message, required, tag = "1")]
    pub stamp: Stamp,
    #[prost(bool, tag = "2")]
    pub succeeded: bool,
}

#[derive(Message)]
pub(super) struct Compact {
    #[prost(uint64, tag = "1")]
    pub revision: u64,
}

#[derive(Message)]
pub(super) struct Grant {
    #[prost(uint64, tag = "1")]
    pub seconds: u64,
}

#[derive(Message)]
pub(super) struct GrantReply {
    #[prost(int64, tag = "2")]
    pub lease: i64,
}

#[derive(Message)]
pub(super) struct Status {}

#[derive(Message)]
pub(super) struct StatusReply {
    #[prost(string, tag = "2")]
    pub version: String,
}

/// Exactly one field is set.
#[derive(Message)]
pub(super) struct WatchRequest {
    #[prost(message, optional, tag = "1")]
    pub create: Option<CreateWatch>,
    #[prost(message, optional, tag = "3")]
    pub progress: Option<()>,
}

#[derive(Message)]
pub(super) struct CreateWatch {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub end: Bytes,
    #[prost(uint64, tag = "3")]
    pub start_revision: u64,
    #[prost(bool, tag = "6")]
    pub with_previous: bool,
}

#[derive(Message)]
pub(super) struct WatchReply {
    #[prost(message, required, tag = "1")]
    pub stamp: Stamp,
    #[prost(bool, tag = "3")]
    pub created: bool,
    #[prost(bool, tag = "4")]
    pub canceled: bool,
    #[prost(uint64, tag = "5")]
    pub compact_revision: u64,
    #[prost(string, tag = "6")]
    pub cancel_reason: String,
    #[prost(message, repeated, tag = "11")]
    pub events: Vec<Event>,
}

#[derive(Message)]
pub(super) struct Event {
    /// On the wire this is an enum of two values.
    #[prost(bool, tag = "1")]
    pub deleted: bool,
    #[prost(message, required, tag = "2")]
    pub entry: Entry,
    #[prost(message, optional, tag = "3")]
    pub previous: Option<Entry>,
}
