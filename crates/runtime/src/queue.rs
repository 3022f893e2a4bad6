use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    fmt,
    hash::Hash,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use crate::backoff::Backoff;

/// Keys that need work. Clones share the queue.
///
/// A key waits at most once, and is never with two workers: one that is added while it is being worked on comes back
/// afterwards. Higher priorities go first, and then the oldest.
pub struct WorkQueue<T>(Arc<Shared<T>>);

struct Shared<T> {
    state: Mutex<State<T>>,
    changed: Notify,
    backoff: Backoff,
}

struct State<T> {
    entries: HashMap<T, Entry>,
    ready: BTreeMap<Place, T>,
    delayed: BTreeMap<Deadline, T>,
    sequence: u64,
    closed: bool,
}

type Place = (Reverse<i32>, u64);
type Deadline = (Instant, u64);

#[derive(Default)]
struct Entry {
    /// Its place in line, which it takes only once no worker has it.
    wanted: Option<Place>,
    /// With the priority that it will have then.
    delayed: Option<(Deadline, i32)>,
    active: bool,
    failures: u32,
}

/// A key that a worker has. Dropping the ticket reports success, which resets the key's backoff.
pub struct Ticket<T: Clone + Eq + Hash> {
    queue: WorkQueue<T>,
    key: T,
    priority: i32,
    failed: bool,
}

impl<T: Clone + Eq + Hash> WorkQueue<T> {
    /// A queue whose backoff doubles from 5 ms to 1,000 s, as client-go's does.
    pub fn new() -> Self {
        Self::with_backoff(Duration::from_millis(5), Duration::from_secs(1000))
    }

    /// A queue whose backoff doubles from `first` to `longest`.
    pub fn with_backoff(first: Duration, longest: Duration) -> Self {
        let state = State {
            entries: HashMap::new(),
            ready: BTreeMap::new(),
            delayed: BTreeMap::new(),
            sequence: 0,
            closed: false,
        };
        Self(Arc::new(Shared { state: state.into(), changed: Notify::new(), backoff: Backoff { first, longest } }))
    }

    /// Adds a key, with priority 0.
    pub fn add(&self, key: T) {
        self.add_with_priority(key, 0);
    }

    /// Adds a key. One that is waiting already keeps the higher of its two priorities.
    pub fn add_with_priority(&self, key: T, priority: i32) {
        self.change(|state| state.want(key, priority));
    }

    /// Adds a key after a delay. One that is delayed already keeps the earlier of its two deadlines.
    pub fn add_after(&self, key: T, delay: Duration) {
        self.change(|state| state.delay(key, delay, 0));
    }

    /// Waits for a key. It returns `None` once the queue is closed. Dropping the future loses no key.
    pub async fn next(&self) -> Option<Ticket<T>> {
        loop {
            let changed = self.0.changed.notified();
            let deadline = {
                let mut state = self.0.state.lock();
                if state.closed {
                    return None;
                }
                if let Some((key, priority)) = state.take() {
                    return Some(Ticket { queue: self.clone(), key, priority, failed: false });
                }
                state.delayed.first_key_value().map(|((deadline, _), _)| *deadline)
            };
            match deadline {
                Some(deadline) => drop(timeout_at(deadline, changed).await),
                None => changed.await,
            }
        }
    }

    /// Hands out no more keys, not even those that wait.
    pub fn close(&self) {
        self.change(|state| state.closed = true);
    }

    /// The number of keys that wait for a worker.
    pub fn len(&self) -> usize {
        let mut state = self.0.state.lock();
        state.admit_due();
        state.ready.len()
    }

    /// Whether no key waits for a worker.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn change(&self, change: impl FnOnce(&mut State<T>)) {
        let mut state = self.0.state.lock();
        if !state.closed {
            change(&mut state);
        }
        drop(state);
        self.0.changed.notify_waiters();
    }
}

impl<T: Clone + Eq + Hash> State<T> {
    fn want(&mut self, key: T, priority: i32) {
        self.sequence += 1;
        let entry = self.entries.entry(key.clone()).or_default();
        let earlier = entry.wanted.take();
        let place = match earlier {
            Some((Reverse(other), sequence)) => (Reverse(priority.max(other)), sequence),
            None => (Reverse(priority), self.sequence),
        };
        entry.wanted = Some(place);
        if !entry.active {
            earlier.and_then(|earlier| self.ready.remove(&earlier));
            self.ready.insert(place, key);
        }
    }

    fn delay(&mut self, key: T, delay: Duration, priority: i32) {
        // A delay too long for the clock is never over.
        let Some(when) = Instant::now().checked_add(delay) else { return };
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.delayed.is_some_and(|((other, _), _)| other <= when) {
            return;
        }
        self.sequence += 1;
        if let Some((later, _)) = entry.delayed.replace(((when, self.sequence), priority)) {
            self.delayed.remove(&later);
        }
        self.delayed.insert((when, self.sequence), key);
    }

    fn admit_due(&mut self) {
        let now = Instant::now();
        while let Some(due) = self.delayed.first_entry().filter(|first| first.key().0 <= now) {
            let key = due.remove();
            let delayed = self.entries.get_mut(&key).and_then(|entry| entry.delayed.take());
            self.want(key, delayed.map_or(0, |(_, priority)| priority));
        }
    }

    fn take(&mut self) -> Option<(T, i32)> {
        self.admit_due();
        let ((Reverse(priority), _), key) = self.ready.pop_first()?;
        let entry = self.entries.get_mut(&key)?;
        (entry.wanted, entry.active) = (None, true);
        Some((key, priority))
    }
}

impl<T: Clone + Eq + Hash> Ticket<T> {
    /// The key.
    pub fn key(&self) -> &T {
        &self.key
    }

    /// Reports a failure. The key comes back after its backoff, or sooner if it is added.
    pub fn fail(mut self) {
        self.failed = true;
    }
}

impl<T: Clone + Eq + Hash> Drop for Ticket<T> {
    fn drop(&mut self) {
        self.queue.change(|state| {
            let Some(entry) = state.entries.get_mut(&self.key) else { return };
            let earlier_failures = std::mem::take(&mut entry.failures);
            entry.active = false;
            state.ready.extend(entry.wanted.map(|place| (place, self.key.clone())));
            if self.failed || std::thread::panicking() {
                entry.failures = earlier_failures.saturating_add(1);
                state.delay(self.key.clone(), self.queue.0.backoff.after(earlier_failures), self.priority);
            } else if entry.wanted.is_none() && entry.delayed.is_none() {
                state.entries.remove(&self.key);
            }
        });
    }
}

impl<T: Clone + Eq + Hash> Default for WorkQueue<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for WorkQueue<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for WorkQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.0.state.lock();
        f.debug_struct("WorkQueue").field("ready", &state.ready.len()).field("delayed", &state.delayed.len()).finish()
    }
}

impl<T: Clone + Eq + Hash + fmt::Debug> fmt::Debug for Ticket<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ticket").field(&self.key).finish()
    }
}
