//! Faults above HTTP.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use coracle_client::{Body, Client, Error};
use futures_util::{FutureExt, future::BoxFuture, stream};
use http::{HeaderMap, Request, Response, header};
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Lab;

type Fault = dyn Fn(Call) -> BoxFuture<'static, Response<Body>> + Send + Sync;

/// A service in front of a cluster, which notes each request and may tamper with it.
#[derive(Clone)]
pub struct Tap {
    upstream: Client,
    fault: Arc<Fault>,
    seen: Arc<Mutex<Vec<Seen>>>,
    outage: Arc<Mutex<CancellationToken>>,
    /// Each reply that is still being read holds a clone.
    replies: Arc<()>,
}

/// A request that has been answered.
#[derive(Clone, Debug)]
pub struct Seen {
    /// Such as `GET /api/v1/pods?watch=true`.
    pub line: String,
    pub headers: HeaderMap,
    pub reply_headers: HeaderMap,
}

pub struct Call {
    pub request: Request<Vec<u8>>,
    upstream: Client,
}

impl Tap {
    pub fn new(lab: &Lab) -> Self {
        Self::with(lab, Call::forward)
    }

    pub fn with<F>(lab: &Lab, fault: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let (seen, outage, replies) = Default::default();
        Self { upstream: lab.client.clone(), fault: Arc::new(move |call| fault(call).boxed()), seen, outage, replies }
    }

    pub fn client(&self) -> Client {
        Client::from_service(self.clone())
    }

    /// The requests whose lines have this text.
    pub fn seen(&self, text: &str) -> Vec<Seen> {
        self.seen.lock().iter().filter(|seen| seen.line.contains(text)).cloned().collect()
    }

    pub fn open_replies(&self) -> usize {
        let taps = Arc::strong_count(&self.seen);
        Arc::strong_count(&self.replies).saturating_sub(taps)
    }

    /// Breaks every reply under way, and answers 503 from now on.
    pub fn disconnect(&self) {
        self.outage.lock().cancel();
    }

    pub fn reconnect(&self) {
        *self.outage.lock() = CancellationToken::new();
    }

    async fn answer(self, request: Request<Body>) -> Response<Body> {
        let outage = self.outage.lock().clone();
        if outage.is_cancelled() {
            return refusal(503, "ServiceUnavailable", "the tap is disconnected");
        }
        let (head, mut body) = request.into_parts();
        let (line, headers) = (format!("{} {}", head.method, head.uri.path_and_query().unwrap()), head.headers.clone());
        let request = Request::from_parts(head, whole(&mut body).await);
        let response = (self.fault)(Call { request, upstream: self.upstream.clone() }).await;
        self.seen.lock().push(Seen { line, headers, reply_headers: response.headers().clone() });
        response.map(|body| {
            Body::from_stream(stream::try_unfold(
                (body, outage, self.replies.clone()),
                async |(mut body, outage, open)| {
                    let chunk = outage.run_until_cancelled(body.chunk()).await.ok_or("the tap was disconnected")??;
                    Ok(chunk.map(|chunk| (chunk, (body, outage, open))))
                },
            ))
        })
    }
}

impl tower::Service<Request<Body>> for Tap {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        self.clone().answer(request).map(Ok).boxed()
    }
}

impl Call {
    pub fn has(&self, text: &str) -> bool {
        self.request.uri().to_string().contains(text)
    }

    /// Sends it on as the administrator.
    pub async fn forward(mut self) -> Response<Body> {
        self.request.headers_mut().remove(header::AUTHORIZATION);
        match self.upstream.send(self.request).await {
            Ok(response) => response,
            Err(Error::Api(status)) => refusal(status.code, &status.reason, &status.message),
            Err(other) => refusal(502, "BadGateway", &other.to_string()),
        }
    }
}

/// Indented, as kube-apiserver writes it for curl and for browsers.
pub fn refusal(code: u16, reason: &str, message: &str) -> Response<Body> {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message,
    });
    let response = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    response.body(format!("{status:#}\n").into()).unwrap()
}

pub async fn whole(body: &mut Body) -> Vec<u8> {
    body.read(usize::MAX).await.unwrap().unwrap().into()
}
