//! What the store keeps under its prefix.
//!
//! | Key | Value |
//! |---|---|
//! | `PREFIX//header` | A [`Header`], in JSON. Every format version must keep this key and its `format` |
//! | `PREFIX//values/COLLECTION/NAME` | A value. In COLLECTION, `%` and `/` are written `%25` and `%2F` |
//! | `PREFIX//shared/NAME` | A value on which replicas agree |
//! | `PREFIX//compaction` | Nothing. The next compaction goes up to the revision of its last write |
//! | `PREFIX//tick` | Nothing. It gives a revision to a transaction that might change nothing else |
//!
//! No prefix holds two slashes in a row, so no store's keys are among another's.

use std::hash::{BuildHasher, RandomState};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    member::{Failure, Kind, Member, QUICK, SLOW},
    wire::{Compare, Entry, Operation, Range, Stamp, Txn, end_of},
};
use crate::{Key, OpenError, Record, Revision};

const FORMAT_VERSION: u64 = 1;
/// Leaves room for any revision of etcd's to be added, within what clients can parse.
pub(super) const MAX_OFFSET: Revision = 1 << 62;

pub(super) struct Layout {
    prefix: String,
    pub(super) root: Bytes,
    pub(super) header: Bytes,
    pub(super) values: Bytes,
    pub(super) compaction: Bytes,
    pub(super) tick: Bytes,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) format: u64,
    /// Tells this store from another that is later made under the same prefix.
    pub(super) id: u64,
    /// The store's revision is etcd's plus this.
    pub(super) offset: Revision,
    pub(super) restoring: bool,
}

impl Header {
    pub(super) fn new() -> Self {
        Self { format: FORMAT_VERSION, id: RandomState::new().hash_one(0) >> 11, offset: 0, restoring: false }
    }

    fn decode(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }
        match serde_json::from_slice(bytes) {
            Ok(Versioned { format }) if format > FORMAT_VERSION => Err(format!(
                "has format version {format}, and this Coracle reads up to {FORMAT_VERSION}; upgrade Coracle"
            )),
            _ => (serde_json::from_slice(bytes).ok().filter(|header: &Self| header.offset <= MAX_OFFSET))
                .ok_or_else(|| "has a damaged header; restore a backup under another prefix".into()),
        }
    }
}

/// The header, as one linearizable read found it.
#[derive(Clone, Copy)]
pub(super) struct Head {
    pub(super) header: Header,
    pub(super) written_at: u64,
    pub(super) stamp: Stamp,
}

impl Head {
    pub(super) fn revision(&self) -> Revision {
        self.stamp.revision + self.header.offset
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (self.header, self.written_at, self.stamp.cluster_id)
            == (other.header, other.written_at, other.stamp.cluster_id)
    }

    pub(super) fn check_whole(&self) -> Result<(), Failure> {
        let unfinished = "a restore into this prefix has not finished; wait for it, or run it again";
        if self.header.restoring { Err(Kind::Incurable.because(unfinished)) } else { Ok(()) }
    }
}

impl Layout {
    pub(super) fn new(given: &str) -> Result<Self, OpenError> {
        let prefix = given.strip_suffix('/').unwrap_or(given);
        if !prefix.starts_with('/') || given.contains("//") || given.contains(char::is_control) {
            return Err(OpenError::Etcd(format!("{given:?} is not a prefix; write a path, such as /coracle")));
        }
        let [root, header, values, compaction, tick] =
            ["", "header", "values/", "compaction", "tick"].map(|name| format!("{prefix}//{name}").into());
        Ok(Self { prefix: prefix.into(), root, header, values, compaction, tick })
    }

    pub(super) fn shared(&self, name: &str) -> Bytes {
        format!("{}//shared/{name}", self.prefix).into()
    }

    pub(super) fn place(&self, collection: &str, name: &str) -> Bytes {
        let escaped = collection.contains(['%', '/']).then(|| collection.replace('%', "%25").replace('/', "%2F"));
        [&self.values[..], escaped.as_deref().unwrap_or(collection).as_bytes(), b"/", name.as_bytes()].concat().into()
    }

    /// The key of what is at `place`, if that is a value.
    pub(super) fn key(&self, place: &[u8]) -> Option<Key> {
        let (collection, name) = str::from_utf8(place.strip_prefix(&self.values[..])?).ok()?.split_once('/')?;
        let unescaped = collection.contains('%').then(|| collection.replace("%2F", "/").replace("%25", "%"));
        Some(Key { collection: unescaped.as_deref().unwrap_or(collection).into(), name: name.into() })
    }

    pub(super) fn decode<T: Record>(&self, entry: &Entry, offset: Revision) -> Result<T, Failure> {
        T::decode(&entry.value, entry.mod_revision + offset).map_err(|cause| {
            let key = String::from_utf8_lossy(&entry.key);
            Kind::Incurable
                .because(format!("the value of {key:?} is damaged ({cause}); repair or delete it with etcdctl"))
        })
    }

    pub(super) fn refusal(&self, predicate: &str) -> Failure {
        Kind::Incurable.because(format!("the prefix {} {predicate}", self.prefix))
    }

    pub(super) async fn read_head(&self, member: &Member) -> Result<Option<Head>, Failure> {
        let mut reply = member.call(&Range::one(&self.header), QUICK).await?;
        let Some(entry) = reply.entries.pop() else { return Ok(None) };
        let header = Header::decode(&entry.value).map_err(|cause| self.refusal(&cause))?;
        Ok(Some(Head { header, written_at: entry.mod_revision, stamp: reply.stamp }))
    }

    /// The condition under which every write is made, so that none lands in a store that was replaced.
    pub(super) fn guard(&self, written_at: u64) -> Compare {
        Compare::written_at(self.header.clone(), written_at)
    }

    pub(super) fn put_header(&self, header: Header) -> Operation {
        Operation::put(self.header.clone(), serde_json::to_vec(&header).unwrap_or_default().into())
    }

    pub(super) async fn read_or_create_head(&self, member: &Member) -> Result<Head, Failure> {
        match self.read_head(member).await? {
            Some(head) => Ok(head),
            None => self.create_head(member, Header::new()).await,
        }
    }

    /// Returns another's header if that came first.
    pub(super) async fn create_head(&self, member: &Member, header: Header) -> Result<Head, Failure> {
        self.check_not_foreign(member).await?;
        member.call(&Txn::new(vec![Compare::nothing_under(&self.root)], vec![self.put_header(header)]), SLOW).await?;
        let headless = || self.refusal("holds data but no header; restore a backup under another prefix");
        self.read_head(member).await?.ok_or_else(headless)
    }

    /// Only stores may have keys under `PREFIX/`. This looks at the first key of each.
    async fn check_not_foreign(&self, member: &Member) -> Result<(), Failure> {
        let mut range = Range { limit: 1, ..Range::under(&format!("{}/", self.prefix).into()) };
        while let Some(Entry { key, .. }) = member.call(&range, SLOW).await?.entries.pop() {
            let Some(slashes) = key.windows(2).position(|pair| pair == b"//") else {
                let key = String::from_utf8_lossy(&key);
                return Err(self.refusal(&format!("holds another program's keys, such as {key:?}; choose another")));
            };
            range.key = end_of(&key[..slashes + 2]).max([&key[..], b"\0"].concat().into());
        }
        Ok(())
    }
}
