//! The way in, for a listener and for a client in the same process alike.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use coracle_transport::Body;
use futures_util::future::BoxFuture;
use http::{Request, Response};

use super::answer;
use crate::{Caller, Server};

/// The API, as one caller sees it.
#[derive(Clone)]
pub struct ApiService {
    server: Arc<Server>,
    caller: Arc<Caller>,
}

impl ApiService {
    pub(crate) fn new(server: Arc<Server>, caller: Caller) -> Self {
        Self { server, caller: Arc::new(caller) }
    }
}

impl tower::Service<Request<Body>> for ApiService {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let Self { server, caller } = self.clone();
        Box::pin(async move { Ok(answer(&server, &caller, request).await) })
    }
}
