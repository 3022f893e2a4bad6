//! One request, as the metrics and the audit log see it.

use std::{sync::Arc, time::Instant};

use coracle_transport::Body;
use futures_util::stream;
use http::{HeaderValue, Response, StatusCode, request::Parts};

use super::{
    audit::{self, Annotations, Trail},
    metrics::Series,
};
use crate::{
    Caller, Server,
    auth::User,
    error::Result,
    http::route::{Route, Verb},
};

pub(crate) struct Observation {
    started: Instant,
    series: Arc<Series>,
    is_watch: bool,
    /// Whether it got past the limits on load.
    is_taken_in: bool,
    audit_id: Option<HeaderValue>,
    trail: Option<Box<Trail>>,
}

impl Observation {
    pub(crate) fn begin(
        server: &Server,
        caller: &Caller,
        head: &Parts,
        route: &Route,
        user: &Result<Arc<User>>,
        dry_run: bool,
        started: Instant,
    ) -> Self {
        let metrics = &server.metrics;
        metrics.authentications.count(!user.as_ref().is_err_and(|error| error.code == StatusCode::UNAUTHORIZED));
        let audit_id = server.options.audit.as_ref().and_then(|_| audit::id(&head.headers));
        Self {
            started,
            series: metrics.requests.series(&server.catalog.read(), head, route, dry_run),
            is_watch: matches!(route, Route::Resource(target) if target.verb == Verb::Watch),
            is_taken_in: false,
            trail: audit_id.as_ref().and_then(|id| Trail::begin(server, caller, head, route, user.as_deref().ok(), id)),
            audit_id,
        }
    }

    pub(crate) fn decided(&mut self, server: &Server, allowed: bool) {
        server.metrics.authorizations.count(allowed);
        if let Some(trail) = &mut self.trail {
            trail.decided(allowed);
        }
    }

    pub(crate) fn annotations(&self) -> Option<Annotations> {
        self.trail.as_deref().map(Trail::annotations)
    }

    pub(crate) fn taken_in(&mut self, body: &[u8]) {
        self.is_taken_in = true;
        if let Some(trail) = self.trail.as_mut().filter(|_| !body.is_empty()) {
            trail.received(body);
        }
    }

    pub(crate) async fn finish(mut self, mut response: Response<Body>) -> Response<Body> {
        if let Some(id) = self.audit_id.take() {
            response.headers_mut().insert("audit-id", id);
        }
        let code = response.status();
        if self.is_watch && code.is_success() {
            return response.map(|events| OpenWatch::new(self).until_end_of(events));
        }
        let is_shed = code == StatusCode::TOO_MANY_REQUESTS && !self.is_taken_in;
        self.series.record(code, self.started.elapsed(), is_shed || code == StatusCode::GATEWAY_TIMEOUT);
        if let Some(trail) = self.trail {
            Box::pin(trail.answered(&mut response)).await;
        }
        response
    }
}

struct OpenWatch(Observation);

impl OpenWatch {
    fn new(mut observation: Observation) -> Self {
        observation.series.open_watch();
        if let Some(trail) = &mut observation.trail {
            trail.watch_started();
        }
        Self(observation)
    }

    fn until_end_of(self, events: Body) -> Body {
        Body::from_stream(stream::unfold((self, events), |(open, mut events)| async {
            Some((events.chunk().await.transpose()?, (open, events)))
        }))
    }
}

impl Drop for OpenWatch {
    fn drop(&mut self) {
        self.0.series.close_watch();
        self.0.series.record(StatusCode::OK, self.0.started.elapsed(), false);
    }
}
