//! The one task that changes the cache. It picks a member, checks that the member's history continues the cache's,
//! and follows one watch over the prefix.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use coracle_transport::{Body, Dialer, grpc};
use futures_util::stream;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use super::{
    Shared,
    layout::{Head, Header, Layout},
    link::Link,
    member::{Failure, Kind, Member, QUICK, Replies, SLOW},
    options::RETRY_PAUSE,
    wire::{CreateWatch, Entry, Event, Range, Txn, WATCH_PATH, WatchReply, WatchRequest, end_of},
};
use crate::{Key, Record, Revision, transaction::Prepared};

/// After etcd loses history, revisions skip this many, since another replica may have seen more of it than this one.
const ROLLBACK_MARGIN: Revision = 1_000_000_000;
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// What the cache was built from.
pub(super) struct Origin {
    head: Head,
    /// The last put. An etcd that went back to a backup, and has since passed the cache's revision, lacks it.
    witness: Entry,
    witness_deleted_at: Option<u64>,
}

/// Reads every value at the revision of `head`.
pub(super) async fn load<T: Record>(
    layout: &Layout,
    member: &Member,
    head: Head,
) -> Result<(Origin, Vec<(Key, T)>), Failure> {
    head.check_whole()?;
    let (mut records, mut witness) = (Vec::<(Key, T)>::new(), Entry::default());
    let visit = |entry: &Entry| {
        if entry.mod_revision > witness.mod_revision {
            witness = entry.clone();
        }
        if let Some(key) = layout.key(&entry.key) {
            records.push((key, layout.decode(entry, head.header.offset)?));
        }
        Ok(())
    };
    member.scan(Range { revision: head.stamp.revision, ..Range::under(&layout.root) }, visit).await?;
    Ok((Origin { head, witness, witness_deleted_at: None }, records))
}

impl Origin {
    pub(super) fn revision(&self) -> Revision {
        self.head.revision()
    }
}

pub(super) struct Feed<T> {
    pub(super) shared: Arc<Shared<T>>,
    pub(super) origin: Origin,
    /// The watch cannot go on from the cache's revision.
    pub(super) must_load: bool,
}

