use std::{net::SocketAddr, sync::Arc};

use coracle_transport::{Body, Connection, Peer};
use http::{
    HeaderValue, Request, Response, StatusCode,
    header::{ALLOW, RETRY_AFTER},
};

use super::{
    decisions::{Asking, Decider},
    rejection::{bare, plain},
};
use crate::{
    hosts::{HostService, is_grpc},
    messages::{AUTHORITY_PATH, JOIN_PATH, RENEW_PATH},
};

pub(super) struct Routes {
    pub(super) decider: Arc<Decider>,
    pub(super) hosts: HostService,
    /// In PEM.
    pub(super) authority: String,
}

impl Routes {
    pub(super) async fn answer(&self, peer: Peer, request: Request<Body>) -> Response<Body> {
        let Some(&client) = request.extensions().get::<SocketAddr>() else {
            return bare(StatusCode::INTERNAL_SERVER_ERROR);
        };
        let is_spare = request.extensions().get().is_some_and(Connection::is_spare);
        if is_spare && !matches!(request.uri().path(), "/healthz" | "/readyz" | RENEW_PATH) {
            let mut response = bare(StatusCode::TOO_MANY_REQUESTS);
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
            return response;
        }
        if is_grpc(&request) {
            let attempts = self.decider.attempts(&peer, client);
            return self.hosts.answer(&peer, request, attempts).await;
        }
        match (request.method().as_str(), request.uri().path()) {
            ("POST", JOIN_PATH) => self.decider.clone().answer(Asking::Join, client, request).await,
            ("POST", RENEW_PATH) => self.decider.clone().answer(Asking::Renewal(peer), client, request).await,
            ("GET", AUTHORITY_PATH) => plain(StatusCode::OK, self.authority.clone()),
            // Nothing is served before the caches are full.
            ("GET", "/healthz" | "/readyz") => bare(StatusCode::OK),
            (_, JOIN_PATH | RENEW_PATH) => allowing("POST"),
            (_, AUTHORITY_PATH | "/healthz" | "/readyz") => allowing("GET"),
            _ => bare(StatusCode::NOT_FOUND),
        }
    }
}

fn allowing(method: &'static str) -> Response<Body> {
    let mut response = bare(StatusCode::METHOD_NOT_ALLOWED);
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(method));
    response
}
