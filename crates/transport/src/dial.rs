//! Opening one connection to a server.

use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;

use crate::{Body, BoxError, ClientTls, Proxy, tls::HTTP2};

/// hyper adds its delays to the clock, which `Duration::MAX` would overflow.
const NEVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// How to reach one server.
#[derive(Clone)]
#[non_exhaustive]
pub struct Dialer {
    /// Its scheme, host and port.
    pub server: Uri,
    /// Used if the scheme is `https`.
    pub tls: ClientTls,
    /// The name that its certificate must have, if not the host's.
    pub server_name: Option<String>,
    /// The proxy to tunnel through.
    pub proxy: Option<Proxy>,
    /// How long connecting may take, handshakes included.
    pub connect_timeout: Duration,
    /// After this long without a frame, an HTTP/2 connection is pinged.
    pub ping_interval: Duration,
    /// How long a ping may go unanswered before the connection is given up.
    pub ping_timeout: Duration,
    /// Speak HTTP/2 rather than HTTP/1.1 if the scheme is `http`, as gRPC servers expect.
    pub plain_http2: bool,
}

/// No connection was made, so nothing was sent.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DialError(pub(crate) String);

pub(crate) enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

impl Dialer {
    /// A dialer with client-go's timeouts.
    pub fn new(server: Uri, tls: ClientTls) -> Self {
        Self {
            server,
            tls,
            server_name: None,
            proxy: None,
            connect_timeout: Duration::from_secs(30),
            ping_interval: Duration::from_secs(30),
            ping_timeout: Duration::from_secs(15),
            plain_http2: false,
        }
    }

    /// An `async fn` would be compiled again, with all of hyper's client, in each crate that awaits it.
    #[inline(never)]
    pub(crate) fn dial(&self) -> BoxFuture<'_, Result<Sender, BoxError>> {
        Box::pin(self.connect_in_time())
    }

    async fn connect_in_time(&self) -> Result<Sender, BoxError> {
        let (host, port) = address(&self.server);
        let connected = timeout(self.connect_timeout, self.connect()).await.unwrap_or_else(|_| Err("timed out".into()));
        connected.map_err(|cause| DialError(format!("cannot connect to {host} port {port}: {cause}")).into())
    }

    async fn connect(&self) -> Result<Sender, BoxError> {
        let socket = match &self.proxy {
            Some(proxy) => proxy.tunnel(&self.server, &self.tls).await?,
            None => Box::new(open(&self.server).await?),
        };
        if self.server.scheme_str() != Some("https") {
            return if self.plain_http2 { self.http2_over(socket).await } else { http1_over(socket).await };
        }
        let name = ServerName::try_from(self.server_name.as_deref().unwrap_or(address(&self.server).0).to_owned())?;
        let stream = TlsConnector::from(self.tls.0.clone()).connect(name, socket).await?;
        if stream.get_ref().1.alpn_protocol() != Some(HTTP2) {
            return http1_over(stream).await;
        }
        self.http2_over(Box::new(stream)).await
    }

    /// The stream is boxed so that hyper's client is compiled once.
    async fn http2_over(&self, stream: Box<dyn Stream>) -> Result<Sender, BoxError> {
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(self.ping_interval.min(NEVER))
            .keep_alive_timeout(self.ping_timeout.min(NEVER))
            .keep_alive_while_idle(true)
            // Room for many unread streams, so that one stalled reader cannot hold up the others.
            .initial_connection_window_size(1 << 30)
            // A server may spend a system call on each frame.
            .max_frame_size(1 << 20)
            .handshake(TokioIo::new(stream))
            .await?;
        tokio::spawn(connection);
        Ok(Sender::Http2(sender))
    }
}

pub(crate) async fn open(url: &Uri) -> std::io::Result<TcpStream> {
    let socket = TcpStream::connect(address(url)).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

async fn http1_over(stream: impl Stream + 'static) -> Result<Sender, BoxError> {
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(Sender::Http1(sender))
}

pub(crate) fn address(url: &Uri) -> (&str, u16) {
    let default_port = match url.scheme_str() {
        Some("https") => 443,
        Some("socks5" | "socks5h") => 1080,
        _ => 80,
    };
    (url.host().unwrap_or_default().trim_matches(['[', ']']), url.port_u16().unwrap_or(default_port))
}
