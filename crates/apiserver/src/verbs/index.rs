//! Wakes only the watches that a change concerns, so that a write costs no visit to each of thousands.
//!
//! A watch of one object, one node or one namespace subscribes to that [`Topic`]. One task for each collection reads
//! every change, and tells subscribers from which revision there is something for them. They still read the shared
//! history themselves, so there is no queue to bound, and they skip the stretches that hold nothing for them.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use coracle_store::{Change, Revision, RevisionError, Watch};
use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::Notify};
use tokio_util::task::AbortOnDropHandle;

use super::selection::builtin_fields;
use crate::{Server, kinds::Selectable, stored::Stored};

/// What every object of a selection has in common.
pub(super) enum Topic<'a> {
    /// Its whole key, or the `namespace/` that starts it.
    Key(&'a str),
    /// A value of the field at this place among the kind's selectable ones.
    Field(&'static [Selectable], usize, &'a str),
}

/// The index of each collection that has a subscriber.
pub(crate) struct Indexes {
    by_collection: Mutex<HashMap<Arc<str>, Weak<Index>>>,
    /// A request from within the process may come on a runtime that ends sooner.
    runtime: Handle,
}

struct Index {
    table: Arc<Mutex<Table>>,
    _reader: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Table {
    /// Subscribers have been told of every change up to here.
    progress: Revision,
    /// By field, with `None` for the key, and then by value.
    topics: HashMap<Option<usize>, HashMap<Box<str>, Subscribers>>,
    selectable: &'static [Selectable],
    last_id: u64,
}

type Subscribers = HashMap<u64, Subscriber>;

struct Subscriber {
    /// The first change that concerns it since it last asked.
    due: Option<Revision>,
    wake: Arc<Notify>,
}

struct Subscription {
    index: Arc<Index>,
    topic: (Option<usize>, Box<str>),
    id: u64,
    wake: Arc<Notify>,
    /// The table's progress when it last asked. Of earlier changes the table now says nothing.
    asked_at: Revision,
}

/// The changes to a collection, less some that are not about a topic.
pub(super) struct Changes {
    watch: Watch<Stored>,
    subscription: Option<Subscription>,
}

type Batch = Result<Vec<Arc<Change<Stored>>>, RevisionError>;

impl Changes {
    pub(super) fn new(server: &Arc<Server>, collection: &Arc<str>, after: Revision, topic: Option<Topic<'_>>) -> Self {
        let subscription = topic.map(|topic| server.indexes.of(server, collection).subscribe(topic));
        Self { watch: server.store.watch(collection, after), subscription }
    }

    /// Dropping the future loses nothing.
    pub(super) async fn next(&mut self) -> Batch {
        loop {
            let changes = self.ready()?;
            match &self.subscription {
                _ if !changes.is_empty() => return Ok(changes),
                Some(subscription) => subscription.wake.notified().await,
                None => return self.watch.next().await,
            }
        }
    }

    pub(super) fn ready(&mut self) -> Batch {
        if let Some(subscription) = self.subscription.as_mut().filter(|own| self.watch.revision() >= own.asked_at) {
            self.watch.skip_to(subscription.quiet_until());
        }
        self.watch.ready()
    }

    pub(super) fn newest(&self) -> Revision {
        self.watch.newest()
    }

    pub(super) fn revision(&self) -> Revision {
        self.watch.revision()
    }
}

impl Default for Indexes {
    fn default() -> Self {
        Self { by_collection: Mutex::default(), runtime: Handle::current() }
    }
}

impl Indexes {
    fn of(&self, server: &Arc<Server>, collection: &Arc<str>) -> Arc<Index> {
        let mut all = self.by_collection.lock();
        all.get(collection).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, index| index.strong_count() > 0);
            let watch = server.store.watch(collection, server.store.revision());
            let table = Arc::new(Mutex::new(Table { progress: watch.revision(), ..Table::default() }));
            let reader = self.runtime.spawn(read(Arc::downgrade(server), collection.clone(), watch, table.clone()));
            let index = Arc::new(Index { table, _reader: AbortOnDropHandle::new(reader) });
            all.insert(collection.clone(), Arc::downgrade(&index));
            index
        })
    }
}

async fn read(server: Weak<Server>, collection: Arc<str>, mut watch: Watch<Stored>, table: Arc<Mutex<Table>>) {
    loop {
        if let Ok(changes) = watch.next().await {
            let mut table = table.lock();
            changes.iter().for_each(|change| table.announce(change));
            table.progress = watch.revision();
        } else {
            let Some(server) = server.upgrade() else { return };
            watch = server.store.watch(&collection, server.store.revision());
            // Each finds out from the history whether it has missed anything.
            let Table { progress, topics, .. } = &mut *table.lock();
            topics.values_mut().flat_map(HashMap::values_mut).for_each(|subscribers| tell(subscribers, *progress + 1));
            *progress = watch.revision();
        }
        tokio::task::consume_budget().await;
    }
}

fn tell(subscribers: &mut Subscribers, revision: Revision) {
    for subscriber in subscribers.values_mut().filter(|subscriber| subscriber.due.is_none()) {
        subscriber.due = Some(revision);
        subscriber.wake.notify_one();
    }
}

impl Table {
    fn announce(&mut self, change: &Change<Stored>) {
        for (field, by_value) in &mut self.topics {
            let mut tell = |value: &str| by_value.get_mut(value).map(|subscribers| tell(subscribers, change.revision));
            if let Some(field) = *field {
                for stored in change.previous.iter().chain(&change.current) {
                    tell(&builtin_fields(self.selectable, stored)[field]);
                }
            } else {
                tell(&change.name);
                change.name.find('/').and_then(|slash| tell(&change.name[..=slash]));
            }
        }
    }
}

impl Index {
    fn subscribe(self: Arc<Self>, topic: Topic<'_>) -> Subscription {
        let (mut table, wake) = (self.table.lock(), Arc::<Notify>::default());
        let topic: (_, Box<str>) = match topic {
            Topic::Key(key) => (None, key.into()),
            Topic::Field(selectable, field, value) => {
                table.selectable = selectable;
                (Some(field), value.into())
            }
        };
        table.last_id += 1;
        let (id, asked_at) = (table.last_id, table.progress);
        let subscribers = table.topics.entry(topic.0).or_default().entry(topic.1.clone()).or_default();
        subscribers.insert(id, Subscriber { due: None, wake: wake.clone() });
        drop(table);
        Subscription { index: self, topic, id, wake, asked_at }
    }
}

impl Subscription {
    /// The revision up to which nothing has concerned it since it last asked.
    fn quiet_until(&mut self) -> Revision {
        let (mut table, (field, value)) = (self.index.table.lock(), &self.topic);
        self.asked_at = table.progress;
        let own = table.topics.get_mut(field).and_then(|by_value| by_value.get_mut(value)?.get_mut(&self.id));
        own.and_then(|own| own.due.take()).map_or(self.asked_at, |due| due - 1)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let (mut table, (field, value)) = (self.index.table.lock(), &self.topic);
        let Some(by_value) = table.topics.get_mut(field) else { return };
        if by_value.get_mut(value).is_some_and(|others| others.remove(&self.id).is_some() && others.is_empty()) {
            by_value.remove(value);
        }
        if by_value.is_empty() {
            table.topics.remove(field);
        }
    }
}
