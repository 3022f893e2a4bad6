//! Clients that fight over a few keys.
//!
//! A key is a ServiceAccount, the smallest kind whose deletion answers with the object and the revision.

use std::{cell::RefCell, collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use fastrand::Rng;
use http::Method;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    ACKNOWLEDGED_WRITE, UNKNOWN_WRITE,
    lists::{Freshness, Lister},
};
use crate::{
    torture::{
        client::{Client, Failure, RETRY_PAUSE, metadata, revision},
        history::{List, Operation, Outcome, Request, Revision, Span, Version},
        round::Round,
    },
    wait::PATIENCE,
};

/// Leaves out the account that a controller makes in each namespace.
pub const ONLY_KEYS: &str = "fieldSelector=metadata.name!%3Ddefault";
/// Written once, after all else, so that a watch knows when it has seen everything.
pub const LAST_KEY: &str = "last";
const KEYS: [&str; 4] = ["a", "b", "c", "d"];
const PERIOD: Duration = Duration::from_millis(140);

pub fn collection(round: &Round) -> String {
    format!("/api/v1/namespaces/{}/serviceaccounts", round.namespace)
}

/// The key that an object is, and its version.
pub fn version(object: &Value) -> Result<(String, Version)> {
    let write = object["metadata"]["annotations"]["write"].as_str().and_then(|text| text.parse().ok());
    let write = write.with_context(|| format!("no client wrote {object}"))?;
    Ok((metadata(object, "name")?.into(), Version { write, revision: revision(object)? }))
}

pub struct Keys<'a> {
    round: &'a Round<'a>,
    /// The revision last seen of each key. The clients share it, so that they race to swap the same one.
    seen: RefCell<BTreeMap<String, Revision>>,
}

impl<'a> Keys<'a> {
    pub fn new(round: &'a Round<'a>) -> Self {
        Self { round, seen: RefCell::default() }
    }

    pub async fn work(&self, id: usize, mut rng: Rng) -> Result<()> {
        let (round, client) = (self.round, self.round.cluster.client()?);
        // Each replica has a client to itself, which stays busy while the rest wait for a broken one.
        let roams = id >= client.replicas();
        let lister = Lister { round, client: &client, id, roams };
        while round.tick(PERIOD).await {
            let replica = if roams { rng.usize(..client.replicas()) } else { id };
            let key = KEYS[rng.usize(..KEYS.len())];
            let (write, expected) = (round.new_write(), self.seen.borrow().get(key).copied());
            let request = match (rng.u8(..20), expected) {
                (0..4, _) | (4..9, None) => Request::Create { write },
                (4..9, _) => Request::Update { write, expected },
                (9..11, _) => Request::Update { write, expected: None },
                (11..13, _) => Request::Delete { expected },
                (13, _) => Request::Delete { expected: None },
                (14..17, _) => Request::Get,
                (choice, _) => {
                    let freshness = match (choice, expected) {
                        (17, Some(revision)) => Freshness::Exact(revision),
                        (18, Some(revision)) if rng.bool() => Freshness::AtLeast(revision),
                        _ => Freshness::Current,
                    };
                    lister.list(replica, freshness, rng.usize(..3)).await?;
                    continue;
                }
            };
            let operation = self.perform(&client, id, replica, key, request).await?;
            if operation.acknowledged().is_some() && roams && rng.bool() {
                // The likeliest moment for a stale read.
                self.perform(&client, id, client.other(replica), key, Request::Get).await?;
            }
        }
        Ok(())
    }

    /// Writes the last key, and reads them all.
    pub async fn close(&self) -> Result<List> {
        let (round, client) = (self.round, self.round.cluster.client()?);
        let lister = Lister { round, client: &client, id: 0, roams: false };
        let closing = async {
            loop {
                self.perform(&client, 0, 0, LAST_KEY, Request::Create { write: round.new_write() }).await?;
                match lister.list(0, Freshness::Current, 0).await? {
                    Some(list) if list.items.contains_key(LAST_KEY) => return Ok(list),
                    _ => sleep(RETRY_PAUSE).await,
                }
            }
        };
        timeout(PATIENCE, closing).await.context("the last key cannot be written and listed")?
    }

    async fn perform(
        &self,
        client: &Client,
        id: usize,
        replica: usize,
        key: &str,
        request: Request,
    ) -> Result<Operation> {
        let round = self.round;
        let (verb, method, body) = spell(key, request);
        let path = if method == Method::POST { collection(round) } else { format!("{}/{key}", collection(round)) };
        if request != Request::Get {
            round.writing.notify_waiters();
        }
        let call = round.now();
        let reply = client.send(replica, method, &path, &body).await;
        let span = Span { client: id, replica, call, end: round.now() };
        let (word, outcome) = match reply {
            Ok(answer) => match answer.code {
                200 | 201 => ("done", Outcome::Done(version(&answer.body)?.1)),
                404 => ("missing", Outcome::Missing),
                409 => ("conflict", Outcome::Conflict),
                _ => return Err(answer.unexpected().context(format!("{verb} {key}"))),
            },
            // Coracle promises that it wrote nothing when it gives these codes, and is held to that.
            Err(Failure::Refused(cause) | Failure::Server(503 | 507, cause)) => ("refused", Outcome::Refused(cause)),
            Err(failure) => ("unknown", Outcome::Unknown(failure.to_string())),
        };
        if let Outcome::Done(version) = outcome {
            self.seen.borrow_mut().insert(key.into(), version.revision);
        }
        let operation = Operation { span, key: key.into(), request, outcome };
        round.tally.count(&format!("{verb}: {word}"));
        round.tally.add(ACKNOWLEDGED_WRITE, operation.acknowledged().is_some().into());
        round.tally.add(UNKNOWN_WRITE, operation.is_unknown_write().into());
        round.history.borrow_mut().operations.push(operation.clone());
        Ok(operation)
    }
}

/// What a request is called, and how it is sent.
fn spell(key: &str, request: Request) -> (&'static str, Method, Value) {
    let mut object =
        json!({"metadata": {"name": key, "annotations": {"write": request.write().map(|id| id.to_string())}}});
    match request {
        Request::Create { .. } => ("create", Method::POST, object),
        Request::Update { expected: None, .. } => ("patch", Method::PATCH, object),
        Request::Update { expected: Some(revision), .. } => {
            object["metadata"]["resourceVersion"] = revision.to_string().into();
            ("swap", Method::PUT, object)
        }
        Request::Delete { expected: None } => ("delete", Method::DELETE, Value::Null),
        Request::Delete { expected: Some(revision) } => {
            ("delete if unchanged", Method::DELETE, json!({"preconditions": {"resourceVersion": revision.to_string()}}))
        }
        Request::Get => ("get", Method::GET, Value::Null),
    }
}
