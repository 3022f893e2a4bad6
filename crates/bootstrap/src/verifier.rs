//! How the server learns which node a request is from.

use std::{net::SocketAddr, time::SystemTime};

use coracle_transport::BoxError;
use futures_util::future::BoxFuture;

use crate::NodeName;

/// One way to prove a machine's identity, such as a join token or a cloud's instance document.
pub trait Verifier: Send + Sync {
    /// What its `Authorization` headers start with, before a space, such as `x-pki-tpm`.
    fn scheme(&self) -> &str;

    /// Checks a proof, and changes nothing.
    fn verify<'a>(&'a self, attempt: &'a Attempt<'a>) -> BoxFuture<'a, Result<Verified, Refusal>>;
}

/// A request to join.
#[non_exhaustive]
pub struct Attempt<'a> {
    /// The `Authorization` header, after its scheme. It may be a secret.
    pub proof: &'a str,
    /// The exact body.
    pub body: &'a [u8],
    /// Where it came from.
    pub client: SocketAddr,
    /// The server's time.
    pub now: SystemTime,
}

/// The node that a proof holds for.
#[non_exhaustive]
pub struct Verified {
    /// Its name.
    pub node: NodeName,
    /// The DNS names and IP addresses of its serving certificate, besides its name.
    pub hosts: Vec<String>,
    pub(crate) spend: Option<BoxFuture<'static, Result<(), Refusal>>>,
}

impl Verified {
    /// A node with no other names, whose proof can be used again.
    pub fn new(node: NodeName) -> Self {
        Self { node, hosts: Vec::new(), spend: None }
    }

    /// Uses the proof up. The server awaits this last, only once nothing else stands in the way of the join. Of two
    /// replicas that run it at once, it must refuse one.
    pub fn spent_by(self, spend: impl Future<Output = Result<(), Refusal>> + Send + 'static) -> Self {
        Self { spend: Some(Box::pin(spend)), ..self }
    }
}

/// Why a proof was not accepted. The client is told none of the text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// It does not hold, which is a 403. The reason is logged, and so must have no secret.
    #[error("{0}")]
    Denied(String),
    /// It could not be checked just now, which is a 503 that the node will try again after.
    #[error("cannot check: {0}")]
    Unavailable(BoxError),
}
