//! Connections, each with any number of queries under way.

use std::{collections::HashMap, io, net::SocketAddr, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::handle::{Handled, Handler};
use crate::{Shared, wire::Transport};

/// Of one connection's queries, this many may wait for an upstream.
const MAX_DEFERRED: usize = 128;
const READ_BYTES: usize = 4096;
const FLUSH_BYTES: usize = 16 << 10;

/// When a connection last had a whole query or a reply. Bytes alone do not count, or a trickle would keep it open.
type LastUse = Arc<Mutex<Instant>>;

/// Returns once it is stopping and every connection has ended.
pub(super) async fn serve(shared: Arc<Shared>, listener: TcpListener, mut stopping: watch::Receiver<bool>) {
    let (mut running, mut open) = (JoinSet::new(), HashMap::<_, (AbortHandle, LastUse)>::new());
    loop {
        let accepted = tokio::select! {
            biased;
            _ = stopping.changed() => break,
            Some(ended) = running.join_next_with_id() => {
                open.remove(&ended.map_or_else(|error| error.id(), |(id, _)| id));
                continue;
            }
            accepted = listener.accept() => accepted,
        };
        // Out of file descriptors, most likely, which an immediate retry would not cure.
        let Ok((stream, client)) = accepted.inspect_err(|cause| tracing::warn!("cannot accept a connection: {cause}"))
        else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        // The stalest makes room, so that idle clients cannot lock others out.
        if open.len() >= shared.options.tcp_connections {
            let stalest = open.iter().min_by_key(|(_, (_, used))| *used.lock()).map(|(id, _)| *id);
            stalest.and_then(|id| open.remove(&id)).into_iter().for_each(|(task, _)| task.abort());
            shared.telemetry.evictions.inc();
        }
        let used = Arc::new(Mutex::new(Instant::now()));
        let connection = Connection { shared: shared.clone(), stream, client, used: used.clone(), unsent: Vec::new() };
        let task = running.spawn(connection.serve(stopping.clone()));
        open.insert(task.id(), (task, used));
    }
    drop(listener);
    while running.join_next().await.is_some() {}
}

struct Connection {
    shared: Arc<Shared>,
    stream: TcpStream,
    client: SocketAddr,
    used: LastUse,
    unsent: Vec<u8>,
}

impl Connection {
    async fn serve(mut self, mut stopping: watch::Receiver<bool>) -> io::Result<()> {
        self.stream.set_nodelay(true)?;
        let (shared, mut deferred) = (self.shared.clone(), FuturesUnordered::new());
        let (shared, mut unread, mut reply, mut is_reading) = (&*shared, Vec::new(), Vec::new(), true);
        while is_reading || !deferred.is_empty() {
            unread.reserve(READ_BYTES);
            let deadline = *self.used.lock() + shared.options.tcp_idle;
            tokio::select! {
                biased;
                Some(reply) = deferred.next() => self.queue::<Vec<u8>>(reply),
                _ = stopping.changed(), if is_reading => is_reading = false,
                () = sleep_until(deadline), if deferred.is_empty() => return Ok(()),
                read = self.stream.read_buf(&mut unread), if is_reading => is_reading = read? > 0,
            }
            let mut rest = &unread[..];
            while let Some(packet) = next_packet(&mut rest) {
                let handled = Handler::new(shared).handle(packet, (self.client, Transport::Tcp), &mut reply);
                match handled {
                    Handled::Silent => is_reading = false,
                    Handled::Replied => self.queue(&reply),
                    Handled::Deferred(query) if deferred.len() >= MAX_DEFERRED => {
                        self.queue(query.finish(shared, None))
                    }
                    Handled::Deferred(mut query) => deferred.push(async move { query.reply(shared).await }),
                }
                if self.unsent.len() >= FLUSH_BYTES {
                    self.flush().await?;
                }
            }
            unread.drain(..unread.len() - rest.len());
            self.flush().await?;
        }
        Ok(())
    }

    fn queue<B: AsRef<[u8]>>(&mut self, reply: B) {
        let reply = reply.as_ref();
        self.unsent.extend((reply.len() as u16).to_be_bytes());
        self.unsent.extend_from_slice(reply);
    }

    async fn flush(&mut self) -> io::Result<()> {
        if !self.unsent.is_empty() {
            timeout(self.shared.options.tcp_idle, self.stream.write_all(&self.unsent)).await??;
            self.unsent.clear();
            *self.used.lock() = Instant::now();
        }
        Ok(())
    }
}

fn next_packet<'a>(unread: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = unread.split_first_chunk()?;
    let (packet, rest) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
    *unread = rest;
    Some(packet)
}
