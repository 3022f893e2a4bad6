//! A secret that lets one node join once. It proves that the sender was given it, and nothing about the machine.

use std::{
    fmt,
    str::FromStr,
    time::{Duration, SystemTime},
};

use coracle_client::Client;
use coracle_transport::{Authenticator, BoxError};
use futures_util::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use subtle::ConstantTimeEq;

use super::{
    check_hosts, denied, hex_digest, random_text,
    secrets::{Entries, Secret, Secrets},
    wire::{ID_LENGTH, SECRET_LENGTH, split_token},
};
use crate::{Attempt, Error, NodeName, Refusal, Verified, Verifier, messages::Request};

const SCHEME: &str = "x-coracle-join-token";
/// How many ids are tried, should each be taken.
const MAX_DRAWS: usize = 5;
/// A spent token must not outlast the record that its node has been revoked.
const LONGEST_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

const SECRET_TYPE: &str = "bootstrap.kubernetes.io/token";
const ID: &str = "token-id";
const SECRET: &str = "token-secret";
const EXPIRATION: &str = "expiration";
/// With either, an API server would take the token for more than one join.
const GENERAL_USAGES: [&str; 2] = ["usage-bootstrap-authentication", "usage-bootstrap-signing"];
const VERSION: &str = "coracle-join-version";
const CURRENT_VERSION: &str = "1";
const NODE: &str = "coracle-join-node";
const HOSTS: &str = "coracle-join-hosts";
const SPENT_BY: &str = "coracle-join-spent-by";

/// A join token, `ID.SECRET`. `Debug` shows only the id.
#[derive(Clone)]
pub struct JoinToken {
    id: String,
    secret: String,
}

impl JoinToken {
    /// Stores a token with which `node` can join once, until it `expires`, which must be within 30 days.
    ///
    /// The node's serving certificate will be for its name and for `hosts`, which are DNS names and IP addresses.
    pub async fn create(
        client: &Client,
        node: &NodeName,
        hosts: &[String],
        expires: SystemTime,
    ) -> Result<Self, Error> {
        check_hosts(node, hosts)?;
        if expires > SystemTime::now() + LONGEST_LIFE {
            return Err(Error::invalid("a token can last up to 720h; for longer, enroll a machine key"));
        }
        let expires = Timestamp::try_from(expires).map_err(|_| Error::invalid("a token cannot last that long"))?;
        let mut draws = 1;
        loop {
            let token = Self { id: random_text(ID_LENGTH)?, secret: random_text(SECRET_LENGTH)? };
            let entries = vec![
                (ID, token.id.clone()),
                (SECRET, token.secret.clone()),
                (EXPIRATION, format!("{expires:.0}")),
                ("description", format!("Lets the node {node} join once.")),
                (VERSION, CURRENT_VERSION.into()),
                (NODE, node.to_string()),
                (HOSTS, hosts.join(",")),
            ];
            match Secrets::new(client).create(&token.secret_name(), SECRET_TYPE, entries).await {
                Err(taken) if taken.is_already_exists() && draws < MAX_DRAWS => draws += 1,
                outcome => return outcome.map(|()| token).map_err(Error::api("store the token")),
            }
        }
    }

    /// The half that is no secret. Deleting the Secret `kube-system/bootstrap-token-ID` withdraws the token.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The whole token.
    pub fn reveal(&self) -> String {
        format!("{}.{}", self.id, self.secret)
    }

    fn secret_name(&self) -> String {
        format!("bootstrap-token-{}", self.id)
    }

    fn denied(&self, reason: &str) -> Refusal {
        denied(format!("the token {} {reason}", self.id))
    }

    /// The node that `stored` lets this token join as, whether or not it is spent.
    fn check(&self, stored: &Secret, now: SystemTime) -> Result<Verified, Refusal> {
        let text = |key| stored.text(key).unwrap_or_default();
        if stored.kind != SECRET_TYPE || text(ID) != self.id {
            return Err(self.denied("has a Secret of another type or id"));
        }
        if !bool::from(text(SECRET).as_bytes().ct_eq(self.secret.as_bytes())) {
            return Err(self.denied("came with the wrong secret"));
        }
        if stored.text(VERSION).is_none() || GENERAL_USAGES.into_iter().any(|usage| text(usage) == "true") {
            return Err(self.denied("is a general bootstrap token, not one for a join"));
        }
        if text(VERSION) != CURRENT_VERSION {
            return Err(self.denied("is in a format that this server does not know"));
        }
        if !text(EXPIRATION).parse::<Timestamp>().is_ok_and(|end| now < SystemTime::from(end)) {
            return Err(self.denied("has expired"));
        }
        let node = text(NODE).parse().map_err(|_| self.denied("names no node"))?;
        Ok(Verified { hosts: stored.list(HOSTS), ..Verified::new(node) })
    }

    /// What marks it as spent on `keys`. Asking for no certificate, or for the same ones again, changes nothing.
    fn spending(&self, stored: &Secret, keys: Option<&str>) -> Result<Entries, Refusal> {
        match (stored.text(SPENT_BY), keys) {
            (None, keys) => Ok(keys.map(|keys| (SPENT_BY, keys.into())).into_iter().collect()),
            (Some(spent_by), Some(keys)) if spent_by == keys => Ok(Vec::new()),
            (Some(_), _) => Err(self.denied("is spent")),
        }
    }
}

impl FromStr for JoinToken {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let malformed = || Error::invalid("a token is 6 lower-case letters or digits, a dot, and 16 more");
        split_token(text).map(|(id, secret)| Self { id: id.into(), secret: secret.into() }).ok_or_else(malformed)
    }
}

impl fmt::Debug for JoinToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinToken").field("id", &self.id).finish_non_exhaustive()
    }
}

impl Authenticator for JoinToken {
    fn authorization<'a>(&'a self, _: &'a [u8]) -> BoxFuture<'a, Result<String, BoxError>> {
        async move { Ok(format!("{SCHEME} {}", self.reveal())) }.boxed()
    }
}

/// A digest of all the keys that a body asks certificates for, with their names. `None` if it would be given none.
fn requested_keys(body: &[u8]) -> Option<String> {
    let keys = Request::decode(body).ok()?.certs.filter(|keys| !keys.is_empty())?;
    Some(hex_digest(serde_json::json!(keys).to_string().as_bytes()))
}

pub(crate) struct TokenVerifier(Secrets);

impl TokenVerifier {
    pub(crate) fn new(client: &Client) -> Self {
        Self(Secrets::new(client))
    }
}

impl Verifier for TokenVerifier {
    fn scheme(&self) -> &str {
        SCHEME
    }

    fn verify<'a>(&'a self, attempt: &'a Attempt<'a>) -> BoxFuture<'a, Result<Verified, Refusal>> {
        Box::pin(async move {
            let token: JoinToken = attempt.proof.parse().map_err(|_| denied("the token is malformed"))?;
            let absent = || token.denied("does not exist, or has expired and been deleted");
            let stored = self.0.find(&token.secret_name()).await?.ok_or_else(absent)?;
            let (secrets, now, keys) = (self.0.clone(), attempt.now, requested_keys(attempt.body));
            let verified = token.check(&stored, now)?;
            token.spending(&stored, keys.as_deref())?;
            Ok(verified.spent_by(async move {
                let decide = |stored: &Secret| token.check(stored, now).and(token.spending(stored, keys.as_deref()));
                secrets.settle(&token.secret_name(), stored, decide).await
            }))
        })
    }
}
