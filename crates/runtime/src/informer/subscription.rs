use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use coracle_client::{Error, Result};
use futures_util::Stream;
use parking_lot::Mutex;

use super::{Change, Handler, Informer, cache::Listener};
use crate::Key;

const MAX_UNMERGED: usize = 1024;

/// An informer's changes, in order, at the reader's pace. It never ends, and keeps the informer running.
///
/// A slow reader delays no one. Once 1,024 changes wait for it, each further one is merged into the last that waits for
/// the same object, so the backlog is bounded by the number of objects.
///
/// The only error is an [`Error::Decode`] that names an object which does not fit `K`. More changes follow it.
pub struct Subscription<K> {
    backlog: Arc<Shared<K>>,
    _handler: Handler,
}

struct Shared<K>(Mutex<Backlog<K>>);

struct Backlog<K> {
    changes: BTreeMap<u64, Change<K>>,
    /// Where each object's last change stands.
    last: HashMap<Key, u64>,
    count: u64,
    errors: BTreeMap<Key, Error>,
    reader: Option<Waker>,
}

impl<K: Send + Sync> Listener<K> for Shared<K> {
    fn changed(&self, change: &Change<K>) {
        let backlog = &mut *self.0.lock();
        let mut change = change.clone();
        let mergeable = backlog.last.remove(&change.key).filter(|_| backlog.changes.len() >= MAX_UNMERGED);
        let place = mergeable.unwrap_or(backlog.count);
        if let Some(earlier) = backlog.changes.remove(&place) {
            change.old = earlier.old;
        }
        if change.old.is_some() || change.new.is_some() {
            backlog.last.insert(change.key.clone(), place);
            backlog.changes.insert(place, change);
        }
        backlog.count += 1;
        backlog.reader.take().into_iter().for_each(Waker::wake);
    }

    fn unreadable(&self, key: &Key, error: &Error) {
        let mut backlog = self.0.lock();
        if backlog.errors.len() < MAX_UNMERGED {
            backlog.errors.insert(key.clone(), error.clone());
        }
        backlog.reader.take().into_iter().for_each(Waker::wake);
    }
}

impl<K: Send + Sync + 'static> Subscription<K> {
    pub(super) fn new(informer: &Informer<K>) -> Self {
        let (changes, last, count, errors, reader) = Default::default();
        let backlog = Arc::new(Shared(Mutex::new(Backlog { changes, last, count, errors, reader })));
        Self { _handler: informer.listen(backlog.clone()), backlog }
    }
}

impl<K> Subscription<K> {
    /// The next change. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Change<K>> {
        std::future::poll_fn(|context| self.poll_change(context)).await
    }

    fn poll_change(&self, context: &Context<'_>) -> Poll<Result<Change<K>>> {
        let mut backlog = self.backlog.0.lock();
        if let Some((_, error)) = backlog.errors.pop_first() {
            return Poll::Ready(Err(error));
        }
        let Some((place, change)) = backlog.changes.pop_first() else {
            backlog.reader = Some(context.waker().clone());
            return Poll::Pending;
        };
        if backlog.last.get(&change.key) == Some(&place) {
            backlog.last.remove(&change.key);
        }
        Poll::Ready(Ok(change))
    }
}

impl<K> Stream for Subscription<K> {
    type Item = Result<Change<K>>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_change(context).map(Some)
    }
}

impl<K> fmt::Debug for Subscription<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").field("waiting", &self.backlog.0.lock().changes.len()).finish()
    }
}
