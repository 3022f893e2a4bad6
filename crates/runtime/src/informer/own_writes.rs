//! The program's own writes that a cache does not show yet.

use std::collections::VecDeque;

use coracle_client::{Result, Written};

use super::{
    cache::{Cache, Progress},
    source::Source,
};
use crate::{Key, waiting::name_selector, within};

/// Bounds the memory behind a watch that is down while writes succeed.
const MAX_PENDING: usize = 10_000;

/// Oldest first. They leave in order, so a deletion is not taken as seen before the creation that preceded it.
#[derive(Default)]
pub(super) struct OwnWrites {
    pending: VecDeque<Write>,
    count: u64,
}

struct Write {
    number: u64,
    feed: String,
    key: Key,
    uid: String,
    /// The write shows once the feed has reached this version.
    version: Option<u64>,
    /// Whether it also shows once the cache lacks the object. `None` until the server is asked if selectors take it.
    shows_as_absence: Option<bool>,
}

impl OwnWrites {
    pub(super) fn count(&self) -> u64 {
        self.count
    }

    /// A list has arrived that was asked for after the first `count` writes.
    pub(super) fn cover(&mut self, feed: &str, count: u64) {
        self.pending.retain(|write| write.feed != feed || write.number >= count);
    }

    fn drop_shown<K>(&mut self, cache: &Cache<K>, source: &Source, progress: &Progress) {
        let feeds = source.namespaces();
        let is_shown = |write: &mut Write| {
            // A namespace can come and go before its feed starts, and then nothing would ever cover its writes.
            if !feeds.contains(&write.feed) {
                return true;
            }
            let Some(feed) = progress.0.get(&write.feed).filter(|feed| feed.listed) else { return false };
            let is_held =
                || cache.contents.read().objects.get(write.key.joined()).is_some_and(|entry| *entry.uid == write.uid);
            write.version.is_some_and(|version| feed.version >= version)
                || (write.shows_as_absence == Some(true) && !is_held())
        };
        while self.pending.pop_front_if(is_shown).is_some() {}
    }
}

pub(super) fn note<K>(cache: &Cache<K>, source: &Source, written: &Written<'_>) {
    let Some(feed) = source.feed_of(written.namespace) else { return };
    source.note_write();
    let version = written.resource_version.parse().ok().filter(|_| !written.removed);
    if version.is_none() && !written.removed {
        return;
    }
    let is_certain = written.removed || (source.labels.is_empty() && source.fields.is_empty());
    let progress = cache.progress.borrow();
    let mut writes = cache.own_writes.lock();
    let write = Write {
        number: writes.count,
        feed: feed.into(),
        key: Key::new(written.namespace, written.name),
        uid: written.uid.into(),
        version,
        shows_as_absence: is_certain.then_some(written.removed),
    };
    writes.count += 1;
    writes.pending.push_back(write);
    writes.drop_shown(cache, source, &progress);
    if writes.pending.len() > MAX_PENDING {
        writes.pending.pop_front();
    }
}

pub(super) async fn wait<K>(cache: &Cache<K>, source: &Source) -> Result<()> {
    let count = cache.own_writes.lock().count;
    loop {
        let doubtful = cache.wait_for(|progress| {
            let mut writes = cache.own_writes.lock();
            writes.drop_shown(cache, source, progress);
            match writes.pending.front().filter(|write| write.number < count) {
                None => Some(None),
                Some(write) => write.shows_as_absence.is_none().then(|| Some((write.number, write.key.clone()))),
            }
        });
        let Some((number, key)) = doubtful.await else { return Ok(()) };
        let is_selected = is_selected(source, &key).await?;
        if let Some(write) = cache.own_writes.lock().pending.front_mut().filter(|write| write.number == number) {
            write.shows_as_absence = Some(!is_selected);
        }
    }
}

/// A watch says nothing of an object that its selectors leave out, so waiting for an event could take a minute.
async fn is_selected(source: &Source, key: &Key) -> Result<bool> {
    let list = within(&source.api, key.namespace()).metadata().reading::<serde::de::IgnoredAny>().list();
    let list = list.labels(&source.labels).fields(&source.fields).fields(&name_selector(key.name()));
    Ok(!list.await?.items.is_empty())
}
