use std::fmt::Display;

use coracle_apiserver::{ApiServer, Caller};
use coracle_transport::Body;
use futures_util::{FutureExt, future::LocalBoxFuture};
use http::{HeaderMap, Method, Response};
use serde_json::Value;
use tower::ServiceExt;

use super::{Reply, Watch, in_time};

#[must_use = "a request is sent when it is awaited"]
pub struct Request<'a> {
    server: &'a ApiServer,
    caller: Caller,
    method: Method,
    target: String,
    headers: HeaderMap,
    body: Body,
}

impl<'a> Request<'a> {
    pub(super) fn new(server: &'a ApiServer, caller: Caller, method: Method, target: &str) -> Self {
        Self { server, caller, method, target: target.into(), headers: HeaderMap::new(), body: Body::default() }
    }

    pub fn by(self, caller: impl Into<Caller>) -> Self {
        Self { caller: caller.into(), ..self }
    }

    pub fn query(self, name: &str, value: impl Display) -> Self {
        let value: String = form_urlencoded::byte_serialize(value.to_string().as_bytes()).collect();
        self.raw_query(&format!("{name}={value}"))
    }

    /// Adds parameters that need no escaping, such as `a=1&b=2`.
    pub fn raw_query(mut self, query: &str) -> Self {
        self.target.push(if self.target.contains('?') { '&' } else { '?' });
        self.target.push_str(query);
        self
    }

    pub fn dry_run(self) -> Self {
        self.query("dryRun", "All")
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.append(name, value.parse().unwrap());
        self
    }

    pub fn accept(self, media_type: &str) -> Self {
        self.header("accept", media_type)
    }

    /// Asks for a view from `meta.k8s.io`, such as `Table`.
    pub fn view(self, kind: &str) -> Self {
        self.accept(&format!("application/json;as={kind};g=meta.k8s.io;v=v1"))
    }

    pub fn json(self, body: Value) -> Self {
        self.body("application/json", body.to_string())
    }

    pub fn body(self, media_type: &str, body: impl Into<Body>) -> Self {
        Self { body: body.into(), ..self }.header("content-type", media_type)
    }

    /// Sends it as a watch, which must start.
    pub async fn watch(self) -> Watch {
        let response = self.query("watch", true).send().await;
        assert_eq!(response.status(), 200, "{:?}", Reply::read("the watch".into(), response).await);
        Watch::new(response.into_body())
    }

    pub async fn send(self) -> Response<Body> {
        let mut request = http::Request::builder().method(self.method).uri(self.target).body(self.body).unwrap();
        *request.headers_mut() = self.headers;
        let Ok(response) = in_time(self.server.service(self.caller).oneshot(request)).await;
        response
    }
}

impl<'a> IntoFuture for Request<'a> {
    type Output = Reply;
    type IntoFuture = LocalBoxFuture<'a, Reply>;

    fn into_future(self) -> Self::IntoFuture {
        let request = format!("{} {}", self.method, self.target);
        async { Reply::read(request, self.send().await).await }.boxed_local()
    }
}
