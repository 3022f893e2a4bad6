use std::fmt;

use bytes::Bytes;
use coracle_transport::Body;
use http::{HeaderMap, Response};
use serde_json::{Value, json};

use super::{in_time, name};

pub struct Reply {
    request: String,
    pub code: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub(super) async fn read(request: String, response: Response<Body>) -> Self {
        let (head, mut body) = response.into_parts();
        let body = in_time(body.read(usize::MAX)).await.unwrap().unwrap();
        Self { request, code: head.status.as_u16(), headers: head.headers, body }
    }

    /// The JSON of a reply that must have this code.
    #[track_caller]
    pub fn expect(&self, code: u16) -> Value {
        assert_eq!(self.code, code, "{self:?}");
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        self.expect(200)
    }

    /// The `Status` of a reply that must be this failure.
    #[track_caller]
    pub fn refused(&self, code: u16, reason: &str) -> Value {
        let status = self.expect(code);
        assert_has(&status, json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason}));
        status
    }

    /// The `Status` of a 422 that must blame these fields, and no others.
    #[track_caller]
    pub fn invalid(&self, fields: &[&str]) -> Value {
        let status = self.refused(422, "Invalid");
        let mut blamed: Vec<_> =
            status["details"]["causes"].as_array().into_iter().flatten().map(|cause| &cause["field"]).collect();
        blamed.dedup();
        assert_eq!(json!(blamed), json!(fields), "{self:?}");
        status
    }

    /// The names in a list.
    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        self.ok()["items"].as_array().unwrap().iter().map(|item| name(item).into()).collect()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name}: {self:?}")).to_str().unwrap()
    }

    /// The text of each `Warning` header.
    pub fn warnings(&self) -> Vec<String> {
        let text = |header: &[u8]| serde_json::from_slice(header.strip_prefix(b"299 - ").unwrap()).unwrap();
        self.headers.get_all("warning").iter().map(|header| text(header.as_bytes())).collect()
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} gave {} {:.2000}", self.request, self.code, String::from_utf8_lossy(&self.body))
    }
}

/// A watch in JSON.
pub struct Watch {
    body: Body,
    unread: Vec<u8>,
}

impl Watch {
    pub(super) fn new(body: Body) -> Self {
        Self { body, unread: Vec::new() }
    }

    /// The next event, or `None` at the end.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                return Some(serde_json::from_slice(self.unread.drain(..=end).as_slice()).unwrap());
            }
            self.unread.extend(in_time(self.body.chunk()).await.unwrap()?);
        }
    }

    /// Whether nothing arrives before every task is idle. The test's clock must be paused.
    pub async fn is_quiet(&mut self) -> bool {
        tokio::time::timeout(std::time::Duration::from_secs(1), self.next()).await.is_err()
    }

    pub async fn is_broken(&mut self) -> bool {
        in_time(self.body.chunk()).await.is_err()
    }

    /// The object of the next event, which must be of this type.
    pub async fn expect(&mut self, event_type: &str) -> Value {
        let mut event = self.next().await.expect("the watch ended");
        assert_eq!(event["type"], event_type, "{event}");
        event["object"].take()
    }

    /// Skips to the next event of this type, and returns its object.
    pub async fn until(&mut self, event_type: &str) -> Value {
        loop {
            let mut event = self.next().await.expect("the watch ended");
            if event["type"] == event_type {
                return event["object"].take();
            }
        }
    }

    /// Checks the next events, each given as `"ADDED name"`.
    pub async fn sees(&mut self, events: &[&str]) {
        for expected in events {
            let event = self.next().await.expect("the watch ended");
            assert_eq!(format!("{} {}", event["type"].as_str().unwrap(), name(&event["object"])), *expected);
        }
    }
}

/// Checks the fields that `pattern` names, where null means absent. Lists must have the same length.
#[track_caller]
pub fn assert_has(actual: &Value, pattern: Value) {
    fn has(actual: &Value, pattern: &Value) -> bool {
        match (actual, pattern) {
            (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, field)| has(&actual[key], field)),
            (Value::Array(actual), Value::Array(items)) => {
                actual.len() == items.len() && actual.iter().zip(items).all(|(actual, item)| has(actual, item))
            }
            _ => actual == pattern,
        }
    }
    assert!(has(actual, &pattern), "expected {pattern}\n   found {actual}");
}
