//! The one thread that writes the file. Transactions that arrive during a sync share the next one.

use std::{
    io, iter,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread::JoinHandle,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::committer::Committer;
use crate::{CommitError, Committed, Folder, Record, Transaction, transaction::Prepared};

const CHORE_INTERVAL: Duration = Duration::from_millis(500);
const CLOSED: &str = "it is closed";
const STOPPED: &str = "the data file's writer has stopped; restart Coracle";

type Job<T> = (Transaction, oneshot::Sender<Result<Committed<T>, CommitError>>);
type Health = Mutex<Result<(), String>>;

struct Running<T> {
    jobs: mpsc::Sender<Job<T>>,
    thread: JoinHandle<()>,
}

pub(crate) struct Writer<T> {
    running: Mutex<Option<Running<T>>>,
    health: Arc<Health>,
}

impl<T: Record> Writer<T> {
    pub(super) fn start(mut committer: Committer<T>, folder: Folder) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let health = Arc::new(Mutex::new(Ok(())));
        report(&committer, &health);
        let reported = health.clone();
        let thread = std::thread::Builder::new().name("store".into()).spawn(move || {
            serve(&mut committer, &queue, &reported);
            // The folder stays locked until the file is closed.
            committer.close();
            drop(folder);
        })?;
        Ok(Self { running: Mutex::new(Some(Running { jobs, thread })), health })
    }

    pub(crate) async fn commit(&self, transaction: Transaction) -> Result<Committed<T>, CommitError> {
        let (reply, outcome) = oneshot::channel();
        let sent = self.running.lock().as_ref().map(|running| running.jobs.send((transaction, reply)).is_ok());
        match sent {
            Some(true) => outcome.await.unwrap_or_else(|_| Err(CommitError::Unknown(STOPPED.into()))),
            Some(false) => Err(CommitError::Unavailable(STOPPED.into())),
            None => Err(CommitError::Backend(CLOSED.into())),
        }
    }
}

impl<T> Writer<T> {
    /// Why writes are being refused, if they are.
    pub(crate) fn health(&self) -> Result<(), String> {
        match &*self.running.lock() {
            None => Err(CLOSED.into()),
            Some(running) if running.thread.is_finished() => Err(STOPPED.into()),
            Some(_) => self.health.lock().clone(),
        }
    }

    pub(crate) fn close(&self) {
        let running = self.running.lock().take();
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

/// With no chores to do, it never wakes by itself.
fn serve<T: Record>(committer: &mut Committer<T>, queue: &mpsc::Receiver<Job<T>>, health: &Health) {
    let mut chores_due = None;
    loop {
        if chores_due.take_if(|due| *due <= Instant::now()).is_some() {
            committer.do_chores();
            report(committer, health);
        }
        let first = if committer.has_chores() {
            let due = chores_due.get_or_insert_with(|| Instant::now() + CHORE_INTERVAL);
            queue.recv_timeout(due.saturating_duration_since(Instant::now()))
        } else {
            queue.recv().map_err(RecvTimeoutError::from)
        };
        let jobs = match first {
            Ok(first) => iter::once(first).chain(queue.try_iter()).take(committer.batch_limit()),
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let (transactions, replies): (Vec<_>, Vec<_>) = jobs.unzip();
        let outcomes = committer.commit(&transactions);
        report(committer, health);
        // Losers are answered last too, so that when they read again they see the write that beat them.
        for (reply, outcome) in replies.into_iter().zip(outcomes) {
            let _ = reply.send(outcome.map(Prepared::committed));
        }
    }
}

fn report<T: Record>(committer: &Committer<T>, health: &Health) {
    let now = committer.fault().map_or(Ok(()), |fault| Err(fault.to_string()));
    if std::mem::replace(&mut *health.lock(), now.clone()) != now {
        match now {
            Ok(()) => tracing::info!("the data file can be written again"),
            Err(fault) => tracing::error!("{fault}"),
        }
    }
}
