//! The server's side of the stream.

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use coracle_runtime::Informer;
use coracle_transport::{Body, Peer};
use futures_util::{StreamExt, future::BoxFuture, stream};
use http::{Method, Request, Response};
use http_body::Frame;
use http_body_util::StreamBody;
use tokio::{sync::watch, time::timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    feed::{self, ControlPlane, Feed, Slice},
    grpc::{self, Status},
    journal::Journal,
    seats::{Seat, Seats},
    wire,
};
use crate::{
    Refusal,
    membership::{Member, Membership},
    server::Attempts,
};

const MAX_REQUEST_BYTES: usize = 1024;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

const NO_SUCH_METHOD: Status = Status(grpc::UNIMPLEMENTED, "only Hosts/Watch is served; describe it with hosts.proto");
const NO_CERTIFICATE: Status = Status(grpc::UNAUTHENTICATED, "a joined node's unexpired certificate is required");
const NOT_A_MEMBER: Status = Status(grpc::PERMISSION_DENIED, "this certificate is not a node's current identity");
const MALFORMED: Status = Status(grpc::INVALID_ARGUMENT, "send one uncompressed WatchRequest");
const TOO_MANY: Status = Status(grpc::RESOURCE_EXHAUSTED, "this node has too many streams open; close some");
const BARRED: Status = Status(grpc::RESOURCE_EXHAUSTED, "too many attempts from this address have failed");
const NO_CLUSTER: Status = Status(grpc::UNAVAILABLE, "the server cannot read the cluster just now");
const STOPPING: Status = Status(grpc::UNAVAILABLE, "the server is stopping");

/// Answers gRPC calls. It follows the cluster until its last clone is dropped.
#[derive(Clone)]
pub(crate) struct HostService {
    membership: Membership,
    slices: Informer<Slice>,
    journal: watch::Receiver<Option<Journal>>,
    seats: Seats,
    shutdown: CancellationToken,
    _feed: Arc<AbortOnDropHandle<()>>,
}

impl HostService {
    pub(crate) fn start(membership: Membership, control_plane: ControlPlane, shutdown: CancellationToken) -> Self {
        let slices = feed::api_server_slices(membership.informers());
        let (published, journal) = watch::channel(None);
        let feed = tokio::spawn(Feed::new(&control_plane, membership.nodes().clone(), slices.clone()).run(published));
        Self {
            membership,
            slices,
            journal,
            seats: Seats::default(),
            shutdown,
            _feed: Arc::new(AbortOnDropHandle::new(feed)),
        }
    }

    /// Waits until streams can be served. It fails if the API server refuses a list.
    pub(crate) async fn synced(&self) -> coracle_client::Result<()> {
        tokio::try_join!(self.membership.synced(), self.slices.synced())?;
        let _ = self.journal.clone().wait_for(Option::is_some).await;
        Ok(())
    }

    pub(crate) async fn answer(&self, peer: &Peer, request: Request<Body>, attempts: Attempts<'_>) -> Response<Body> {
        match self.open(peer, request, attempts).await {
            Ok(reader) => grpc::response(reader.into_body()),
            Err(status) => {
                if matches!(status.0, grpc::UNAUTHENTICATED | grpc::PERMISSION_DENIED | grpc::INVALID_ARGUMENT) {
                    attempts.count_failure();
                }
                status.response()
            }
        }
    }

    async fn open(&self, peer: &Peer, request: Request<Body>, attempts: Attempts<'_>) -> Result<Reader, Status> {
        let (head, mut body) = request.into_parts();
        if head.method != Method::POST || head.uri.path() != wire::WATCH_PATH {
            return Err(NO_SUCH_METHOD);
        }
        // Read first: an answer that leaves it unread resets the stream, which can overtake the status.
        let body = timeout(REQUEST_TIMEOUT, body.read(MAX_REQUEST_BYTES)).await;
        if attempts.are_barred() {
            return Err(BARRED);
        }
        let client = head.extensions.get::<SocketAddr>().copied();
        let member = self.membership.check_cached(peer).await.map_err(|refusal| {
            tracing::warn!(client = client.map(tracing::field::display), "refused host records: {refusal}");
            if matches!(peer, Peer::Trusted(_)) { status_for(&refusal) } else { NO_CERTIFICATE }
        })?;
        let Ok(Ok(Some(body))) = body else { return Err(MALFORMED) };
        let mut body = body.into();
        let request = grpc::unframe::<wire::WatchRequest>(&mut body, MAX_REQUEST_BYTES).ok().flatten();
        let cursor = request.filter(|_| body.is_empty()).ok_or(MALFORMED)?.cursor;
        let seat = self.seats.take(&member.node).ok_or(TOO_MANY).inspect_err(|_| {
            tracing::warn!(node = %member.node, "refused host records: it has too many streams open");
            attempts.count_failure();
        })?;
        // Without its caches, the server would not notice a revocation.
        timeout(REQUEST_TIMEOUT, self.synced()).await.ok().and_then(Result::ok).ok_or(NO_CLUSTER)?;
        tracing::info!(node = %member.node, client = client.map(tracing::field::display), "streaming host records");
        let position = self.journal.borrow().as_ref().and_then(|journal| journal.position_of(&cursor));
        Ok(Reader { journal: self.journal.clone(), position, end: Box::pin(self.clone().end_for(member)), _seat: seat })
    }

    async fn end_for(self, member: Member) -> Status {
        tokio::select! {
            () = self.shutdown.cancelled() => STOPPING,
            () = self.membership.clock().sleep_until(member.expires) => NO_CERTIFICATE,
            refusal = self.membership.outlast(&member) => {
                tracing::info!(node = %member.node, "ended host records: {refusal}");
                status_for(&refusal)
            }
        }
    }
}

fn status_for(refusal: &Refusal) -> Status {
    match refusal {
        Refusal::Denied(_) => NOT_A_MEMBER,
        Refusal::Unavailable(_) => NO_CLUSTER,
    }
}

/// One stream. Its connection pulls from it, so nothing queues up for a client that does not read.
struct Reader {
    journal: watch::Receiver<Option<Journal>>,
    position: Option<u64>,
    end: BoxFuture<'static, Status>,
    _seat: Seat,
}

impl Reader {
    fn into_body(self) -> Body {
        let frames = stream::unfold(Some(self), |reader| async move {
            let mut reader = reader?;
            Some(match reader.next().await {
                Ok(update) => (Frame::data(update), Some(reader)),
                Err(status) => (Frame::trailers(status.trailers()), None),
            })
        });
        Body::new(StreamBody::new(frames.fuse().map(Ok::<_, Infallible>)))
    }

    async fn next(&mut self) -> Result<Bytes, Status> {
        let Self { journal, position, end, .. } = self;
        let update = async {
            loop {
                let next = journal.borrow_and_update().as_ref().and_then(|journal| journal.after(*position));
                if let Some((update, reached)) = next {
                    *position = Some(reached);
                    return Ok(update);
                }
                journal.changed().await.map_err(|_| STOPPING)?;
            }
        };
        tokio::select! {
            biased;
            status = end => Err(status),
            update = update => update,
        }
    }
}
