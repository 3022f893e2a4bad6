//! Threads that read a batch of queries, answer what they can, and send the replies together.

use std::{
    io,
    net::{Shutdown, SocketAddr, UdpSocket},
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use socket2::SockRef;
use tokio::{runtime::Handle, sync::mpsc};

use super::{
    datagrams::{self, BATCH, Inbox, Outbox},
    handle::{Handled, Handler},
};
use crate::{Shared, wire::Transport};

/// One thread answers over 100,000 queries a second. More would make the batches smaller, and each query dearer.
const MAX_THREADS: usize = 4;
/// Room for a burst. The system may grant less.
const BUFFER_BYTES: usize = 4 << 20;
/// Not every system wakes a reader when its socket is shut down.
const STOP_CHECK: Duration = Duration::from_secs(1);

pub(super) fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address)?;
    socket.set_read_timeout(Some(STOP_CHECK))?;
    let _ = SockRef::from(&socket).set_recv_buffer_size(BUFFER_BYTES);
    let _ = SockRef::from(&socket).set_send_buffer_size(BUFFER_BYTES);
    datagrams::prepare(&socket, address).map(|()| socket)
}

/// Dropping it stops them.
pub(super) struct Threads {
    worker: Arc<Worker>,
    ends: mpsc::UnboundedReceiver<()>,
}

/// Tells of its thread's end, even by a panic.
struct Ended(mpsc::UnboundedSender<()>);

impl Drop for Ended {
    fn drop(&mut self) {
        let _ = self.0.send(());
    }
}

struct Worker {
    shared: Arc<Shared>,
    socket: UdpSocket,
    is_stopping: AtomicBool,
}

impl Threads {
    pub(super) fn start(shared: &Arc<Shared>, socket: UdpSocket) -> io::Result<Self> {
        let (ended, ends) = mpsc::unbounded_channel();
        let threads =
            Self { worker: Arc::new(Worker { shared: shared.clone(), socket, is_stopping: false.into() }), ends };
        for _ in 0..(thread::available_parallelism().map_or(1, NonZero::get) / 2).clamp(1, MAX_THREADS) {
            let (worker, runtime, ended) = (threads.worker.clone(), Handle::current(), Ended(ended.clone()));
            thread::Builder::new().name("dns".into()).spawn(move || {
                let _entered = runtime.enter();
                if let Err(cause) = worker.serve() {
                    tracing::error!("cannot read a query: {cause}");
                }
                drop(ended);
            })?;
        }
        Ok(threads)
    }

    /// Resolves only if a thread fails.
    pub(super) async fn ended(&mut self) {
        self.ends.recv().await;
    }

    pub(super) async fn stop(&mut self) {
        self.ask_to_stop();
        while self.ends.recv().await.is_some() {}
    }

    fn ask_to_stop(&self) {
        self.worker.is_stopping.store(true, Ordering::Relaxed);
        let _ = SockRef::from(&self.worker.socket).shutdown(Shutdown::Read);
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.ask_to_stop();
    }
}

impl Worker {
    fn serve(self: Arc<Self>) -> io::Result<()> {
        let own = self.shared.options.listen;
        let (mut inbox, mut outbox) = (Inbox::new(own), Outbox::new(own, BATCH));
        let (mut replies, mut paths) = (vec![Vec::new(); BATCH], Vec::with_capacity(BATCH));
        while !self.is_stopping.load(Ordering::Relaxed) {
            let packets = match inbox.receive(&self.socket) {
                Ok(packets) => packets,
                Err(cause) if is_passing(&cause) => continue,
                Err(cause) => return Err(cause),
            };
            let handler = Handler::new(&self.shared);
            for (path, packet) in packets {
                match handler.handle(packet, (path.client, Transport::Udp), &mut replies[paths.len()]) {
                    Handled::Silent => {}
                    Handled::Replied => paths.push(path),
                    Handled::Deferred(mut deferred) => {
                        let worker = self.clone();
                        tokio::spawn(async move {
                            let reply = deferred.reply(&worker.shared).await;
                            Outbox::new(own, 1).send(&worker.socket, &[path], &[reply]);
                        });
                    }
                }
            }
            outbox.send(&self.socket, &paths, &replies);
            paths.clear();
        }
        Ok(())
    }
}

/// Some systems report on the next read that an earlier reply found no one.
fn is_passing(cause: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(cause.kind(), WouldBlock | TimedOut | Interrupted | ConnectionRefused | ConnectionReset | OutOfMemory)
}
