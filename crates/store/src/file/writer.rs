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
/// Each sync costs CPU too, so among several writers the first waits this long for the others.
/// A millisecond would save more, but leaves the cores idle. A writer that stays alone does not wait.
const MAX_LINGER: Duration = Duration::from_micros(350);
/// A disk that takes longer over one piece of work counts as failing, so that writes do not pile up behind it.
pub(super) const HUNG_AFTER: Duration = Duration::from_secs(30);
const HUNG: &str = "the disk has not answered for 30 s; check it";
const CLOSED: &str = "it is closed";
const STOPPED: &str = "the data file's writer has stopped; restart Coracle";

type Job<T> = (Transaction, oneshot::Sender<Result<Committed<T>, CommitError>>);

#[derive(Default)]
pub(super) struct Health {
    fault: Option<String>,
    /// When the work that the thread is at began.
    pub(super) busy_since: Option<Instant>,
    is_hang_logged: bool,
}

impl Health {
    /// The thread cannot say so, and so whoever first notices does.
    fn notice_hang(&mut self) -> bool {
        let is_hung = self.busy_since.is_some_and(|since| since.elapsed() >= HUNG_AFTER);
        if is_hung && !std::mem::replace(&mut self.is_hang_logged, true) {
            tracing::error!("{HUNG}");
        }
        is_hung
    }
}

struct Running<T> {
    jobs: mpsc::Sender<Job<T>>,
    thread: JoinHandle<()>,
}

pub(crate) struct Writer<T> {
    running: Mutex<Option<Running<T>>>,
    pub(super) health: Arc<Mutex<Health>>,
}

impl<T: Record> Writer<T> {
    pub(super) fn start(mut committer: Committer<T>, folder: Folder) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let health = Arc::<Mutex<Health>>::default();
        attend(&mut committer, &health, |_| {});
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
        if self.health.lock().notice_hang() {
            return Err(CommitError::Unavailable(HUNG.into()));
        }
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
            Some(_) if self.health.lock().notice_hang() => Err(HUNG.into()),
            Some(_) => self.health.lock().fault.clone().map_or(Ok(()), Err),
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
fn serve<T: Record>(committer: &mut Committer<T>, queue: &mpsc::Receiver<Job<T>>, health: &Mutex<Health>) {
    let (mut chores_due, mut linger) = (None, Duration::ZERO);
    loop {
        if chores_due.take_if(|due| *due <= Instant::now()).is_some() {
            attend(committer, health, Committer::do_chores);
        }
        let first = if committer.has_chores() {
            let due = chores_due.get_or_insert_with(|| Instant::now() + CHORE_INTERVAL);
            queue.recv_timeout(due.saturating_duration_since(Instant::now()))
        } else {
            queue.recv().map_err(RecvTimeoutError::from)
        };
        let first = match first {
            Ok(first) => first,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        std::thread::sleep(linger);
        let (limit, started) = (committer.batch_limit(), Instant::now());
        let (transactions, replies): (Vec<_>, Vec<_>) = iter::once(first).chain(queue.try_iter()).take(limit).unzip();
        let outcomes = attend(committer, health, |committer| committer.commit(&transactions));
        let has_room_to_share = (2..limit).contains(&transactions.len());
        linger = if has_room_to_share { started.elapsed().min(MAX_LINGER) } else { Duration::ZERO };
        // Losers are answered last too, so that when they read again they see the write that beat them.
        for (reply, outcome) in replies.into_iter().zip(outcomes) {
            let _ = reply.send(outcome.map(Prepared::committed));
        }
    }
}

/// Does `work` on the disk, and keeps `health` true during and after it.
fn attend<T: Record, R>(
    committer: &mut Committer<T>,
    health: &Mutex<Health>,
    work: impl FnOnce(&mut Committer<T>) -> R,
) -> R {
    health.lock().busy_since = Some(Instant::now());
    let outcome = work(committer);
    let fault = committer.fault().map(ToString::to_string);
    let before = std::mem::replace(&mut *health.lock(), Health { fault: fault.clone(), ..Health::default() });
    match fault {
        same if same == before.fault && !before.is_hang_logged => {}
        None => tracing::info!("the data file can be written again"),
        Some(fault) => tracing::error!("{fault}"),
    }
    outcome
}
