//! The events of one watch.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use coracle_store::{Change, Revision, RevisionError, Watch};
use futures_util::{
    FutureExt,
    future::{BoxFuture, select},
};
use tokio::time::{Instant, Sleep, sleep_until};

use super::Selection;
use crate::{
    Server,
    catalog::Resource,
    error::{ApiError, Result},
    stored::Stored,
};

const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
/// A watch without a timeout gets a random one, so that clients do not all come back together.
const DEFAULT_SECONDS: std::ops::Range<u64> = 1800..3600;

pub(crate) struct WatchOptions {
    /// 0 is the present.
    pub(crate) revision: Revision,
    pub(crate) initial_events: bool,
    pub(crate) bookmarks: bool,
    pub(crate) timeout: Option<Duration>,
}

pub(crate) enum Event {
    Added(Arc<Stored>),
    Modified(Arc<Stored>),
    /// The object was removed, or left the selection.
    Deleted(Arc<Change<Stored>>),
    Bookmark {
        revision: Revision,
        ends_list: bool,
    },
}

pub(crate) struct Events {
    pending: VecDeque<Event>,
    changes: Watch<Stored>,
    selection: Selection,
    bookmarks: bool,
    deadline: Instant,
    /// Rings for the next bookmark, or at the deadline.
    alarm: std::pin::Pin<Box<Sleep>>,
    /// Resolves when the server stops or the resource is no longer served.
    cancelled: BoxFuture<'static, ()>,
    phase: Phase,
}

enum Phase {
    Following,
    /// Sending what happened up to this revision, and then ending.
    Draining(Revision),
    Ended,
}

impl Events {
    pub(crate) fn new(
        server: &Server,
        resource: &Resource,
        selection: Selection,
        options: &WatchOptions,
    ) -> Result<Self> {
        let mut pending = VecDeque::new();
        let after = match options.revision {
            asked if options.initial_events => {
                let snapshot = server.store.snapshot(&resource.collection);
                let revision = snapshot.revision();
                if asked > revision {
                    return Err(ApiError::future_revision(asked, revision));
                }
                pending.extend(selection.scan(&snapshot, "").map(|(_, stored)| Event::Added(stored.clone())));
                pending.extend(options.bookmarks.then_some(Event::Bookmark { revision, ends_list: true }));
                revision
            }
            0 => server.store.revision(),
            asked => asked,
        };
        let timeout = options.timeout.unwrap_or_else(|| Duration::from_secs(fastrand::u64(DEFAULT_SECONDS)));
        let [stopping, retired] =
            [&server.stopping, &resource.retired].map(|token| Box::pin(token.clone().cancelled_owned()));
        Ok(Self {
            pending,
            changes: server.store.watch(&resource.collection, after),
            selection,
            bookmarks: options.bookmarks,
            deadline: Instant::now() + timeout,
            alarm: Box::pin(sleep_until(Instant::now() + timeout.min(BOOKMARK_INTERVAL))),
            cancelled: select(stopping, retired).map(drop).boxed(),
            phase: Phase::Following,
        })
    }

    /// The next event, or `None` at the end of the watch. Nothing follows an error.
    pub(crate) async fn next(&mut self) -> Option<Result<Event>> {
        loop {
            if let Some(event) = self.ready() {
                return Some(Ok(event));
            }
            let step = match self.phase {
                Phase::Following => self.wait().await,
                Phase::Draining(last) if self.changes.revision() < last => self.catch_up(),
                Phase::Draining(_) => {
                    self.phase = Phase::Ended;
                    return self.bookmark().map(Ok);
                }
                Phase::Ended => return None,
            };
            if let Err(error) = step {
                return Some(Err(error));
            }
        }
    }

    /// The next event, if it is at hand.
    pub(crate) fn ready(&mut self) -> Option<Event> {
        self.pending.pop_front()
    }

    async fn wait(&mut self) -> Result<()> {
        tokio::select! {
            biased;
            () = &mut self.cancelled => {
                self.phase = Phase::Draining(self.changes.newest());
                Ok(())
            }
            () = &mut self.alarm => self.ring(),
            changes = self.changes.next() => self.take(changes),
        }
    }

    fn ring(&mut self) -> Result<()> {
        if Instant::now() >= self.deadline {
            self.phase = Phase::Draining(self.changes.newest());
        } else {
            // Writes to other collections wake no one, so this is where a quiet watch learns of them.
            self.catch_up()?;
            self.pending.extend(self.bookmark());
            self.alarm.as_mut().reset(self.deadline.min(Instant::now() + BOOKMARK_INTERVAL));
        }
        Ok(())
    }

    fn catch_up(&mut self) -> Result<()> {
        let changes = self.changes.ready();
        self.take(changes)
    }

    fn bookmark(&self) -> Option<Event> {
        self.bookmarks.then(|| Event::Bookmark { revision: self.changes.revision(), ends_list: false })
    }

    fn take(&mut self, changes: Result<Vec<Arc<Change<Stored>>>, RevisionError>) -> Result<()> {
        let changes = changes.map_err(|error| {
            ApiError::expired(format_args!("too old resource version: {} ({error})", self.changes.revision()))
        })?;
        for change in changes {
            let selected = |stored: &&Arc<Stored>| self.selection.matches(&change.name, stored);
            match (change.previous.as_ref().filter(selected), change.current.as_ref().filter(selected)) {
                (None, None) => {}
                (None, Some(current)) => self.pending.push_back(Event::Added(current.clone())),
                (Some(_), Some(current)) => self.pending.push_back(Event::Modified(current.clone())),
                (Some(_), None) => self.pending.push_back(Event::Deleted(change)),
            }
        }
        Ok(())
    }
}
