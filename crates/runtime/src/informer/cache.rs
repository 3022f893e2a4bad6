//! The objects of one informer, and those who are told when they change.

use std::{
    collections::BTreeMap,
    ops::Bound,
    sync::{Arc, Weak},
};

use coracle_client::{Error, Result};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use super::{Change, index::Indexer, namespaces::NameSet, own_writes::OwnWrites, raw::Raw};
use crate::{
    Key,
    key::{Joined, join},
    panics::contained,
};

type Decode<K> = Box<dyn Fn(&str) -> serde_json::Result<K> + Send + Sync>;

/// How a cache turns JSON into what it keeps.
pub(super) struct Form<K> {
    pub(super) decode: Decode<K>,
    pub(super) compact: bool,
    pub(super) with_managed_fields: bool,
}

pub(super) struct Cache<K> {
    form: Form<K>,
    pub(super) contents: RwLock<Contents<K>>,
    /// Held from a change until all have heard of it, so that a newcomer neither misses nor repeats one.
    listeners: Mutex<Vec<Weak<dyn Listener<K>>>>,
    pub(super) progress: watch::Sender<Progress>,
    pub(super) own_writes: Mutex<OwnWrites>,
}

pub(super) struct Contents<K> {
    pub(super) objects: BTreeMap<Joined, Entry<K>>,
    /// The objects whose newest version does not fit the type.
    unreadable: BTreeMap<Joined, Error>,
    pub(super) indexes: Vec<Weak<dyn Indexer<K>>>,
}

pub(super) struct Entry<K> {
    pub(super) uid: Box<str>,
    version: Box<str>,
    pub(super) held: Held<K>,
}

pub(super) enum Held<K> {
    Decoded(Arc<K>),
    Encoded(Arc<str>),
}

/// What is to become of one key.
pub(super) enum Update<K> {
    Put(Entry<K>),
    /// The object is gone. This is its last state, if that is known.
    Remove(Option<Held<K>>),
    /// The entry stays as it is, if it is of this UID.
    Unreadable(Box<str>, Error),
}

pub(super) trait Listener<K>: Send + Sync {
    fn changed(&self, change: &Change<K>);
    fn unreadable(&self, _key: &Key, _error: &Error) {}
}

impl<K, F: Fn(&Change<K>) + Send + Sync> Listener<K> for F {
    fn changed(&self, change: &Change<K>) {
        if let Err(panic) = contained(|| self(change)) {
            tracing::error!("a handler of {} {panic}", change.key);
        }
    }
}

impl<K> Cache<K> {
    pub(super) fn new(form: Form<K>) -> Self {
        let contents = Contents { objects: BTreeMap::new(), unreadable: BTreeMap::new(), indexes: Vec::new() };
        let (listeners, progress, own_writes) = Default::default();
        Self { form, contents: contents.into(), listeners, progress, own_writes }
    }

    pub(super) fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        let joined = join(namespace, name);
        let held = self.contents.read().objects.get(&*joined)?.held.clone();
        self.read(&joined.trim_start_matches('/').escape_debug(), held)
    }

    /// Compact objects are decoded as they are asked for, with no lock held.
    pub(super) fn list(&self, namespace: &str) -> impl Iterator<Item = (Key, Arc<K>)> {
        let contents = self.contents.read();
        let held = in_namespace(&contents.objects, namespace).map(|(key, entry)| (key, entry.held.clone()));
        Vec::from_iter(held).into_iter().filter_map(|(key, held)| self.read(&key, held).map(|object| (key, object)))
    }

    pub(super) fn keys(&self, namespace: &str) -> Vec<Key> {
        let Contents { objects, unreadable, .. } = &*self.contents.read();
        let unreadable = in_namespace(unreadable, namespace).map(|(key, _)| key);
        in_namespace(objects, namespace).map(|(key, _)| key).chain(unreadable).collect()
    }

    pub(super) fn read(&self, key: &dyn std::fmt::Display, held: Held<K>) -> Option<Arc<K>> {
        self.open(key, held).inspect_err(|error| tracing::warn!("{error}")).ok()
    }

    fn open(&self, key: &dyn std::fmt::Display, held: Held<K>) -> Result<Arc<K>> {
        match held {
            Held::Decoded(object) => Ok(object),
            Held::Encoded(json) => self.decode(key, &json),
        }
    }

    fn decode(&self, key: &dyn std::fmt::Display, json: &str) -> Result<Arc<K>> {
        let decoded = contained(|| (self.form.decode)(json)).map_err(|panic| Error::decode(key, panic))?;
        decoded.map(Arc::new).map_err(|cause| Error::decode(key, cause))
    }

    pub(super) fn hold(&self, raw: &Raw) -> Result<Held<K>> {
        let json = raw.json(self.form.with_managed_fields);
        if self.form.compact { Ok(Held::Encoded(json.into())) } else { self.decode(&raw.key, &json).map(Held::Decoded) }
    }

    /// `None` if the cache has this very version.
    pub(super) fn update_for(&self, raw: &Raw) -> Option<Update<K>> {
        let is_same =
            |entry: &Entry<K>| !raw.version.is_empty() && entry.version == raw.version && entry.uid == raw.uid;
        if self.contents.read().objects.get(raw.key.joined()).is_some_and(is_same) {
            return None;
        }
        Some(match self.hold(raw) {
            Ok(held) => Update::Put(Entry { uid: raw.uid.clone(), version: raw.version.clone(), held }),
            Err(error) => Update::Unreadable(raw.uid.clone(), error),
        })
    }

    /// Readers see all of the updates or none. Listeners hear of them afterwards, in order.
    pub(super) fn apply(&self, updates: impl IntoIterator<Item = (Key, Update<K>)>, initial: bool) {
        let mut registered = self.listeners.lock();
        let listeners = living(&mut registered);
        let (mut changes, mut errors) = (Vec::new(), Vec::new());
        let mut contents = self.contents.write();
        let indexes = living(&mut contents.indexes);
        for (key, update) in updates {
            let (old, new, last) = contents.update(&key, update, &mut errors);
            if !indexes.is_empty() {
                let [old, new] = [&old, &new].map(|held| self.open(&key, held.clone()?).ok());
                indexes.iter().for_each(|index| index.update(&key, old.as_deref(), new.as_deref()));
            }
            if !listeners.is_empty() {
                changes.push((key, old.map(|old| last.unwrap_or(old)), new));
            }
        }
        drop(contents);
        for (key, old, new) in changes {
            let old = old.and_then(|held| self.open(&key, held).ok());
            let new =
                new.and_then(|held| self.open(&key, held).map_err(|error| errors.push((key.clone(), error))).ok());
            if old.is_some() || new.is_some() {
                let change = Change { key, old, new, initial };
                listeners.iter().for_each(|listener| listener.changed(&change));
            }
        }
        for (key, error) in errors {
            tracing::warn!("{error}");
            listeners.iter().for_each(|listener| listener.unreadable(&key, &error));
        }
    }

    pub(super) fn add_listener(&self, listener: &Arc<dyn Listener<K>>) {
        let mut listeners = self.listeners.lock();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(listener));
        let present: Vec<_> = {
            let Contents { objects, unreadable, .. } = &*self.contents.read();
            let unreadable = in_namespace(unreadable, "").map(|(key, error)| (key, Err(error.clone())));
            in_namespace(objects, "").map(|(key, entry)| (key, Ok(entry.held.clone()))).chain(unreadable).collect()
        };
        for (key, held) in present {
            match held.and_then(|held| self.open(&key, held)) {
                Ok(object) => listener.changed(&Change { key, old: None, new: Some(object), initial: true }),
                Err(error) => listener.unreadable(&key, &error),
            }
        }
    }

    pub(super) async fn wait_for<T>(&self, mut look: impl FnMut(&Progress) -> Option<T>) -> T {
        let mut progress = self.progress.subscribe();
        loop {
            if let Some(found) = look(&progress.borrow_and_update()) {
                return found;
            }
            // `self` holds the sender, so this cannot fail.
            let _ = progress.changed().await;
        }
    }
}

