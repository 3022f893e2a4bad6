//! Accepting TLS connections and serving HTTP on them, within limits.

mod activity;
mod corked;
mod crowd;
mod limits;
mod outgoing;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use activity::Activity;
pub use activity::Connection;
use corked::Corked;
use crowd::Crowd;
use futures_util::TryFutureExt;
use http::{Request, Response};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::conn::auto,
};
pub use limits::ConnectionLimits;
use outgoing::{Exchange, PART_BYTES, Streams};
use rustls::pki_types::UnixTime;
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::{Service, ServiceExt};

use crate::{Body, BoxError, ServerTls};

/// How long requests under way may take to finish at shutdown.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(400);
/// With the usual 128, most of a fleet that connects at once would wait a second to send its SYN again.
const BACKLOG: i32 = 4096;

/// What a connection's client certificate proves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Peer {
    /// It presented none.
    Anonymous,
    /// It presented one that has expired, or that no trusted authority signed.
    Untrusted,
    /// It holds the key of this trusted certificate, in DER.
    Trusted(Vec<u8>),
}

/// Serves each connection with the service that `service_for` makes for its peer, until `shutdown` is cancelled.
///
/// Each request has the client's [`SocketAddr`](std::net::SocketAddr) among its extensions. The default
/// [`ConnectionLimits`] apply.
pub async fn serve<S>(
    listener: TcpListener,
    tls: ServerTls,
    service_for: impl Fn(Peer) -> S + Clone + Send + 'static,
    shutdown: CancellationToken,
) where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send> + Clone + Send + 'static,
{
    serve_within(ConnectionLimits::default(), listener, tls, service_for, shutdown).await;
}

/// As [`serve`], with other limits.
pub async fn serve_within<S>(
    limits: ConnectionLimits,
    listener: TcpListener,
    tls: ServerTls,
    service_for: impl Fn(Peer) -> S + Clone + Send + 'static,
    shutdown: CancellationToken,
) where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send> + Clone + Send + 'static,
{
    // Not every system lets a backlog grow, and a short one only delays clients.
    let _ = SockRef::from(&listener).listen(BACKLOG);
    let mut crowd = Crowd::new(limits);
    let limits = crowd.limits;
    loop {
        let has_room = crowd.has_room();
        tokio::select! {
            () = shutdown.cancelled() => break,
            () = crowd.tend() => {}
            accepted = listener.accept(), if has_room => match accepted {
                Ok((socket, address)) => crowd.admit(address, |activity| {
                    connection(socket, tls.clone(), service_for.clone(), limits, activity)
                        .unwrap_or_else(move |error| tracing::debug!(%address, "connection ended: {error}"))
                }),
                // Out of file descriptors, most likely, which an immediate retry would not cure.
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    drop(listener);
    crowd.disperse(DRAIN_TIMEOUT).await;
}

async fn connection<S>(
    socket: TcpStream,
    tls: ServerTls,
    service_for: impl Fn(Peer) -> S,
    limits: ConnectionLimits,
    activity: Arc<Activity>,
) -> Result<(), BoxError>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send> + Clone + Send + 'static,
{
    socket.set_nodelay(true)?;
    // HTTP/1.1 has no ping that would show a quiet watcher to be gone. Linux takes from 1 s to 9 hours.
    let silence = limits.ping_interval.clamp(Duration::from_secs(1), Duration::from_secs(3600));
    SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(silence))?;
    let address = socket.peer_addr()?;
    let stream = timeout(limits.handshake_timeout, TlsAcceptor::from(tls.config).accept(socket)).await??;
    let peer = match stream.get_ref().1.peer_certificates().and_then(<[_]>::split_first) {
        None => Peer::Anonymous,
        Some((leaf, issuers)) => match tls.clients.verify_client_cert(leaf, issuers, UnixTime::now()) {
            Ok(_) => Peer::Trusted(leaf.to_vec()),
            Err(_) => Peer::Untrusted,
        },
    };
    let (connection, is_trusted) = (Connection(activity.clone()), matches!(peer, Peer::Trusted(_)));
    if is_trusted {
        connection.vouch();
    }
    let service = service_for(peer);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(address);
        if connection.is_spare() || !is_trusted {
            request.extensions_mut().insert(connection.clone());
        }
        if connection.is_spare() {
            connection.0.retire.notify_one();
        }
        let exchange = Exchange::begin(&connection.0);
        service.clone().oneshot(request.map(Body::new)).map_ok(|response| response.map(|body| exchange.answer(body)))
    });
    let (http, stream) = (protocols(&limits), Corked::new(stream));
    let mut serving = pin!(http.serve_connection(TokioIo::new(stream.clone()), service));
    tokio::select! {
        biased;
        outcome = stream.drive(serving.as_mut(), &activity) => return outcome,
        () = activity.retire.notified() => serving.as_mut().graceful_shutdown(),
    }
    stream.drive(serving, &activity).await
}

fn protocols(limits: &ConnectionLimits) -> auto::Builder<Streams> {
    let mut http = auto::Builder::new(Streams(limits.stall_timeout));
    // Without `writev`, hyper would copy a chunk and drop it, as if it had been written.
    (http.http1().timer(TokioTimer::new()).writev(true))
        .header_read_timeout(limits.header_timeout)
        .max_buf_size(limits.header_bytes as usize);
    (http.http2().timer(TokioTimer::new()))
        .max_concurrent_streams(limits.streams)
        .max_header_list_size(limits.header_bytes)
        .max_send_buf_size(PART_BYTES)
        .keep_alive_interval(limits.ping_interval)
        .keep_alive_timeout(limits.stall_timeout);
    http
}
