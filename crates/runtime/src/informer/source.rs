//! The watches of one resource and selection, shared by every cache of it.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use coracle_client::Api;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Namespaces,
    feed::{Feed, Step},
    namespaces::NameSet,
    raw::Raw,
    writer::Sink,
};
use crate::within;

/// Dropping it ends its watches.
pub(super) struct Source {
    pub(super) api: Api<Raw>,
    pub(super) labels: String,
    pub(super) fields: String,
    namespaces: Namespaces,
    pings: watch::Sender<u64>,
    written_to: Arc<AtomicBool>,
    joining: mpsc::UnboundedSender<Box<dyn Sink>>,
    _supervisor: AbortOnDropHandle<()>,
}

impl Source {
    pub(super) fn start(api: Api<Raw>, labels: String, fields: String, namespaces: Namespaces) -> Self {
        let (pings, (joining, joiners)) = (watch::Sender::new(0), mpsc::unbounded_channel());
        let written_to = Arc::<AtomicBool>::default();
        let supervisor = Supervisor {
            api: api.clone(),
            labels: labels.clone(),
            fields: fields.clone(),
            pings: pings.subscribe(),
            written_to: written_to.clone(),
            sinks: Arc::default(),
            feeds: BTreeMap::new(),
        };
        let running = AbortOnDropHandle::new(tokio::spawn(supervisor.run(joiners, namespaces.0.subscribe())));
        Self { api, labels, fields, namespaces, pings, written_to, joining, _supervisor: running }
    }

    pub(super) fn add(&self, sink: Box<dyn Sink>) {
        let _ = self.joining.send(sink);
    }

    /// A list that was asked for before the program's own write is too old for a cache that starts after it.
    pub(super) fn note_write(&self) {
        self.written_to.store(true, Ordering::Relaxed);
    }

    /// One name per feed.
    pub(super) fn namespaces(&self) -> NameSet {
        self.namespaces.0.borrow().clone()
    }

    /// The feed that would bring an object of this namespace.
    pub(super) fn feed_of<'a>(&self, namespace: &'a str) -> Option<&'a str> {
        let names = self.namespaces();
        ["", namespace].into_iter().find(|name| names.contains(*name))
    }

    /// Asks each feed to say when it is next idle, and returns the number that it will answer with.
    pub(super) fn ping(&self) -> u64 {
        self.pings.send_modify(|count| *count += 1);
        *self.pings.borrow()
    }
}

#[derive(Default)]
struct Sinks {
    all: Vec<Box<dyn Sink>>,
    /// Whether a feed has got far enough that a newcomer would have missed something.
    under_way: bool,
}

impl Sinks {
    fn deliver(&mut self, namespace: &str, step: &Step) {
        self.under_way |= !matches!(step, Step::Listing);
        self.all.retain_mut(|sink| sink.take(namespace, step));
    }
}

struct Supervisor {
    api: Api<Raw>,
    labels: String,
    fields: String,
    pings: watch::Receiver<u64>,
    written_to: Arc<AtomicBool>,
    sinks: Arc<Mutex<Sinks>>,
    feeds: BTreeMap<String, AbortOnDropHandle<Infallible>>,
}

impl Supervisor {
    async fn run(mut self, mut joiners: mpsc::UnboundedReceiver<Box<dyn Sink>>, mut wanted: watch::Receiver<NameSet>) {
        let mut followed = NameSet::default();
        loop {
            let mut newcomers = Vec::new();
            tokio::select! {
                1.. = joiners.recv_many(&mut newcomers, usize::MAX) => self.admit(newcomers).await,
                Ok(()) = wanted.changed() => {}
                else => return,
            }
            let names = wanted.borrow_and_update().clone();
            for name in followed.difference(&names) {
                stop(self.feeds.remove(name)).await;
                self.sinks.lock().deliver(name, &Step::Dropped);
            }
            names.iter().for_each(|name| self.follow(name));
            // Whoever waits for a namespace that came and went in between must look again.
            self.sinks.lock().all.iter().for_each(|sink| sink.wake());
            followed = names;
        }
    }

    /// Nothing keeps the objects as they were sent, so a late cache takes a new list. The others find no change in it.
    async fn admit(&mut self, mut newcomers: Vec<Box<dyn Sink>>) {
        {
            let mut sinks = self.sinks.lock();
            if !sinks.under_way && !self.written_to.load(Ordering::Relaxed) {
                return sinks.all.append(&mut newcomers);
            }
        }
        while let Some((_, feed)) = self.feeds.pop_first() {
            stop(Some(feed)).await;
        }
        let mut sinks = self.sinks.lock();
        sinks.all.append(&mut newcomers);
        sinks.under_way = false;
    }

    fn follow(&mut self, name: &str) {
        if self.feeds.contains_key(name) {
            return;
        }
        let (sinks, namespace) = (self.sinks.clone(), name.to_owned());
        let feed = Feed {
            api: within(&self.api, name),
            labels: self.labels.clone(),
            fields: self.fields.clone(),
            pings: self.pings.clone(),
            deliver: move |step| sinks.lock().deliver(&namespace, &step),
        };
        self.feeds.insert(name.into(), AbortOnDropHandle::new(tokio::spawn(feed.run())));
    }
}

/// Waits for the end, since the feed may be delivering on another thread.
async fn stop(feed: Option<AbortOnDropHandle<Infallible>>) {
    if let Some(feed) = feed {
        feed.abort();
        let _ = feed.await;
    }
}
