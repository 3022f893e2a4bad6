//! The connections to one server.
//!
//! hyper's own pool opens a connection for each of the first concurrent requests, and then never a second HTTP/2 one,
//! so that requests queue for ever once watches fill the server's limit of streams. This one does the reverse.

use std::{
    error::Error,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{HeaderValue, Request, Response, Uri, header::HOST};
use http_body_util::BodyExt;
use hyper::client::conn::{http1, http2};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Body, BoxError, DialError, Dialer, dial::Sender};

/// kube-apiserver allows at least this many streams on a connection.
const STREAMS_PER_CONNECTION: usize = 100;
const MAX_IDLE_HTTP1: usize = 25;
/// HTTP/1.1 has no pings, and a firewall forgets a quiet connection without telling either end.
const MAX_IDLE_TIME: Duration = Duration::from_secs(90);
/// How often a request goes again after the server turned it away unread.
const MAX_RESENDS: u32 = 3;

/// Sends requests to one server over as few connections as it can. Clones share them.
#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    dialer: Dialer,
    /// Each request under way holds a clone of its connection's `Arc`, which so counts the streams.
    multiplexed: Mutex<Vec<Arc<http2::SendRequest<Body>>>>,
    idle: Mutex<Vec<(http1::SendRequest<Body>, Instant)>>,
    dialling: tokio::sync::Mutex<()>,
    speaks_http1: AtomicBool,
}

enum Lease {
    Http1(http1::SendRequest<Body>),
    Http2(Arc<http2::SendRequest<Body>>),
}

impl Pool {
    /// A pool that dials when first used.
    pub fn new(dialer: Dialer) -> Self {
        let (multiplexed, idle, dialling, speaks_http1) = Default::default();
        Self(Arc::new(Shared { dialer, multiplexed, idle, dialling, speaks_http1 }))
    }

    /// Sends a request. Of its URI, only the path and query are used.
    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let mut resends = 0;
        loop {
            let (lease, reused) = self.lease().await?;
            let mut spare = None;
            let mut failure = match lease {
                Lease::Http2(stream) => {
                    self.address_http2(&mut request)?;
                    (request, spare) = with_copy(request);
                    match http2::SendRequest::clone(&stream).try_send_request(request).await {
                        Ok(response) => return Ok(response.map(|body| holding(body, stream))),
                        Err(failure) => failure,
                    }
                }
                Lease::Http1(mut sender) => {
                    self.address_http1(&mut request)?;
                    match sender.try_send_request(request).await {
                        Ok(response) => {
                            tokio::spawn(self.clone().keep_when_idle(sender));
                            return Ok(response.map(Body::new));
                        }
                        Err(failure) => failure,
                    }
                }
            };
            // An old connection may close just as it is picked; nothing was sent, so any verb can go again.
            if let Some(unsent) = failure.take_message().filter(|_| reused) {
                request = unsent;
                continue;
            }
            let error = failure.into_error();
            request = spare.filter(|_| resends < MAX_RESENDS && was_unread(&error)).ok_or(error)?;
            resends += 1;
        }
    }

    /// Also says whether the connection was already open.
    async fn lease(&self) -> Result<(Lease, bool), BoxError> {
        if let Some(lease) = self.open_connection() {
            return Ok((lease, true));
        }
        let deadline = Instant::now() + self.0.dialer.connect_timeout;
        let _turn = match self.0.speaks_http1.load(Ordering::Relaxed) {
            true => None,
            false => Some(
                tokio::time::timeout_at(deadline, self.0.dialling.lock())
                    .await
                    .map_err(|_| DialError("timed out connecting".into()))?,
            ),
        };
        if let Some(lease) = self.open_connection() {
            return Ok((lease, true));
        }
        let sender = self.0.dialer.dial().await?;
        self.0.speaks_http1.store(matches!(sender, Sender::Http1(_)), Ordering::Relaxed);
        match sender {
            Sender::Http1(sender) => Ok((Lease::Http1(sender), false)),
            Sender::Http2(sender) => {
                let sender = Arc::new(sender);
                self.0.multiplexed.lock().push(sender.clone());
                Ok((Lease::Http2(sender), false))
            }
        }
    }

    fn open_connection(&self) -> Option<Lease> {
        let mut multiplexed = self.0.multiplexed.lock();
        multiplexed.retain(|sender| !sender.is_closed());
        let roomy = multiplexed.iter().find(|sender| Arc::strong_count(sender) <= STREAMS_PER_CONNECTION);
        roomy.cloned().map(Lease::Http2).or_else(|| {
            let mut idle = self.0.idle.lock();
            idle.retain(|(_, since)| since.elapsed() < MAX_IDLE_TIME);
            std::iter::from_fn(|| idle.pop())
                .map(|(sender, _)| sender)
                .find(http1::SendRequest::is_ready)
                .map(Lease::Http1)
        })
    }

    async fn keep_when_idle(self, mut sender: http1::SendRequest<Body>) {
        if sender.ready().await.is_ok() {
            let mut idle = self.0.idle.lock();
            if idle.len() < MAX_IDLE_HTTP1 {
                idle.push((sender, Instant::now()));
            }
        }
    }

    fn address_http2(&self, request: &mut Request<Body>) -> Result<(), BoxError> {
        let mut target = self.0.dialer.server.clone().into_parts();
        target.path_and_query = request.uri().path_and_query().cloned();
        *request.uri_mut() = Uri::from_parts(target)?;
        request.headers_mut().remove(HOST);
        Ok(())
    }

    fn address_http1(&self, request: &mut Request<Body>) -> Result<(), BoxError> {
        *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
        let host = self.0.dialer.server.authority().ok_or("the server's URL has no host")?;
        request.headers_mut().insert(HOST, HeaderValue::from_str(host.as_str())?);
        Ok(())
    }
}

