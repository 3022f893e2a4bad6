//! The `etcd` backend: etcd decides every write, and one watch brings them all to the cache, this replica's too.
//!
//! One member is in use at a time, for the watch and for calls alike. The feed offers it to callers only once it has
//! checked that the member's history continues the cache's.

mod commit;
mod compaction;
mod feed;
mod layout;
mod leases;
mod link;
mod member;
mod options;
mod read;
mod replay;
mod restore;
mod wire;

use std::{ops::Deref, sync::Arc, time::Duration};

use feed::Feed;
use layout::Layout;
use leases::Leases;
use link::Connection;
use member::Member;
pub use options::EtcdOptions;
use read::{Recalled, Rounds};
pub(crate) use restore::restore;
use tokio::{sync::Mutex, task::JoinHandle};

use crate::{HistoryLimits, OpenError, Record, cache::Cache};

/// How long a caller waits for etcd. It covers an election, or a move to another member.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Etcd<T> {
    shared: Arc<Shared<T>>,
    tasks: [JoinHandle<()>; 2],
}

pub(crate) struct Shared<T> {
    pub(crate) cache: Arc<Cache<T>>,
    layout: Layout,
    connection: Connection,
    rounds: Rounds,
    leases: Leases,
    recalled: Mutex<Option<Recalled<T>>>,
    replaying: Mutex<()>,
}

impl<T: Record> Etcd<T> {
    pub(crate) async fn open(options: &EtcdOptions, limits: HistoryLimits) -> Result<Self, OpenError> {
        let (layout, dialers) = (Layout::new(&options.prefix)?, options.dialers()?);
        let start = |member: Member| {
            let layout = &layout;
            async move {
                let head = layout.read_or_create_head(&member).await?;
                let (origin, records) = feed::load::<T>(layout, &member, head).await?;
                let watch = feed::watch(layout, &member, &origin, origin.revision()).await?;
                Ok((origin, records, watch))
            }
        };
        let (origin, records, watch) = options.wait_for(&dialers, start).await?;
        let cache = Arc::new(Cache::new(origin.revision(), records, limits));
        let connection = Connection::new(origin.revision());
        connection.set(Ok(watch.0.clone()));
        let (rounds, leases, recalled, replaying) = Default::default();
        let shared = Arc::new(Shared { cache, layout, connection, rounds, leases, recalled, replaying });
        let feed = Feed { shared: shared.clone(), origin, must_load: false };
        let (upkeep, interval) = (shared.clone(), options.compaction_interval);
        let upkeep = async move {
            tokio::join!(upkeep.keep_checking(), upkeep.keep_compacting(interval));
        };
        Ok(Self { shared, tasks: [tokio::spawn(feed.run(dialers, watch)), tokio::spawn(upkeep)] })
    }
}

impl<T> Etcd<T> {
    pub(crate) fn close(&self) {
        self.tasks.iter().for_each(JoinHandle::abort);
        self.connection.close();
    }
}

impl<T> Deref for Etcd<T> {
    type Target = Shared<T>;

    fn deref(&self) -> &Shared<T> {
        &self.shared
    }
}

impl<T> Drop for Etcd<T> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<T> Shared<T> {
    pub(crate) fn health(&self) -> Result<(), String> {
        let link = self.connection.current()?;
        if self.rounds.is_behind() {
            Err(format!("not yet caught up with etcd at {}", link.member.url))
        } else {
            Ok(())
        }
    }

    fn why_late(&self) -> String {
        self.health().err().unwrap_or_else(|| "etcd did not answer in time".into())
    }
}
