//! Calls to one member of an etcd cluster, and what their failures prove.

use std::{error::Error, sync::Arc, time::Duration};

use bytes::BytesMut;
use coracle_transport::{Body, BoxError, DialError, Dialer, Pool, grpc};
use http::{
    HeaderName, HeaderValue, Request, Uri,
    header::{CONTENT_TYPE, TE},
};
use http_body_util::BodyExt;
use prost::Message;
use tokio::time::timeout;

use super::wire::{Call, Entry, Range, Status};

/// Older ones may report a watch's progress ahead of its events.
const OLDEST_VERSION: [u32; 3] = [3, 5, 13];
/// How long a small read may take before another member is tried.
pub(super) const QUICK: Duration = Duration::from_secs(2);
/// How long a page or a batch may take.
pub(super) const SLOW: Duration = Duration::from_secs(30);
/// A watch that is catching up gets a thousand revisions in one message, so only etcd's own limit applies.
const MAX_REPLY_BYTES: usize = i32::MAX as usize;
const PAGE_BYTES: usize = 4 << 20;
const FIRST_PAGE_ENTRIES: u64 = 128;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Failure {
    pub(super) kind: Kind,
    pub(super) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// Not carried out; another member, or a later try, may do.
    TurnedAway,
    /// It may have been carried out, or may be yet.
    Unanswered,
    /// Not carried out, and waiting will not help.
    Incurable,
    TooLarge,
    /// The write that crosses the quota may be carried out all the same.
    NoSpace,
    Compacted,
    NoLease,
}

impl Kind {
    pub(super) fn because(self, message: impl Into<String>) -> Failure {
        Failure { kind: self, message: message.into() }
    }
}

impl Failure {
    /// etcd's own clients also tell its errors apart by their text.
    fn from_status((code, message): (u16, String)) -> Self {
        const INVALID_ARGUMENT: u16 = 3;
        const PERMISSION_DENIED: u16 = 7;
        const UNAUTHENTICATED: u16 = 16;
        let kind = match message.strip_prefix("etcdserver: ").unwrap_or(&message) {
            "no leader" | "too many requests" | "raft proposal dropped" => Kind::TurnedAway,
            "rpc not supported for learner" => Kind::TurnedAway,
            "request is too large" | "too many operations in txn request" => Kind::TooLarge,
            text if text.contains("received message larger than max") => Kind::TooLarge,
            "mvcc: database space exceeded" => Kind::NoSpace,
            "mvcc: required revision has been compacted" => Kind::Compacted,
            "requested lease not found" => Kind::NoLease,
            _ if matches!(code, INVALID_ARGUMENT | PERMISSION_DENIED | UNAUTHENTICATED) => Kind::Incurable,
            _ => Kind::Unanswered,
        };
        kind.because(message)
    }

    fn from_transport(error: BoxError) -> Self {
        let causes = std::iter::successors(Some(&*error as &dyn Error), |&cause| cause.source());
        let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        // By now the TLS library's errors are only text.
        let refused = ["invalid peer certificate", "fatal alert: Certificate", "BadCertificate", "UnknownCA"];
        if refused.iter().any(|sign| message.contains(sign)) {
            return Kind::Incurable.because(format!("{message}; check the authority, certificate and key for etcd"));
        }
        if error.is::<DialError>() { Kind::TurnedAway } else { Kind::Unanswered }.because(message)
    }
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) url: Arc<str>,
    pool: Pool,
}

impl Member {
    /// It shares no connection with earlier ones, which may be dead without knowing it yet.
    pub(super) fn new(dialer: &Dialer) -> Self {
        Self { url: dialer.server.to_string().trim_end_matches('/').into(), pool: Pool::new(dialer.clone()) }
    }

    pub(super) async fn check_version(&self) -> Result<(), Failure> {
        let version = self.call(&Status {}, QUICK).await?.version;
        if is_recent(&version) {
            return Ok(());
        }
        Err(Kind::Incurable.because(format!("it runs version {version:?}; upgrade etcd to 3.5.13 or later")))
    }

