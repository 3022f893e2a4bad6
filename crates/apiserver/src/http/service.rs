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
    pub(super) server: Arc<Server>,
    pub(super) caller: Arc<Caller>,
    pub(super) is_brief: bool,
}

impl ApiService {
    pub(crate) fn new(server: Arc<Server>, caller: Caller) -> Self {
        Self { server, caller: Arc::new(caller), is_brief: false }
    }

    /// For Coracle's own controllers, which follow every object's metadata and would only skip its `managedFields`:
    /// a `PartialObjectMetadata` in JSON lacks them.
    #[doc(hidden)]
    pub fn brief(self) -> Self {
        Self { is_brief: true, ..self }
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
        let service = self.clone();
        Box::pin(async move { Ok(answer(&service, request).await) })
    }
}
