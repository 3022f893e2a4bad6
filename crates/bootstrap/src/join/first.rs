//! Getting a first identity.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use coracle_transport::{Authenticator, Body, BoxError, CallError, ClientTls, Trust};
use http::StatusCode;
use tokio::time::{sleep, timeout};

use super::{
    Address, Error, Pin, Progress,
    folder::Folder,
    identity::{Cluster, Identity, Keys},
    outcome::Report,
    pin::pinned,
    retry::{PATIENCE, Rounds, status},
};
use crate::{
    Clock, NodeName,
    messages::{AUTHORITY_PATH, JOIN_PATH},
};

const MAX_BUNDLE_BYTES: usize = 1 << 20;

/// Makes keys, has them certified, and writes them with a kubeconfig into a folder.
#[non_exhaustive]
pub struct Join {
    /// Where the identity goes. It is made if need be.
    pub folder: PathBuf,
    /// Tried in turn.
    pub servers: Vec<Address>,
    /// The proof goes only to a server with a certificate from one of these authorities.
    pub pins: Vec<Pin>,
    /// Proves which node this is.
    pub proof: Arc<dyn Authenticator>,
    /// The node that the proof is for, if known, so that another's identity in the folder is not taken for its own.
    pub node: Option<NodeName>,
    /// Whether to ask for kube-proxy's certificate too.
    pub kube_proxy: bool,
    /// Whether to replace an identity that has not expired.
    pub force: bool,
    /// How long to keep trying. Five minutes unless changed.
    pub timeout: Duration,
    /// Says whether an identity has expired.
    pub clock: Clock,
}

/// The identity that a folder holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Joined {
    /// Whose it is.
    pub node: NodeName,
    /// When its certificates run out.
    pub expiry: SystemTime,
    /// False if it was there already, and no server was asked.
    pub is_new: bool,
}

impl Joined {
    /// The identity in `folder`, expired or not, if it has one that is whole and from a pinned authority.
    pub async fn find(folder: &Path, pins: &[Pin]) -> Option<Self> {
        let identity = Folder::lock(folder, &drop).await.ok()?.load().ok()??;
        pinned(identity.cluster.authority.as_bytes(), pins).map(|_| Self::of(identity, false))
    }

    fn of(identity: Identity, is_new: bool) -> Self {
        Self { node: identity.node, expiry: identity.lifetime.end, is_new }
    }
}

enum Failure {
    Passing(String),
    Final(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

/// The keys that a join asks with.
struct Asking<'a> {
    folder: &'a Folder,
    keys: Keys,
    /// Whether a server may have spent the proof on them, so that they must outlive this run.
    may_be_accepted: bool,
}

impl Join {
    /// A join with the usual settings.
    pub fn new(
        folder: impl Into<PathBuf>,
        servers: Vec<Address>,
        pins: Vec<Pin>,
        proof: Arc<dyn Authenticator>,
    ) -> Self {
        let (folder, timeout, clock) = (folder.into(), Duration::from_secs(300), Clock::default());
        Self { folder, servers, pins, proof, node: None, kube_proxy: false, force: false, timeout, clock }
    }

    /// Joins, unless the folder holds an identity that has not expired.
    ///
    /// If it fails or is dropped, the folder is left as it was. The one exception is a request that got no answer:
    /// its keys are kept, and the next run asks with them again.
    pub async fn run(&self, report: impl Fn(Progress) + Sync) -> Result<Joined, Error> {
        if self.servers.is_empty() || self.pins.is_empty() {
            return Err(Error::other("a join needs the address of a server and the pin of its authority"));
        }
        let mut failures = BTreeMap::new();
        let outcome = timeout(self.timeout, self.keep_trying(&mut failures, &report)).await;
        outcome.unwrap_or_else(|_| {
            Err(Error::TimedOut(match failures.is_empty() {
                true => "another join is using the folder".into(),
                false => Vec::from_iter(failures.into_values()).join("; "),
            }))
        })
    }

