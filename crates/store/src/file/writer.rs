//! The one thread that writes the file. Transactions that arrive during a sync share the next one.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, mpsc},
    thread::JoinHandle,
};

use parking_lot::Mutex;
use redb::Database;
use tokio::sync::oneshot;

use super::{HEADER, REVISION, VALUES};
use crate::{CommitError, Committed, Folder, Key, Record, Revision, Transaction, cache::Cache, transaction::Prepared};

const MAX_BATCH: usize = 512;

struct Job<T> {
    transaction: Transaction,
    reply: oneshot::Sender<Result<Committed<T>, CommitError>>,
}

struct Running<T> {
    jobs: mpsc::Sender<Job<T>>,
    thread: JoinHandle<()>,
}

pub(crate) struct Writer<T>(Mutex<Option<Running<T>>>);

impl<T: Record> Writer<T> {
    pub(super) fn start(database: Database, cache: Arc<Cache<T>>, folder: Folder) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("store".into()).spawn(move || {
            while let Ok(first) = queue.recv() {
                commit_batch(
                    &database,
                    &cache,
                    std::iter::once(first).chain(queue.try_iter()).take(MAX_BATCH).collect(),
                );
            }
            // The folder stays locked until the file is closed.
            drop(database);
            drop(folder);
        })?;
        Ok(Self(Mutex::new(Some(Running { jobs, thread }))))
    }

    pub(crate) async fn commit(&self, transaction: Transaction) -> Result<Committed<T>, CommitError> {
        let (reply, outcome) = oneshot::channel();
        // A job that cannot be sent drops its `reply`, which is seen below.
        let _ = self.0.lock().as_ref().map(|running| running.jobs.send(Job { transaction, reply }));
        outcome.await.unwrap_or_else(|_| Err(CommitError::Backend("it is closed".into())))
    }
}

impl<T> Writer<T> {
    pub(crate) fn close(&self) {
        let running = self.0.lock().take();
        if let Some(Running { jobs, thread }) = running {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

impl<T> Drop for Writer<T> {
    fn drop(&mut self) {
        self.close();
    }
}

/// Losers are answered last too, so that when they read again they see the write that beat them.
fn commit_batch<T: Record>(database: &Database, cache: &Cache<T>, jobs: Vec<Job<T>>) {
    let mut revision = cache.revision();
    let mut unsynced: HashMap<&Key, Option<Revision>> = HashMap::new();
    let mut outcomes = Vec::with_capacity(jobs.len());
    for Job { transaction, .. } in &jobs {
        let cached = |key: &Key| cache.get(&key.collection, &key.name).map(|record| record.revision());
        let outcome =
            transaction.prepare(revision + 1, |key| unsynced.get(key).copied().unwrap_or_else(|| cached(key)));
        if outcome.is_ok() {
            revision += 1;
            unsynced.extend(transaction.writes.iter().map(|(key, bytes)| (key, bytes.as_ref().map(|_| revision))));
        }
        outcomes.push(outcome);
    }
    let accepted: Vec<_> = jobs
        .iter()
        .zip(&outcomes)
        .filter_map(|(job, outcome)| Some((&job.transaction, outcome.as_ref().ok()?)))
        .collect();
    let synced = persist(database, &accepted).map_err(|error| CommitError::Backend(error.to_string()));
    match &synced {
        Ok(()) => cache.apply(accepted.iter().map(|(_, prepared)| *prepared)),
        Err(error) => tracing::error!("{error}"),
    }
    for (job, outcome) in jobs.into_iter().zip(outcomes) {
        let _ = job.reply.send(synced.clone().and(outcome).map(Prepared::committed));
    }
}

fn persist<T>(database: &Database, accepted: &[(&Transaction, &Prepared<T>)]) -> Result<(), redb::Error> {
    let Some((_, last)) = accepted.last() else { return Ok(()) };
    let batch = database.begin_write()?;
    let mut values = batch.open_table(VALUES)?;
    for (transaction, prepared) in accepted {
        for (key, bytes) in &transaction.writes {
            let key = (&*key.collection, &*key.name);
            match bytes {
                Some(bytes) => values.insert(key, (prepared.revision, &**bytes))?,
                None => values.remove(key)?,
            };
        }
    }
    drop(values);
    batch.open_table(HEADER)?.insert(REVISION, last.revision)?;
    Ok(batch.commit()?)
}
