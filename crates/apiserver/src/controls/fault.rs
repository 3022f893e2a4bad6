//! A fault as a test describes it, and as the server counts it.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Received, Requests};
use crate::error::ApiError;

/// Something that goes wrong with some requests. A request that is not authorized meets no fault.
///
/// Where several match, delays add up, and the earliest of the faults that replace the reply is the one that counts.
#[derive(Clone, Debug)]
#[must_use = "a fault does nothing until it is injected"]
pub struct Fault {
    pub(crate) effect: Effect,
    pub(crate) requests: Requests,
    pub(crate) after: u64,
    pub(crate) times: Option<u64>,
    pub(crate) reason: Option<String>,
    pub(crate) message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Error(u16),
    Conflict,
    LostReply,
    Delay(Duration),
    HeldWatches,
}

impl Fault {
    pub(crate) fn new(effect: Effect) -> Self {
        Self { effect, requests: Requests::all(), after: 0, times: None, reason: None, message: None }
    }

    /// Answers with this status code, and does nothing else.
    ///
    /// # Panics
    ///
    /// If the code is not from 400 to 599.
    #[track_caller]
    pub fn error(code: u16) -> Self {
        assert!((400..600).contains(&code), "{code} is not the code of an error");
        Self::new(Effect::Error(code))
    }

    /// Answers as if another write had come first.
    pub fn conflict() -> Self {
        Self::new(Effect::Conflict)
    }

    /// Carries out the request, and then breaks off its reply.
    pub fn lost_reply() -> Self {
        Self::new(Effect::LostReply)
    }

    /// Waits before carrying out the request, for this long or until the fault is removed.
    pub fn delay(delay: Duration) -> Self {
        Self::new(Effect::Delay(delay))
    }

    /// Holds back the events of watches, open and new, until the fault is removed. None is lost.
    pub fn held_watches() -> Self {
        Self::new(Effect::HeldWatches)
    }

    /// Applies only to these requests.
    pub fn on(self, requests: Requests) -> Self {
        Self { requests, ..self }
    }

    /// Lets this many matching requests pass first.
    pub fn after(self, requests: u64) -> Self {
        Self { after: requests, ..self }
    }

    /// Applies to only this many requests.
    pub fn times(self, requests: u64) -> Self {
        Self { times: Some(requests), ..self }
    }

    /// The reason of an error or a conflict, such as `AlreadyExists`, in place of the usual one for its code.
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// The message of an error or a conflict.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    /// The answer, if the fault is one.
    pub(super) fn refusal(&self, request: &Received) -> Option<ApiError> {
        let resource = request.resource.split('/').next().unwrap_or_default();
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        let usual = match self.effect {
            Effect::Error(code) => {
                let message = "a test has injected this error";
                ApiError::new(StatusCode::from_u16(code).ok()?, usual_reason(code), message).about(
                    group,
                    plural,
                    &request.name,
                )
            }
            Effect::Conflict => ApiError::modified(group, plural, &request.name),
            Effect::LostReply | Effect::Delay(_) | Effect::HeldWatches => return None,
        };
        let given = [("reason", &self.reason), ("message", &self.message)].into_iter();
        let given = given.filter_map(|(field, text)| Some((field, text.as_deref()?)));
        Some(given.fold(usual, |error, (field, text)| error.with(field, text)))
    }
}

fn usual_reason(code: u16) -> &'static str {
    match code {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        405 => "MethodNotAllowed",
        406 => "NotAcceptable",
        409 => "Conflict",
        410 => "Expired",
        413 => "RequestEntityTooLarge",
        415 => "UnsupportedMediaType",
        422 => "Invalid",
        429 => "TooManyRequests",
        500 => "InternalError",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "",
    }
}

/// A fault that has been injected.
#[derive(Clone, Debug)]
pub struct Injected(Arc<Progress>);

#[derive(Debug)]
struct Progress {
    id: u64,
    fault: Fault,
    /// The requests that have matched, whether or not the fault was due.
    matched: watch::Sender<u64>,
    removed: CancellationToken,
}

impl Injected {
    pub(super) fn new(id: u64, fault: Fault) -> Self {
        let (matched, removed) = Default::default();
        Self(Arc::new(Progress { id, fault, matched, removed }))
    }

    /// Its number, by which the record and the HTTP controls know it.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// How many requests it has applied to.
    pub fn hits(&self) -> u64 {
        let Fault { after, times, .. } = self.0.fault;
        self.0.matched.borrow().saturating_sub(after).min(times.unwrap_or(u64::MAX))
    }

    /// Waits until it has applied to a request, which may not have been carried out yet.
    pub async fn hit(&self) {
        // The sender lives as long as `self`.
        let _ = self.0.matched.subscribe().wait_for(|matched| *matched > self.0.fault.after).await;
    }

    /// Ends it, which lets go of the requests that it delays and the watches that it holds.
    pub fn remove(&self) {
        self.0.removed.cancel();
    }

    pub(crate) fn fault(&self) -> &Fault {
        &self.0.fault
    }

    pub(super) fn is_removed(&self) -> bool {
        self.0.removed.is_cancelled()
    }

    pub(super) async fn removed(&self) {
        self.0.removed.cancelled().await;
    }

    /// Counts the request if it matches, and returns whether the fault applies to it.
    pub(super) fn meet(&self, request: &Received) -> bool {
        if self.is_removed() || !self.0.fault.requests.matches(request) {
            return false;
        }
        let before = self.hits();
        self.0.matched.send_modify(|matched| *matched += 1);
        self.hits() > before
    }
}