    async fn keep_trying(&self, failures: &mut BTreeMap<String, String>, report: Report<'_>) -> Result<Joined, Error> {
        let folder = Folder::lock(&self.folder, report).await?;
        if let Some(identity) = self.existing(&folder)? {
            return Ok(Joined::of(identity, false));
        }
        folder.check_vacant()?;
        let earlier = folder.pending_keys()?;
        let may_be_accepted = earlier.is_some();
        let keys = earlier.unwrap_or_default().completed(self.kube_proxy)?;
        let mut asking = Asking { folder: &folder, keys, may_be_accepted };
        let mut rounds = Rounds::new(&self.servers);
        loop {
            let address = rounds.address();
            report(Progress::Trying(address.clone()));
            failures.entry(address.to_string()).or_insert_with(|| format!("{address} has not answered"));
            match self.attempt(address, &mut asking).await {
                Ok(identity) => return folder.store(&identity).map(|()| Joined::of(identity, true)),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Passing(failure)) => {
                    let wait = rounds.failed();
                    failures.insert(address.to_string(), failure.clone());
                    report(Progress::Retrying(failure, wait));
                    sleep(wait).await;
                }
            }
        }
    }

    /// The identity that makes this join needless.
    fn existing(&self, folder: &Folder) -> Result<Option<Identity>, Error> {
        let loaded = folder.load();
        if self.force {
            return Ok(None);
        }
        let Some(identity) = loaded? else { return Ok(None) };
        let is_other_node = self.node.as_ref().is_some_and(|node| *node != identity.node);
        if is_other_node || pinned(identity.cluster.authority.as_bytes(), &self.pins).is_none() {
            return Err(Error::Occupied(self.folder.clone(), identity.node));
        }
        let is_wanting = self.kube_proxy && !identity.has_kube_proxy();
        Ok((self.clock.now() < identity.lifetime.end && !is_wanting).then_some(identity))
    }

    async fn attempt(&self, address: &Address, asking: &mut Asking<'_>) -> Result<Identity, Failure> {
        let bundle = timeout(PATIENCE, fetch_authority(address)).await.unwrap_or_else(|_| Err("it timed out".into()));
        let bundle = bundle.map_err(|cause| Failure::Passing(format!("{address}: {cause}")))?;
        let authority = pinned(&bundle, &self.pins).ok_or_else(|| Error::WrongAuthority(address.clone()))?;
        let tls = ClientTls::new(Trust::Authorities(authority.as_bytes()), None).map_err(Error::other)?;

        let request = asking.keys.request()?;
        asking.folder.keep_pending_keys(&asking.keys)?;
        let reply = address.pool(tls).call(JOIN_PATH, &request, Some(&*self.proof), PATIENCE).await;
        asking.may_be_accepted |= !reply.as_ref().is_err_and(had_no_effect);
        if !asking.may_be_accepted {
            asking.folder.forget_pending_keys();
        }
        let reply = reply.map_err(|error| judge(address, error))?;
        let identity =
            Identity::from_reply(Cluster { servers: self.servers.clone(), authority }, asking.keys.clone(), reply);
        Ok(identity.map_err(|cause| Error::Other(format!("cannot use the reply from {address}: {cause}")))?)
    }
}

/// Believes anyone, and so sends nothing that matters.
async fn fetch_authority(address: &Address) -> Result<bytes::Bytes, BoxError> {
    let request = http::Request::get(AUTHORITY_PATH).body(Body::from(String::new()))?;
    let mut response = address.pool(ClientTls::new(Trust::Anyone, None)?).send(request).await?;
    if !response.status().is_success() {
        return Err(format!("{AUTHORITY_PATH} answered {}; is it a bootstrap server?", response.status()).into());
    }
    Ok(response.body_mut().read(MAX_BUNDLE_BYTES).await?.ok_or("its certificate authority is too large")?)
}

fn had_no_effect(error: &CallError) -> bool {
    matches!(error, CallError::Request(_) | CallError::Dial(_))
        || status(error).is_some_and(|code| code.is_client_error())
}

fn judge(address: &Address, error: CallError) -> Failure {
    let (address, failure) = (address.clone(), format!("{address}: {error}"));
    // The authority's certificate is public, so a server can hand it out without having been certified by it.
    let is_uncertified = ["UnknownIssuer", "BadSignature"].iter().any(|reason| failure.contains(reason));
    match (status(&error), error) {
        (_, CallError::Dial(_)) if is_uncertified => Error::WrongAuthority(address).into(),
        (Some(StatusCode::FORBIDDEN), _) => Error::Refused(address).into(),
        (Some(StatusCode::CONFLICT), _) => Error::NodeIsReady(address).into(),
        (Some(StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT), _) => Failure::Passing(failure),
        (Some(code), _) if code.is_client_error() => Error::Other(failure).into(),
        _ => Failure::Passing(failure),
    }
}
