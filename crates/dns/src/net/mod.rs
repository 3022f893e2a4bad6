//! The sockets. UDP has threads of its own, so that nothing else in the process can delay it.

#[cfg(target_os = "linux")]
mod batched;
mod handle;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;
mod tcp;
#[cfg(test)]
mod tests;
mod udp;

use std::{
    io,
    net::{IpAddr, SocketAddr, TcpListener, UdpSocket},
    sync::Arc,
    time::Duration,
};

#[cfg(target_os = "linux")]
use batched as datagrams;
pub(crate) use handle::{Waiters, look_up};
#[cfg(not(target_os = "linux"))]
use portable as datagrams;
use tokio::{sync::watch, time::timeout};

use crate::Shared;

/// Longer than an upstream is waited for.
const DRAIN: Duration = Duration::from_secs(5);
/// A port that is free for TCP may be taken for UDP.
const PORT_ATTEMPTS: usize = 32;

pub(crate) struct Sockets {
    address: SocketAddr,
    udp: UdpSocket,
    tcp: TcpListener,
}

/// The two ends of a datagram.
#[derive(Clone, Copy)]
struct Path {
    client: SocketAddr,
    /// Known only where the socket has several addresses, of which the reply must come from the one that was asked.
    own: Option<IpAddr>,
}

impl Sockets {
    pub(crate) fn bind(wanted: SocketAddr) -> io::Result<Self> {
        let mut attempts = if wanted.port() == 0 { PORT_ATTEMPTS } else { 1 };
        loop {
            let tcp = TcpListener::bind(wanted)?;
            let address = tcp.local_addr()?;
            attempts -= 1;
            match udp::bind(address) {
                Err(cause) if cause.kind() == io::ErrorKind::AddrInUse && attempts > 0 => {}
                udp => return Ok(Self { address, udp: udp?, tcp }),
            }
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }
}

pub(crate) async fn serve(shared: Arc<Shared>, sockets: Sockets, shutdown: impl Future<Output = ()>) -> io::Result<()> {
    sockets.tcp.set_nonblocking(true)?;
    let (listener, stopping) = (tokio::net::TcpListener::from_std(sockets.tcp)?, watch::Sender::new(false));
    let mut threads = udp::Threads::start(&shared, sockets.udp)?;
    let mut connections = std::pin::pin!(tcp::serve(shared.clone(), listener, stopping.subscribe()));
    tokio::select! {
        () = shutdown => {}
        () = &mut connections => return Ok(()),
        () = threads.ended() => return Err(io::Error::other("a thread that serves UDP has failed")),
    }
    stopping.send_replace(true);
    let draining = async {
        tokio::join!(threads.stop(), connections);
        shared.waiters.none_left().await;
    };
    let _ = timeout(DRAIN, draining).await;
    Ok(())
}
