//! A join and a renewal, from the limits to the line in the log.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use coracle_transport::{Body, Peer};
use http::{HeaderMap, HeaderValue, Request, Response, header::CONTENT_TYPE};
use tokio::{sync::Semaphore, time::timeout};

use super::{
    failures::{Attempts, Failures},
    identity::{Accepted, Proven, Verifiers},
    issuer::{Issued, Issuer},
    rejection::Rejection,
};
use crate::{Clock, NodeName, membership::Membership};

const LOG: &str = "coracle_bootstrap::decisions";
const MAX_BODY_BYTES: usize = 32 << 10;
const BODY_PATIENCE: Duration = Duration::from_secs(10);
const DECISION_PATIENCE: Duration = Duration::from_secs(30);
/// The rest wait their turn. This bounds the load on the API server, and how far a burst of failures can overshoot.
const MAX_DECIDING: usize = 256;
const MAX_WAITING: usize = 8192;

pub(super) enum Asking {
    Join,
    Renewal(Peer),
}

/// What is known of a request's sender, for the log. The node is set only once it is proven.
struct Sender {
    address: SocketAddr,
    node: Option<NodeName>,
    scheme: Option<String>,
}

pub(super) struct Decider {
    verifiers: Verifiers,
    issuer: Issuer,
    membership: Membership,
    clock: Clock,
    places: Semaphore,
    turns: Semaphore,
    of_strangers: Failures,
    /// Apart, so that a stranger behind the same address cannot keep a node from renewing.
    of_certificate_holders: Failures,
}

impl Decider {
    pub(super) fn new(verifiers: Verifiers, issuer: Issuer, membership: Membership, clock: Clock) -> Self {
        let (places, turns) = (Semaphore::new(MAX_DECIDING + MAX_WAITING), Semaphore::new(MAX_DECIDING));
        let (of_strangers, of_certificate_holders) = (Failures::new(), Failures::new());
        Self { verifiers, issuer, membership, clock, places, turns, of_strangers, of_certificate_holders }
    }

    pub(super) fn attempts(&self, peer: &Peer, address: SocketAddr) -> Attempts<'_> {
        let failures = if matches!(peer, Peer::Trusted(_)) { &self.of_certificate_holders } else { &self.of_strangers };
        Attempts { failures, clock: &self.clock, client: address.ip() }
    }

    /// Decides in a task of its own, so that a client which hangs up escapes neither the limits nor the log.
    pub(super) async fn answer(
        self: Arc<Self>,
        asking: Asking,
        address: SocketAddr,
        request: Request<Body>,
    ) -> Response<Body> {
        let deciding = tokio::spawn(async move { self.decide(&asking, address, request).await });
        deciding.await.unwrap_or_else(|cause| Rejection::Unavailable(cause.into()).response())
    }

    async fn decide(&self, asking: &Asking, address: SocketAddr, request: Request<Body>) -> Response<Body> {
        let attempts = self.attempts(if let Asking::Renewal(peer) = asking { peer } else { &Peer::Anonymous }, address);
        let check_limit = || match attempts.are_barred() {
            true => Err(Rejection::Barred),
            false => Ok(()),
        };
        let mut sender = Sender { address, node: None, scheme: None };
        let decision = async {
            let (head, body) = request.into_parts();
            check_limit()?;
            let body = read(body).await?;
            let crowded = |_| Rejection::Unavailable("too many requests are waiting".into());
            let _place = self.places.try_acquire().map_err(crowded)?;
            let _turn = self.turns.acquire().await.map_err(|cause| Rejection::Unavailable(cause.into()))?;
            check_limit()?;
            match asking {
                Asking::Join => self.join(&mut sender, &head.headers, &body).await,
                Asking::Renewal(peer) => self.renew(&mut sender, peer, &body).await,
            }
        };
        let outcome = timeout(DECISION_PATIENCE, decision).await;
        let outcome = outcome.unwrap_or_else(|_| Err(Rejection::Unavailable("deciding took too long".into())));
        log(asking, &sender, &outcome);
        match outcome {
            Ok(issued) => {
                let mut response = Response::new(serde_json::json!(issued.response).to_string().into());
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
                response
            }
            Err(rejection) => {
                if rejection.is_failed_attempt() {
                    attempts.count_failure();
                }
                rejection.response()
            }
        }
    }

    /// A proof is spent only after every other check has passed, so a mistake in a request costs no token.
    async fn join(&self, sender: &mut Sender, headers: &HeaderMap, body: &[u8]) -> Result<Issued, Rejection> {
        let now = self.clock.now();
        let Accepted { identity, scheme, proof, spend } =
            self.verifiers.verify(headers, body, sender.address, now).await?;
        (sender.node, sender.scheme) = (Some(identity.node().clone()), Some(scheme.into()));
        let sighting = self.membership.look(identity.node()).await?;
        if let Some(obstacle) = sighting.obstacle() {
            return Err(Rejection::Registered(obstacle));
        }
        let issued = self.issuer.issue(&identity, body, now)?;
        if let Some(spend) = spend {
            spend.await?;
        }
        if let Some(key) = &issued.kubelet_key {
            self.membership.admit(identity.node(), &sighting, key, identity.hosts(), proof).await?;
        }
        Ok(issued)
    }

    async fn renew(&self, sender: &mut Sender, peer: &Peer, body: &[u8]) -> Result<Issued, Rejection> {
        let member = self.membership.check(peer).await?;
        sender.node = Some(member.node.clone());
        let issued = self.issuer.issue(&Proven::member(&member), body, self.clock.now())?;
        if let Some(key) = &issued.kubelet_key {
            self.membership.rotate(&member, key).await?;
        }
        Ok(issued)
    }
}

async fn read(mut body: Body) -> Result<Bytes, Rejection> {
    match timeout(BODY_PATIENCE, body.read(MAX_BODY_BYTES)).await {
        Ok(Ok(whole)) => whole.ok_or(Rejection::TooLarge),
        Ok(Err(_)) | Err(_) => Err(Rejection::Incomplete),
    }
}

fn log(asking: &Asking, sender: &Sender, outcome: &Result<Issued, Rejection>) {
    let what = if matches!(asking, Asking::Join) { "join" } else { "renewal" };
    let (client, node, scheme) = (sender.address, sender.node.as_ref().map(NodeName::as_str), sender.scheme.as_deref());
    match outcome {
        Ok(issued) => {
            let certificates: Vec<_> = issued.response.certs.keys().collect();
            let key = issued.kubelet_key.as_ref().map(|key| key.pin());
            tracing::info!(target: LOG, %client, node, scheme, ?certificates, key, "{what} granted");
        }
        Err(rejection) => {
            // As a field, the reason is escaped, whatever a verifier has put in it.
            let (status, reason) = (rejection.status().as_u16(), rejection.to_string());
            match rejection {
                // The limit would otherwise not limit the log.
                Rejection::Barred => tracing::debug!(target: LOG, %client, status, reason, "{what} refused"),
                _ => tracing::warn!(target: LOG, %client, node, scheme, status, reason, "{what} refused"),
            }
        }
    }
}