fn with_copy(request: Request<Body>) -> (Request<Body>, Option<Request<Body>>) {
    let (head, body) = request.into_parts();
    let copy = body.try_clone().map(|body| Request::from_parts(head.clone(), body));
    (Request::from_parts(head, body), copy)
}

/// HTTP/2 promises this of a refused stream, and of one that crossed a GOAWAY, which kube-apiserver sends to spread load.
fn was_unread(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<h2::Error>()).filter(|cause| cause.is_remote());
    cause.is_some_and(|cause| match cause.reason() {
        Some(h2::Reason::REFUSED_STREAM) => true,
        Some(h2::Reason::NO_ERROR) => cause.is_go_away(),
        _ => false,
    })
}

/// Keeps `stream` counted until the body is dropped.
fn holding(body: hyper::body::Incoming, stream: Arc<http2::SendRequest<Body>>) -> Body {
    Body::new(body.map_err(move |error| {
        let _counted = &stream;
        error
    }))
}

#[cfg(test)]
mod tests {
    use coracle_pki::Authority;
    use h2::Reason;
    use tokio::net::TcpListener;
    use tokio_rustls::TlsAcceptor;

    use super::*;
    use crate::{ClientTls, Identity, ServerTls, Trust};

    /// Posts to a server that resets its first streams for these reasons, and answers the rest.
    async fn post_after(resets: Vec<Reason>) -> Result<Response<Body>, BoxError> {
        let authority = Authority::generate("ca")?;
        let (roots, own) =
            (&authority.credentials().certificate, authority.issue_server("server", &["127.0.0.1".into()])?);
        let tls =
            ServerTls::new(Identity::from_pem(own.certificate.as_bytes(), own.key.as_bytes())?, roots.as_bytes())?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("https://{}", listener.local_addr()?).parse()?;
        tokio::spawn(async move {
            let stream = TlsAcceptor::from(tls.config).accept(listener.accept().await.unwrap().0).await.unwrap();
            let (mut connection, mut resets) = (h2::server::handshake(stream).await.unwrap(), resets.into_iter());
            while let Some(Ok((_request, mut reply))) = connection.accept().await {
                match resets.next() {
                    Some(reason) => reply.send_reset(reason),
                    None => drop(reply.send_response(Response::new(()), true)),
                }
            }
        });
        let pool = Pool::new(Dialer::new(url, ClientTls::new(Trust::Authorities(roots.as_bytes()), None)?));
        pool.send(Request::post("/").body(String::from("once").into())?).await
    }

    #[tokio::test]
    async fn a_write_goes_again_only_if_the_server_did_not_read_it() {
        assert_eq!(post_after(vec![Reason::REFUSED_STREAM; 3]).await.unwrap().status(), 200);
        assert!(post_after(vec![Reason::REFUSED_STREAM; 4]).await.is_err());
        assert!(post_after(vec![Reason::INTERNAL_ERROR]).await.is_err());
    }
}
