//! A server on loopback that stands between a node and a replica, sees each request, and can lose replies.

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use coracle_pki::Authority;
use coracle_transport::{Body, BoxError, Identity, Pool, ServerTls};
use http::{Request, Response, header::AUTHORIZATION};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

pub struct Relay {
    pub address: SocketAddr,
    pub script: Arc<Script>,
    _shutdown: DropGuard,
}

#[derive(Default)]
pub struct Script {
    /// Given out in place of the replica's authority.
    pub bundle: Mutex<Option<String>>,
    /// How many of the next replies to a join or a renewal break off.
    pub losses: AtomicUsize,
    pub seen: Mutex<Vec<Seen>>,
}

pub struct Seen {
    pub path: String,
    pub has_proof: bool,
    pub body: Vec<u8>,
}

impl Relay {
    /// Its certificate is from `authority`.
    pub async fn start(authority: &Authority, replica: Pool) -> Self {
        let own = authority.issue_server("relay", &["127.0.0.1".into()]).unwrap();
        let identity = Identity::from_pem(own.certificate.as_bytes(), own.key.as_bytes()).unwrap();
        let tls = ServerTls::new(identity, authority.credentials().certificate.as_bytes()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (script, shutdown) = (Arc::new(Script::default()), CancellationToken::new());
        let address = listener.local_addr().unwrap();
        let relay = Self { address, script: script.clone(), _shutdown: shutdown.clone().drop_guard() };
        let service = tower::service_fn(move |request| forward(script.clone(), replica.clone(), request));
        tokio::spawn(coracle_transport::serve(listener, tls, move |_| service.clone(), shutdown));
        relay
    }

    pub fn bodies_sent_to(&self, path: &str) -> Vec<Vec<u8>> {
        self.script.seen.lock().iter().filter(|seen| seen.path == path).map(|seen| seen.body.clone()).collect()
    }
}

async fn forward(script: Arc<Script>, replica: Pool, request: Request<Body>) -> Result<Response<Body>, Infallible> {
    let (head, mut body) = request.into_parts();
    let (path, body) = (head.uri.path().to_owned(), body.read(usize::MAX).await.unwrap().unwrap());
    let has_proof = head.headers.contains_key(AUTHORIZATION);
    script.seen.lock().push(Seen { path: path.clone(), has_proof, body: body.to_vec() });
    if let Some(bundle) = script.bundle.lock().clone().filter(|_| path == "/ca.crt") {
        return Ok(Response::new(bundle.into()));
    }
    let reply = replica.send(Request::from_parts(head, body.into())).await;
    let lose = || script.losses.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_ok();
    Ok(match reply {
        Ok(reply) if !(matches!(&*path, "/bootstrap" | "/renew") && lose()) => reply,
        _ => Response::new(Body::from_stream(futures_util::stream::iter([Err(BoxError::from("lost"))]))),
    })
}
