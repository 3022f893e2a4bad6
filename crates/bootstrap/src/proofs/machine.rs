//! A signature by an enrolled key, in kOps's format. It proves that the key's holder made this very body, lately.

use std::time::SystemTime;

use base64::{Engine, engine::general_purpose::STANDARD};
use coracle_client::Client;
use coracle_pki::{PrivateKey, PublicKey};
use coracle_transport::{Authenticator, BoxError};
use futures_util::{FutureExt, future::BoxFuture};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::{
    check_hosts, denied, hex_digest, random_text,
    secrets::{Entries, Secret, Secrets},
    wire::{Claims, Proof},
};
use crate::{Attempt, Clock, Error, NodeName, Refusal, Verified, Verifier};

const SCHEME: &str = "x-pki-tpm";
const AUDIENCE: &str = "kops.k8s.io/node-bootstrap";
const MAX_SKEW_SECONDS: u64 = 300;
const NONCE_LENGTH: usize = 24;
/// How many of a machine's requests are remembered one by one.
const MAX_REMEMBERED: usize = 32;

const SECRET_TYPE: &str = "coracle.dev/machine-key";
const VERSION: &str = "version";
const CURRENT_VERSION: &str = "1";
const NODE: &str = "node";
const KEY: &str = "public-key";
const HOSTS: &str = "hosts";
const USED: &str = "used";

/// The requests that have been answered. No clock takes part, so replicas agree whatever theirs say.
#[derive(Default, Deserialize, Serialize)]
struct Used {
    /// The newest timestamp of those that are no longer listed. Nothing that old is accepted.
    floor: i64,
    /// Timestamps, with digests of the signed data. Anyone can turn an ECDSA signature into another that holds.
    requests: Vec<(i64, String)>,
}

impl Used {
    fn add(mut self, timestamp: i64, signed: &str) -> Option<Self> {
        if timestamp <= self.floor || self.requests.iter().any(|(_, earlier)| earlier == signed) {
            return None;
        }
        self.requests.push((timestamp, signed.into()));
        self.requests.sort();
        let excess = self.requests.len().saturating_sub(MAX_REMEMBERED);
        self.floor = self.requests.drain(..excess).fold(self.floor, |floor, (timestamp, _)| floor.max(timestamp));
        Some(self)
    }
}

/// A machine's own key, with which it can join as one node any number of times.
#[derive(Debug)]
pub struct MachineKey {
    node: NodeName,
    key: PrivateKey,
    clock: Clock,
}

impl MachineKey {
    /// Signs requests as `node`, at the time that `clock` tells.
    pub fn new(node: NodeName, key: PrivateKey, clock: Clock) -> Self {
        Self { node, key, clock }
    }

    /// Lets the holder of `key` join as `node`, with a serving certificate for its name and for `hosts`.
    ///
    /// Enrolling the same key again sets the hosts. Another key is refused, unless it is to `replace` the first.
    pub async fn enroll(
        client: &Client,
        node: &NodeName,
        key: &PublicKey,
        hosts: &[String],
        replace: bool,
    ) -> Result<(), Error> {
        check_hosts(node, hosts)?;
        if !key.can_verify() {
            return Err(Error::invalid("a machine key must be ECDSA, on P-256 or P-384"));
        }
        let (secrets, name, failed) = (Secrets::new(client), secret_name(node), Error::api("store the enrolment"));
        let entries = vec![
            (VERSION, CURRENT_VERSION.into()),
            (NODE, node.to_string()),
            (KEY, key.to_pem()),
            (HOSTS, hosts.join(",")),
        ];
        match secrets.get(&name).await.map_err(&failed)? {
            None => secrets.create(&name, SECRET_TYPE, entries).await.map_err(failed),
            Some(stored) if !is_current_format(&stored) || stored.is_being_deleted() => Err(Error::Invalid(format!(
                "the Secret kube-system/{name} is being deleted, or is in a format that this program does not know"
            ))),
            Some(stored) if replace || enrolled_key(&stored).as_ref() == Some(key) => {
                secrets.swap(&name, &stored, entries).await.map_err(failed)
            }
            Some(_) => Err(Error::AlreadyEnrolled(node.clone())),
        }
    }

    /// Ends an enrolment, and says whether there was one. A node that has joined keeps its certificates.
    pub async fn remove(client: &Client, node: &NodeName) -> Result<bool, Error> {
        match Secrets::new(client).delete(&secret_name(node)).await {
            Err(absent) if absent.is_not_found() => Ok(false),
            outcome => outcome.map(|()| true).map_err(Error::api("remove the enrolment")),
        }
    }

