//! The events of one watch.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use coracle_store::{Change, Record, Revision, RevisionError};
use futures_util::{
    FutureExt,
    future::{BoxFuture, select},
};
use tokio::time::{Instant, Sleep, sleep_until};

use super::{Collection, Selection, index::Changes};
use crate::{
    Server,
    catalog::Resource,
    error::{ApiError, Result},
    stored::Stored,
};

/// How many events may share a call to a conversion webhook.
const CONVERTED_TOGETHER: usize = 128;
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
    /// The same, with the object as a webhook converted it.
    DeletedAs(Arc<Stored>),
    Bookmark {
        revision: Revision,
        ends_list: bool,
    },
}

/// The events of a watch that needs a conversion webhook, before they have been there.
struct Unconverted {
    server: Arc<Server>,
    resource: Arc<Resource>,
    queue: VecDeque<Transition>,
}

enum Transition {
    /// The object before and after, each if it may be selected.
    Change([Option<Arc<Stored>>; 2]),
    Other(Event),
}

pub(crate) struct Events {
    pending: VecDeque<Event>,
    unconverted: Option<Unconverted>,
    changes: Changes,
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
        server: &Arc<Server>,
        resource: &Arc<Resource>,
        selection: Selection,
        options: &WatchOptions,
        shows_content: bool,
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
        let unconverted =
            (resource.has_conversion_webhook() && (shows_content || selection.reads_content())).then(|| {
                let queue = pending.drain(..).map(|event| match event {
                    Event::Added(stored) => Transition::Change([None, Some(stored)]),
                    other => Transition::Other(other),
                });
                Unconverted { server: server.clone(), resource: resource.clone(), queue: queue.collect() }
            });
        Ok(Self {
            pending,
            unconverted,
            changes: Changes::new(server, &resource.collection, after, selection.topic()),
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
                _ if self.unconverted.as_ref().is_some_and(|waiting| !waiting.queue.is_empty()) => self.convert().await,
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

    /// How many events are [ready](Self::ready).
    pub(crate) fn at_hand(&self) -> usize {
        self.pending.len()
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
            let bookmark = self.bookmark();
            match &mut self.unconverted {
                Some(waiting) => waiting.queue.extend(bookmark.map(Transition::Other)),
                None => self.pending.extend(bookmark),
            }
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
            let states = (change.previous.as_ref().filter(selected), change.current.as_ref().filter(selected));
            match (states, &mut self.unconverted) {
                ((None, None), _) => {}
                ((previous, current), Some(waiting)) => {
                    let departed = previous.map(|previous| Arc::new(previous.at_revision(change.revision)));
                    waiting.queue.push_back(Transition::Change([departed, current.cloned()]));
                }
                ((None, Some(current)), None) => self.pending.push_back(Event::Added(current.clone())),
                ((Some(_), Some(current)), None) => self.pending.push_back(Event::Modified(current.clone())),
                ((Some(_), None), None) => self.pending.push_back(Event::Deleted(change)),
            }
        }
        Ok(())
    }

    async fn convert(&mut self) -> Result<()> {
        let Some(Unconverted { server, resource, queue }) = &mut self.unconverted else { return Ok(()) };
        let (mut batch, mut objects) = (Vec::from_iter(queue.drain(..queue.len().min(CONVERTED_TOGETHER))), Vec::new());
        for transition in &mut batch {
            if let Transition::Change([before, after]) = transition {
                objects.extend(before.as_mut().filter(|_| after.is_none() || self.selection.reads_content()));
                objects.extend(after);
            }
        }
        Collection { server, resource, namespace: "" }.prepare_to_show(objects).await?;
        self.pending.extend(batch.into_iter().filter_map(|transition| match transition {
            Transition::Other(event) => Some(event),
            Transition::Change(states) => {
                match states.map(|state| state.filter(|stored| self.selection.matches_content(stored))) {
                    [None, after] => after.map(Event::Added),
                    [Some(_), Some(after)] => Some(Event::Modified(after)),
                    [Some(before), None] => Some(Event::DeletedAs(before)),
                }
            }
        }));
        Ok(())
    }
}
