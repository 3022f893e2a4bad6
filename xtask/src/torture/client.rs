//! Requests that may fail, sorted by what the failure says about their effect.

use std::{
    cell::RefCell,
    fmt,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use coracle_transport::{Body, BoxError, DialError, Dialer, Pool};
use http::{Method, Request, Response, header::CONTENT_TYPE};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::history::Revision;
use crate::wait::PATIENCE;

/// Shorter than many faults, so that clients give up on writes that then take effect.
const USUAL_LIMIT: Duration = Duration::from_secs(3);
pub const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// One connection to each replica.
pub struct Client {
    replicas: Vec<(Dialer, RefCell<Pool>)>,
    limit: Duration,
}

pub struct Answer {
    pub code: u16,
    pub body: Value,
}

#[derive(Debug)]
pub enum Failure {
    /// It was not sent, or was turned away with a 429.
    Refused(String),
    /// A 5xx.
    Server(u16, String),
    Unanswered(String),
}

impl Client {
    pub fn new(dialers: impl Iterator<Item = Dialer>) -> Self {
        let replicas = dialers.map(|mut dialer| {
            dialer.connect_timeout = USUAL_LIMIT * 2 / 3;
            (dialer.clone(), RefCell::new(Pool::new(dialer)))
        });
        Self { replicas: replicas.collect(), limit: USUAL_LIMIT }
    }

    pub fn waiting(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    pub fn replicas(&self) -> usize {
        self.replicas.len()
    }

    /// The replica after this one, which is the same if it is alone.
    pub fn other(&self, replica: usize) -> usize {
        (replica + 1) % self.replicas()
    }

    pub async fn get(&self, replica: usize, path: &str) -> Result<Answer, Failure> {
        self.send(replica, Method::GET, path, &Value::Null).await
    }

    /// A `PATCH` is a merge patch.
    pub async fn send(&self, replica: usize, method: Method, path: &str, body: &Value) -> Result<Answer, Failure> {
        let exchange = async { read(self.begin(replica, method, path, body).await?).await };
        self.in_time(replica, exchange).await?.sorted()
    }

    /// Tries until there is an answer. An earlier try may have had an effect.
    pub async fn insist(&self, replica: usize, method: Method, path: &str, body: &Value) -> Result<Answer> {
        let started = Instant::now();
        loop {
            match self.send(replica, method.clone(), path, body).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => ensure!(started.elapsed() < PATIENCE, "{method} {path} keeps failing: {failure}"),
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    pub async fn insist_on_list(&self, replica: usize, path: &str) -> Result<Vec<Value>> {
        let mut list = self.insist(replica, Method::GET, path, &Value::Null).await?.expect(&[200])?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    /// The events, or else the answer that came in their place.
    pub async fn watch(&self, replica: usize, path: &str) -> Result<Result<Events<'_>, Answer>, Failure> {
        let response = self.in_time(replica, self.begin(replica, Method::GET, path, &Value::Null)).await?;
        if response.status() != 200 {
            return self.in_time(replica, read(response)).await?.sorted().map(Err);
        }
        Ok(Ok(Events { client: self, replica, body: response.into_body(), unread: Vec::new() }))
    }

    async fn begin(
        &self,
        replica: usize,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Response<Body>, BoxError> {
        let media_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, media_type).body(body.into())?;
        let pool = self.replicas[replica].1.borrow().clone();
        pool.send(request).await
    }

    async fn in_time<T>(&self, replica: usize, step: impl Future<Output = Result<T, BoxError>>) -> Result<T, Failure> {
        match timeout(self.limit, step).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(cause)) if cause.is::<DialError>() => Err(Failure::Refused(cause.to_string())),
            Ok(Err(cause)) => Err(Failure::Unanswered(cause.to_string())),
            Err(_) => {
                // The connection may lead into a black hole.
                let (dialer, pool) = &self.replicas[replica];
                pool.replace(Pool::new(dialer.clone()));
                Err(Failure::Unanswered(format!("no answer in {:?}", self.limit)))
            }
        }
    }
}

async fn read(mut response: Response<Body>) -> Result<Answer, BoxError> {
    let bytes = response.body_mut().read(usize::MAX).await?.ok_or("the reply is too long")?;
    let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
    Ok(Answer { code: response.status().as_u16(), body })
}

impl Answer {
    fn sorted(self) -> Result<Self, Failure> {
        match self.code {
            429 => Err(Failure::Refused(self.to_string())),
            500.. => Err(Failure::Server(self.code, self.to_string())),
            _ => Ok(self),
        }
    }

    /// Any other code is an anomaly.
    pub fn expect(self, codes: &[u16]) -> Result<Value> {
        if codes.contains(&self.code) { Ok(self.body) } else { Err(self.unexpected()) }
    }

    pub fn unexpected(&self) -> anyhow::Error {
        anyhow!("an answer that no fault explains: {self}")
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:.400}", self.code, self.body.get("message").unwrap_or(&self.body).to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Refused(cause) | Self::Server(_, cause) | Self::Unanswered(cause)) = self;
        f.write_str(cause)
    }
}

pub struct Events<'a> {
    client: &'a Client,
    replica: usize,
    body: Body,
    unread: Vec<u8>,
}

impl Events<'_> {
    /// `None` once the stream has ended, broken or fallen silent.
    pub async fn next(&mut self) -> Result<Option<Value>> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                return serde_json::from_slice(&line).context("a watch sent a line that is not JSON");
            }
            match self.client.in_time(self.replica, self.body.chunk()).await {
                Ok(Some(chunk)) => self.unread.extend_from_slice(&chunk),
                Ok(None) | Err(_) => return Ok(None),
            }
        }
    }
}

/// A field of an object's or a list's metadata.
pub fn metadata<'a>(object: &'a Value, field: &str) -> Result<&'a str> {
    let Some(text) = object["metadata"][field].as_str() else { bail!("there is no {field} in {object}") };
    Ok(text)
}

pub fn revision(object: &Value) -> Result<Revision> {
    Ok(metadata(object, "resourceVersion")?.parse()?)
}
