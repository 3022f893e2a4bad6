//! A gRPC server's responses and statuses.

use coracle_transport::Body;
pub(super) use coracle_transport::grpc::{MEDIA_TYPE, frame, status_in, unframe};
use http::{HeaderMap, HeaderValue, Request, Response, header::CONTENT_TYPE};

pub(super) const INVALID_ARGUMENT: u16 = 3;
pub(super) const PERMISSION_DENIED: u16 = 7;
pub(super) const RESOURCE_EXHAUSTED: u16 = 8;
pub(super) const UNIMPLEMENTED: u16 = 12;
pub(super) const UNAVAILABLE: u16 = 14;
pub(super) const UNAUTHENTICATED: u16 = 16;

pub(crate) fn is_grpc(request: &Request<Body>) -> bool {
    request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(MEDIA_TYPE.as_bytes()))
}

pub(super) fn response(body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    response
}

/// How a call ends: a code, and a message in printable ASCII without `%`.
pub(super) struct Status(pub(super) u16, pub(super) &'static str);

impl Status {
    pub(super) fn trailers(&self) -> HeaderMap {
        let mut trailers = HeaderMap::new();
        trailers.insert("grpc-status", self.0.into());
        trailers.insert("grpc-message", HeaderValue::from_static(self.1));
        trailers
    }

    /// The response of a call that ends before its first message.
    pub(super) fn response(&self) -> Response<Body> {
        let mut response = response(Body::default());
        response.headers_mut().extend(self.trailers());
        response
    }
}
