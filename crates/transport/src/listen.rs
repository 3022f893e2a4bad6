//! Accepting TLS connections and serving HTTP on them.

use std::{convert::Infallible, pin::pin, time::Duration};

use http::{Request, Response};
use hyper::body::Incoming;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
    service::TowerToHyperService,
};
use rustls::pki_types::UnixTime;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::{Service, ServiceExt};

use crate::{Body, BoxError, ServerTls};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long requests under way may take to finish at shutdown.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(400);
const MAX_STREAMS: u32 = 1000;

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
/// Each request has the client's [`SocketAddr`](std::net::SocketAddr) among its extensions.
pub async fn serve<S>(
    listener: TcpListener,
    tls: ServerTls,
    service_for: impl Fn(Peer) -> S + Clone + Send + 'static,
    shutdown: CancellationToken,
) where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send> + Clone + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = shutdown.cancelled() => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((socket, address)) => {
                    let served = connection(socket, tls.clone(), service_for.clone(), shutdown.clone());
                    connections.spawn(async move {
                        if let Err(error) = served.await {
                            tracing::debug!(%address, "connection ended: {error}");
                        }
                    });
                }
                // Out of file descriptors, most likely, which an immediate retry would not cure.
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    drop(listener);
    let _ = timeout(DRAIN_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await;
    connections.shutdown().await;
}

async fn connection<S>(
    socket: TcpStream,
    tls: ServerTls,
    service_for: impl Fn(Peer) -> S,
    shutdown: CancellationToken,
) -> Result<(), BoxError>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send> + Clone + Send + 'static,
{
    socket.set_nodelay(true)?;
    let address = socket.peer_addr()?;
    let stream = timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls.config).accept(socket)).await??;
    let peer = match stream.get_ref().1.peer_certificates().and_then(<[_]>::split_first) {
        None => Peer::Anonymous,
        Some((leaf, issuers)) => match tls.clients.verify_client_cert(leaf, issuers, UnixTime::now()) {
            Ok(_) => Peer::Trusted(leaf.to_vec()),
            Err(_) => Peer::Untrusted,
        },
    };
    let service = service_for(peer).map_request(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(address);
        request.map(Body::new)
    });
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new());
    http.http2().max_concurrent_streams(MAX_STREAMS);
    let mut serving = pin!(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)));
    if let Some(outcome) = shutdown.run_until_cancelled(serving.as_mut()).await {
        return outcome;
    }
    serving.as_mut().graceful_shutdown();
    serving.await
}
