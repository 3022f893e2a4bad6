//! How many connections a listener keeps, and how long it waits for a client.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

/// The most file descriptors that listeners leave to the rest of the process.
const RESERVED_FILES: usize = 2048;
/// Longer than any process runs, and short enough to add to an instant.
const NEVER: Duration = Duration::from_secs(1 << 30);

/// The connections of every listener, since they share the process's file descriptors.
static OPEN: AtomicUsize = AtomicUsize::new(0);

/// What a listener allows its clients.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ConnectionLimits {
    /// Connections that may stay open. There are fewer if the process would run short of file descriptors.
    pub connections: usize,
    /// Further connections, each of which is closed after its first request; see [`Connection::is_spare`].
    ///
    /// [`Connection::is_spare`]: super::Connection::is_spare
    pub spare_connections: usize,
    /// Requests at once on one HTTP/2 connection.
    pub streams: u32,
    /// The size of a request's URL and headers together. It is never below 8 KiB.
    pub header_bytes: u32,
    /// For the TLS handshake, and for the whole life of a spare connection.
    pub handshake_timeout: Duration,
    /// For the headers of a connection's first request, and of each later one over HTTP/1.1.
    pub header_timeout: Duration,
    /// For a connection with no request under way.
    pub idle_timeout: Duration,
    /// For a client to take the next part of a response, or to answer a ping.
    pub stall_timeout: Duration,
    /// How long a client may be silent before it is pinged.
    pub ping_interval: Duration,
}

impl Default for ConnectionLimits {
    fn default() -> Self {
        Self {
            connections: 50_000,
            spare_connections: 256,
            streams: 1000,
            header_bytes: 64 << 10,
            handshake_timeout: Duration::from_secs(10),
            header_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(90),
            stall_timeout: Duration::from_secs(60),
            ping_interval: Duration::from_secs(60),
        }
    }
}

impl ConnectionLimits {
    /// The nearest limits that hyper, the timers and a process with this many `files` can keep.
    pub(super) fn practical(mut self, files: usize) -> Self {
        self.spare_connections = self.spare_connections.min(files / 16).max(1);
        self.header_bytes = self.header_bytes.max(8 << 10);
        let Self { handshake_timeout, header_timeout, idle_timeout, stall_timeout, ping_interval, .. } = &mut self;
        for time in [handshake_timeout, header_timeout, idle_timeout, stall_timeout, ping_interval] {
            *time = (*time).clamp(Duration::from_millis(4), NEVER);
        }
        self
    }

    pub(super) fn review_interval(&self) -> Duration {
        self.handshake_timeout.min(self.header_timeout).min(self.idle_timeout).min(self.stall_timeout) / 4
    }
}

/// How many file descriptors the process may have.
pub(super) fn file_limit() -> usize {
    #[cfg(unix)]
    if let Some(files) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return files.try_into().unwrap_or(usize::MAX);
    }
    usize::MAX
}

/// One of the file descriptors that listeners may keep. Spare connections come out of the reserve.
pub(super) struct Descriptor(());

impl Descriptor {
    pub(super) fn take(files: usize) -> Option<Self> {
        let taken = Self(());
        (OPEN.fetch_add(1, Relaxed) < files - RESERVED_FILES.min(files / 2)).then_some(taken)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Relaxed);
    }
}