    pub(super) async fn call<C: Call>(&self, request: &C, patience: Duration) -> Result<C::Reply, Failure> {
        let exchange = async {
            let mut replies = self.open(C::PATH, grpc::frame(request).into()).await?;
            let reply = replies.next().await?;
            // Dropping an unfinished stream would cost a reset.
            let _ = replies.body.frame().await;
            Ok(reply)
        };
        timeout(patience, exchange).await.unwrap_or_else(|_| Err(Kind::Unanswered.because("no answer came in time")))
    }

    pub(super) async fn open(&self, path: &'static str, body: Body) -> Result<Replies, Failure> {
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut()) = (http::Method::POST, Uri::from_static(path));
        // With the last, a member that has no leader refuses calls and ends watches, instead of leaving them to hang.
        let headers =
            [(CONTENT_TYPE, grpc::MEDIA_TYPE), (TE, "trailers"), (HeaderName::from_static("hasleader"), "true")];
        request.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        let (head, body) = self.pool.send(request).await.map_err(Failure::from_transport)?.into_parts();
        match grpc::status_in(&head.headers) {
            Some(status) => Err(Failure::from_status(status)),
            None if head.status.is_success() => Ok(Replies { body, received: BytesMut::new() }),
            None => Err(Kind::Unanswered.because(format!("it answered {}, which is not gRPC", head.status))),
        }
    }

    /// Visits a range at its revision, in order. The next page travels while one is visited.
    pub(super) async fn scan(
        &self,
        mut range: Range,
        mut visit: impl FnMut(&Entry) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let fetch = |range: Range| {
            let member = self.clone();
            tokio::spawn(async move { member.call(&range, SLOW).await })
        };
        range.limit = FIRST_PAGE_ENTRIES;
        let mut coming = Some(fetch(range.clone()));
        while let Some(page) = coming.take() {
            let page = page.await.map_err(|error| Kind::Unanswered.because(error.to_string()))??;
            if let Some(last) = page.entries.last().filter(|_| page.more) {
                // etcd counts all the remaining keys for each page, so pages should be few.
                let fitting = PAGE_BYTES * page.entries.len() / page.encoded_len();
                range.limit = (fitting as u64).clamp(1, 4 * range.limit);
                range.key = [&last.key[..], b"\0"].concat().into();
                coming = Some(fetch(range.clone()));
            }
            page.entries.iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }
}

fn is_recent(version: &str) -> bool {
    let numbers = version.split(['.', '-']).map_while(|number| number.parse::<u32>().ok());
    numbers.ge(OLDEST_VERSION)
}

pub(super) struct Replies {
    body: Body,
    received: BytesMut,
}

impl Replies {
    /// Dropping the future loses nothing.
    pub(super) async fn next<M: Message + Default>(&mut self) -> Result<M, Failure> {
        loop {
            if let Some(reply) = grpc::unframe(&mut self.received, MAX_REPLY_BYTES).map_err(Failure::from_transport)? {
                if self.received.is_empty() {
                    // Otherwise the largest message ever received would set the buffer's size for good.
                    self.received = BytesMut::new();
                }
                return Ok(reply);
            }
            let frame = self.body.frame().await.unwrap_or_else(|| Err("the reply was cut short".into()));
            let frame = frame.map_err(Failure::from_transport)?;
            if let Some(status) = frame.trailers_ref().and_then(grpc::status_in) {
                return Err(Failure::from_status(status));
            }
            self.received.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_compare_by_number() {
        assert!(["3.5.13", "3.5.100", "3.6.0-rc.1", "3.10.0", "4.0.0"].into_iter().all(super::is_recent));
        assert!(!["3.5.9", "3.5.12", "3.4.40", "2.9.20", "", "new"].into_iter().any(super::is_recent));
    }
}