/// What a key held before and holds after, and the last state of an object that was removed.
type Transition<K> = (Option<Held<K>>, Option<Held<K>>, Option<Held<K>>);

impl<K> Contents<K> {
    fn update(&mut self, key: &Key, update: Update<K>, errors: &mut Vec<(Key, Error)>) -> Transition<K> {
        self.unreadable.remove(key.joined());
        let (old, new, last) = match update {
            Update::Put(entry) => {
                let new = entry.held.clone();
                (self.objects.insert(key.joined().clone(), entry), Some(new), None)
            }
            Update::Remove(last) => (self.objects.remove(key.joined()), None, last),
            Update::Unreadable(uid, error) => {
                self.unreadable.insert(key.joined().clone(), error.clone());
                errors.push((key.clone(), error));
                let is_replaced = self.objects.get(key.joined()).is_some_and(|entry| entry.uid != uid);
                (is_replaced.then(|| self.objects.remove(key.joined())).flatten(), None, None)
            }
        };
        (old.map(|entry| entry.held), new, last)
    }
}

fn living<T: ?Sized>(all: &mut Vec<Weak<T>>) -> Vec<Arc<T>> {
    all.retain(|one| one.strong_count() > 0);
    all.iter().filter_map(Weak::upgrade).collect()
}

fn in_namespace<'a, V>(
    map: &'a BTreeMap<Joined, V>,
    namespace: &str,
) -> impl Iterator<Item = (Key, &'a V)> + use<'a, V> {
    // '0' is the character after '/'.
    let (first, past) = (format!("{namespace}/"), format!("{namespace}0"));
    let bounds = match namespace {
        "" => (Bound::Unbounded, Bound::Unbounded),
        _ => (Bound::Included(&*first), Bound::Excluded(&*past)),
    };
    map.range::<str, _>(bounds).map(|(joined, value)| (Key::from_joined(joined), value))
}

impl<K> Clone for Held<K> {
    fn clone(&self) -> Self {
        match self {
            Self::Decoded(object) => Self::Decoded(object.clone()),
            Self::Encoded(json) => Self::Encoded(json.clone()),
        }
    }
}

/// How far each feed has brought a cache.
#[derive(Default)]
pub(super) struct Progress(pub(super) BTreeMap<String, FeedProgress>);

#[derive(Default)]
pub(super) struct FeedProgress {
    pub(super) listed: bool,
    pub(super) version: u64,
    pub(super) answered: u64,
    pub(super) error: Option<Error>,
}

impl Progress {
    pub(super) fn is_listed(&self, feeds: &NameSet) -> bool {
        self.0.keys().eq(feeds.iter()) && self.0.values().all(|feed| feed.listed)
    }

    pub(super) fn has_answered(&self, ping: u64, feeds: &NameSet) -> bool {
        self.is_listed(feeds) && self.0.values().all(|feed| feed.answered >= ping)
    }

    pub(super) fn errors(&self) -> impl Iterator<Item = &Error> {
        self.0.values().filter_map(|feed| feed.error.as_ref())
    }
}
