//! Lines on their way to the disk. No request waits for it: what does not fit here is dropped, counted and reported.

use std::{
    io,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

const MAX_WAITING_BYTES: usize = 32 << 20;
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(60);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Dropping it ends its thread.
pub(super) struct Queue(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    filled: Condvar,
    drained: Condvar,
}

#[derive(Default)]
struct State {
    lines: Vec<u8>,
    /// The bytes of `lines`, and of what the thread has taken but not finished.
    waiting: usize,
    events: u64,
    lost: u64,
    complaints: Complaints,
    is_closed: bool,
}

#[derive(Default)]
struct Complaints(Option<Instant>);

impl Complaints {
    fn is_due(&mut self) -> bool {
        let is_due = self.0.is_none_or(|last| last.elapsed() >= COMPLAINT_INTERVAL);
        if is_due {
            self.0 = Some(Instant::now());
        }
        is_due
    }
}

impl Queue {
    /// `write` takes the start of some lines, and says how many bytes that was.
    pub(super) fn start(write: impl FnMut(&[u8]) -> io::Result<usize> + Send + 'static) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let own = shared.clone();
        thread::Builder::new().name("audit".into()).spawn(move || own.drain(write))?;
        Ok(Self(shared))
    }

    pub(super) fn push(&self, line: &[u8]) {
        let mut state = self.0.state.lock();
        state.events += 1;
        if state.waiting + line.len() <= MAX_WAITING_BYTES {
            state.lines.extend_from_slice(line);
            state.waiting += line.len();
            self.0.filled.notify_one();
            return;
        }
        state.lost += 1;
        let (lost, is_due) = (state.lost, state.complaints.is_due());
        drop(state);
        if is_due {
            tracing::error!(lost, "audit events are being lost, because the log cannot be written fast enough");
        }
    }

    /// How many events there have been, and how many of them were lost.
    pub(super) fn counts(&self) -> (u64, u64) {
        let state = self.0.state.lock();
        (state.events, state.lost)
    }

    /// Waits, but not for long, until every line has been written.
    pub(super) fn flush(&self) {
        let mut state = self.0.state.lock();
        self.0.drained.wait_while_for(&mut state, |state| state.waiting > 0, FLUSH_TIMEOUT);
        let (unwritten_bytes, lost) = (state.waiting, state.lost);
        drop(state);
        if unwritten_bytes > 0 || lost > 0 {
            tracing::error!(lost, unwritten_bytes, "the audit log is incomplete");
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.0.state.lock().is_closed = true;
        self.0.filled.notify_one();
    }
}

impl Shared {
    fn drain(&self, mut write: impl FnMut(&[u8]) -> io::Result<usize>) {
        let mut complaints = Complaints::default();
        while let Some(lines) = self.take() {
            let mut rest = &lines[..];
            while !rest.is_empty() {
                match write(rest) {
                    Ok(written) => rest = &rest[written..],
                    Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                    Err(_) if self.state.lock().is_closed => return,
                    Err(cause) => {
                        if complaints.is_due() {
                            tracing::error!("cannot write the audit log, so its events wait in memory: {cause}");
                        }
                        thread::sleep(RETRY_INTERVAL);
                    }
                }
            }
            self.state.lock().waiting -= lines.len();
            self.drained.notify_all();
        }
    }

    /// `None` once it is closed and empty.
    fn take(&self) -> Option<Vec<u8>> {
        let mut state = self.state.lock();
        self.filled.wait_while(&mut state, |state| state.lines.is_empty() && !state.is_closed);
        Some(std::mem::take(&mut state.lines)).filter(|lines| !lines.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_stuck_disk_delays_nobody_and_what_it_costs_is_counted() {
        let ((free, stuck), (report, written)) = (mpsc::channel::<()>(), mpsc::channel());
        let mut failures = 1;
        let queue = Queue::start(move |lines| {
            let _ = stuck.recv();
            if std::mem::take(&mut failures) > 0 {
                return Err(io::ErrorKind::StorageFull.into());
            }
            let taken = lines.len().min(700_000);
            report.send(taken).unwrap();
            Ok(taken)
        })
        .unwrap();
        let line = vec![b'\n'; 1 << 20];
        (0..40).for_each(|_| queue.push(&line));
        assert_eq!(queue.counts(), (40, 8));
        drop(free);
        let mut total = 0;
        while total < MAX_WAITING_BYTES {
            total += written.recv().unwrap();
        }
        drop(queue);
        assert_eq!(total + written.iter().sum::<usize>(), MAX_WAITING_BYTES);
    }
}