    fn sign(&self, body: &[u8]) -> Result<String, BoxError> {
        let data = serde_json::to_vec(&Claims {
            instance: self.node.to_string(),
            key_id: self.key.public().to_pem(),
            request_hash: STANDARD.encode(digest(&SHA256, body)),
            timestamp: unix_seconds(self.clock.now()),
            audience: AUDIENCE.into(),
            nonce: random_text(NONCE_LENGTH)?,
        })?;
        Ok(format!("{SCHEME} {}", Proof::encode(&data, &self.key.sign(&data)?)?))
    }
}

impl Authenticator for MachineKey {
    fn authorization<'a>(&'a self, body: &'a [u8]) -> BoxFuture<'a, Result<String, BoxError>> {
        async move { self.sign(body) }.boxed()
    }
}

/// A node's name may be as long as a Secret's, which leaves no room for a prefix.
fn secret_name(node: &NodeName) -> String {
    format!("coracle-machine-{}", hex_digest(node.as_str().as_bytes()))
}

fn is_current_format(stored: &Secret) -> bool {
    stored.kind == SECRET_TYPE && stored.text(VERSION).as_deref() == Some(CURRENT_VERSION)
}

fn enrolled_key(stored: &Secret) -> Option<PublicKey> {
    PublicKey::from_pem(stored.text(KEY)?.as_bytes()).ok()
}

fn unix_seconds(time: SystemTime) -> i64 {
    jiff::Timestamp::try_from(time).map_or(0, |time| time.as_second())
}

impl Proof {
    fn denied(&self, reason: &str) -> Refusal {
        denied(format!("the proof that claims to be from {} {reason}", self.node))
    }

    /// Checks that it was made for this service, this body and this time.
    fn fits(&self, attempt: &Attempt<'_>) -> Result<(), Refusal> {
        if self.claims.audience != AUDIENCE {
            return Err(self.denied("is for another audience"));
        }
        let skew = self.claims.timestamp.abs_diff(unix_seconds(attempt.now));
        if skew > MAX_SKEW_SECONDS {
            return Err(self.denied(&format!("is {skew} s from the server's clock")));
        }
        if self.claims.request_hash != STANDARD.encode(digest(&SHA256, attempt.body)) {
            return Err(self.denied("is for another body"));
        }
        Ok(())
    }

    /// Checks that the enrolled key signed it.
    fn signer(&self, stored: &Secret) -> Result<Verified, Refusal> {
        let is_usable = is_current_format(stored) && stored.text(NODE).as_deref() == Some(self.node.as_str());
        let key = enrolled_key(stored).filter(|_| is_usable);
        let key = key.ok_or_else(|| self.denied("has an enrolment that this server cannot read"))?;
        if !key.verifies(&self.data, &self.signature) {
            return Err(self.denied("is not signed by the enrolled key"));
        }
        Ok(Verified { hosts: stored.list(HOSTS), ..Verified::new(self.node.clone()) })
    }

    /// What marks it as used.
    fn spending(&self, stored: &Secret) -> Result<Entries, Refusal> {
        let used = stored.text(USED).map_or_else(|| Ok(Used::default()), |text| serde_json::from_str(&text));
        let used = used.map_err(|_| self.denied("has an enrolment that this server cannot read"))?;
        let used = used.add(self.claims.timestamp, &hex_digest(&self.data));
        let used = used.ok_or_else(|| self.denied("is a replay, or older than the requests on record"))?;
        Ok(vec![(USED, serde_json::json!(used).to_string())])
    }
}

pub(crate) struct MachineVerifier(Secrets);

impl MachineVerifier {
    pub(crate) fn new(client: &Client) -> Self {
        Self(Secrets::new(client))
    }
}

impl Verifier for MachineVerifier {
    fn scheme(&self) -> &str {
        SCHEME
    }

    fn verify<'a>(&'a self, attempt: &'a Attempt<'a>) -> BoxFuture<'a, Result<Verified, Refusal>> {
        Box::pin(async move {
            let proof = Proof::decode(attempt.proof).ok_or_else(|| denied("the machine's proof is malformed"))?;
            proof.fits(attempt)?;
            let (secrets, name) = (self.0.clone(), secret_name(&proof.node));
            let stored = secrets.find(&name).await?.ok_or_else(|| proof.denied("is from no enrolled machine"))?;
            let verified = proof.signer(&stored)?;
            proof.spending(&stored)?;
            let checked_key = stored.text(KEY);
            Ok(verified.spent_by(async move {
                let decide = |stored: &Secret| match stored.text(KEY) == checked_key {
                    true => proof.spending(stored),
                    false => Err(proof.denied("is signed by a key that was replaced during the join")),
                };
                secrets.settle(&name, stored, decide).await
            }))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_is_no_longer_listed_is_still_refused() {
        let add = |used: Used, second: i64| used.add(second, &second.to_string());
        let full = || (1..=100).try_fold(Used::default(), add).unwrap();
        assert_eq!(full().requests.len(), MAX_REMEMBERED);
        assert!((1..=100).all(|second| add(full(), second).is_none()));
        assert!(full().add(99, "another request of that second").is_some());
    }
}