impl<T: Record> Feed<T> {
    pub(super) async fn run(mut self, dialers: Vec<Dialer>, mut watch: (Arc<Link>, Replies)) {
        let mut turn = dialers.iter().position(|dialer| Member::new(dialer).url == watch.0.member.url).unwrap_or(0);
        loop {
            let lost = self.follow(watch).await;
            self.shared.connection.set(Err(lost.clone()));
            tracing::warn!("{lost}; connecting again");
            let (mut pause, mut reported) = (Duration::ZERO, vec![lost]);
            watch = 'connected: loop {
                sleep(pause).await;
                for _ in 0..dialers.len() {
                    turn = (turn + 1) % dialers.len();
                    let member = Member::new(&dialers[turn]);
                    let cause = match self.resume(&member).await {
                        Ok(watch) => break 'connected watch,
                        Err(failure) => format!("etcd at {}: {failure}", member.url),
                    };
                    self.shared.connection.set(Err(cause.clone()));
                    if !reported.contains(&cause) {
                        tracing::warn!("{cause}");
                        reported.push(cause);
                    }
                }
                pause = LONGEST_PAUSE.min(pause + RETRY_PAUSE);
            };
            self.shared.connection.set(Ok(watch.0.clone()));
            tracing::info!("connected to etcd at {}", watch.0.member.url);
        }
    }

    async fn resume(&mut self, member: &Member) -> Result<(Arc<Link>, Replies), Failure> {
        member.check_version().await?;
        let mut head = self.read_head(member).await?;
        let (known, same) = (self.shared.cache.revision(), head.is_same_as(&self.origin.head));
        let went_back = match same {
            true => head.revision() < known || !self.finds_witness(member).await?,
            false => head.revision() <= known || head.header == self.origin.head.header,
        };
        if went_back {
            tracing::warn!(
                "etcd was restored from a backup, or replaced; later writes are lost, and revisions skip ahead"
            );
            let (layout, offset) = (&self.shared.layout, known.max(head.revision()) + ROLLBACK_MARGIN);
            let moved = layout.put_header(Header { offset, ..head.header });
            member.call(&Txn::new(vec![layout.guard(head.written_at)], vec![moved]), SLOW).await?;
            head = self.read_head(member).await?;
            if head.revision() <= known {
                return Err(Kind::TurnedAway.because("its revision is behind what was already served"));
            }
        }
        if self.must_load || went_back || !same {
            let (origin, records) = load(&self.shared.layout, member, head).await?;
            self.shared.cache.replace(origin.revision(), records);
            self.shared.connection.advance(origin.revision());
            (self.origin, self.must_load) = (origin, false);
        }
        watch(&self.shared.layout, member, &self.origin, self.shared.cache.revision()).await
    }

    async fn read_head(&self, member: &Member) -> Result<Head, Failure> {
        let layout = &self.shared.layout;
        let head = layout.read_head(member).await?.filter(|head| head.header.id == self.origin.head.header.id);
        let head = head.ok_or_else(|| layout.refusal("no longer holds this store; check the servers, then restart"))?;
        head.check_whole().map(|()| head)
    }

    /// If the place to look has been compacted, there is no telling, and everything is loaded again.
    async fn finds_witness(&mut self, member: &Member) -> Result<bool, Failure> {
        let Origin { head, witness, witness_deleted_at } = &self.origin;
        let revision = witness_deleted_at.map_or(self.shared.cache.revision() - head.header.offset, |at| at - 1);
        match member.call(&Range { revision, ..Range::one(&witness.key) }, QUICK).await {
            Ok(found) => Ok(found.entries.first() == Some(witness)),
            Err(failure) if failure.kind == Kind::Compacted => {
                self.must_load = true;
                Ok(true)
            }
            Err(failure) => Err(failure),
        }
    }

    /// Returns why it stopped.
    async fn follow(&mut self, (link, mut replies): (Arc<Link>, Replies)) -> String {
        let shared = self.shared.clone();
        let following = async {
            loop {
                if let Err(failure) = replies.next().await.and_then(|reply| self.apply(reply)) {
                    return format!("etcd at {}: {failure}", link.member.url);
                }
            }
        };
        tokio::select! {
            biased;
            cause = following => cause,
            cause = shared.connection.abandoned() => cause,
        }
    }

    /// etcd never splits a revision's events between replies.
    fn apply(&mut self, reply: WatchReply) -> Result<(), Failure> {
        let (offset, known) = (self.origin.head.header.offset, self.shared.cache.revision());
        if reply.canceled {
            self.must_load |= reply.compact_revision > 0;
            return Err(ended(&reply));
        }
        let mut commits = Vec::new();
        for events in reply.events.chunk_by(|one, next| one.entry.mod_revision == next.entry.mod_revision) {
            let revision = events[0].entry.mod_revision + offset;
            if revision > known {
                // Going on from here would meet the same event again.
                let records = self.records(events).inspect_err(|_| self.must_load = true)?;
                commits.push(Prepared { revision, records });
            }
        }
        // Only a reply without events promises that nothing up to its stamp is still to come.
        if reply.events.is_empty() && reply.stamp.revision + offset > known {
            commits.push(Prepared { revision: reply.stamp.revision + offset, records: Vec::new() });
        }
        let Some(last) = commits.last() else { return Ok(()) };
        self.shared.cache.apply(&commits);
        self.shared.connection.advance(last.revision);
        for Event { deleted, entry, .. } in
            reply.events.into_iter().filter(|new| new.entry.mod_revision + offset > known)
        {
            if !deleted {
                (self.origin.witness, self.origin.witness_deleted_at) = (entry, None);
            } else if entry.key == self.origin.witness.key {
                self.origin.witness_deleted_at = Some(entry.mod_revision);
            }
        }
        Ok(())
    }

    fn records(&self, events: &[Event]) -> Result<Records<T>, Failure> {
        let (layout, mut records) = (&self.shared.layout, Vec::with_capacity(events.len()));
        for Event { deleted, entry, .. } in events {
            if let Some(key) = layout.key(&entry.key) {
                let record = (!deleted).then(|| layout.decode(entry, self.origin.head.header.offset));
                records.push((key, record.transpose()?.map(Arc::new)));
            } else if entry.key == layout.header {
                return Err(Kind::TurnedAway.because("the store's header changed"));
            }
        }
        Ok(records)
    }
}

type Records<T> = Vec<(Key, Option<Arc<T>>)>;

/// Starts at `known` and not after it: some versions of etcd silently drop a deletion at the very revision to which
/// they were compacted, and answer no progress request from a watch that starts in the future.
pub(super) async fn watch(
    layout: &Layout,
    member: &Member,
    origin: &Origin,
    known: Revision,
) -> Result<(Arc<Link>, Replies), Failure> {
    let start_revision = known - origin.head.header.offset;
    let create =
        CreateWatch { key: layout.root.clone(), end: end_of(&layout.root), start_revision, with_previous: false };
    let (watch_requests, mut queue) = mpsc::channel::<Bytes>(1);
    let _ = watch_requests.try_send(grpc::frame(&WatchRequest { create: Some(create), progress: None }));
    let requests = stream::poll_fn(move |context| queue.poll_recv(context).map(|frame| frame.map(Ok)));
    let opening = async {
        let mut replies = member.open(WATCH_PATH, Body::from_stream(requests)).await?;
        let first: WatchReply = replies.next().await?;
        if first.created && !first.canceled { Ok(replies) } else { Err(ended(&first)) }
    };
    let replies = timeout(QUICK, opening).await.map_err(|_| Kind::Unanswered.because("the watch did not start"))??;
    Ok((Arc::new(Link { member: member.clone(), head: origin.head, watch_requests }), replies))
}

fn ended(reply: &WatchReply) -> Failure {
    match reply.compact_revision {
        0 => Kind::TurnedAway.because(format!("it ended the watch: {:?}", reply.cancel_reason)),
        _ => Kind::Compacted.because("it has compacted changes that were not yet seen"),
    }
}
