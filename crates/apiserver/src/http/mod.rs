//! The HTTP edge: from a request to a verb, and from its outcome to a response.

mod action;
mod controls;
mod documents;
mod freshness;
mod intake;
mod issuer;
mod media;
mod options;
mod query;
mod render;
mod resources;
mod response;
pub(crate) mod route;
mod service;
mod snapshot;

use std::{pin::pin, sync::Arc, time::Instant};

use bytes::Bytes;
use coracle_transport::Body;
use http::{HeaderMap, HeaderValue, Request, Response, header::CACHE_CONTROL};
use intake::Held;
use query::Query;
use response::{add_warnings, failure, indented};
use route::Route;
pub use service::ApiService;
use tokio::time::timeout;

use crate::{
    Server, auth,
    controls::Visit,
    error::{ApiError, Result},
    observe::{Observation, audit},
};

/// A request that has been let in.
struct Call<'a> {
    server: &'a Arc<Server>,
    user: &'a auth::User,
    headers: &'a HeaderMap,
    query: &'a Query,
    body: Bytes,
    /// See [`ApiService::brief`].
    is_brief: bool,
}

/// Every request passes through here: it is routed, identified, authorized and taken in within the limits, and only
/// then [dispatched](dispatch). `seen` keeps the metrics and the audit log, and `visit` is for the test controls.
async fn answer(service: &ApiService, request: Request<Body>) -> Response<Body> {
    let ApiService { server, caller, is_brief } = service;
    let (head, body) = request.into_parts();
    let (query, mut warnings) = (Query::parse(head.uri.query()), Vec::new());
    let mut visit = None;
    let route = Route::new(&head.method, head.uri.path(), &query);
    let started = Instant::now();
    let is_fresh = match server.store.is_shared() {
        // Boxed, so that requests to the other stores do not carry its state.
        true => Box::pin(freshness::establish(server, caller, &head.headers, &route, &query)).await,
        false => Ok(()),
    };
    let user = auth::identify(server, caller, &head.headers);
    let mut seen = Observation::begin(server, caller, &head, &route, &user, query.text("dryRun") == "All", started);
    let outcome = async {
        is_fresh?;
        // No fault may keep a test from removing it.
        let is_control = matches!(&route, Route::Document { path, .. } if path.starts_with(controls::PREFIX));
        if !is_control {
            visit = Visit::begin(server, &head.uri, &route, user.as_ref().map_or("", |user| &user.name));
        }
        let permitted = auth::authorize(server, user?, route);
        seen.decided(server, permitted.is_ok());
        let ((user, route), annotations) = (permitted?.into_parts(), seen.annotations());
        let (ticket, mut held) = (server.limits.ticket(caller, head.extensions.get(), &user, &route), Held::default());
        let work = async {
            let call = Call {
                server,
                user: &user,
                headers: &head.headers,
                query: &query,
                body: held.take_in(ticket.as_ref(), body, head.version, server.options.limits.body_timeout).await?,
                is_brief: *is_brief,
            };
            seen.taken_in(&call.body);
            if let Some(visit) = &mut visit {
                resources::name_in_body(&call, &route).inspect(|name| visit.name(name));
                visit.suffer().await?;
            }
            dispatch(&call, &route, &mut warnings).await
        };
        let late = |_| ApiError::timeout("request did not complete within the allotted timeout");
        let response = timeout(query.patience()?, audit::collecting(annotations, pin!(work))).await.map_err(late)??;
        let response = if query.flag("pretty") == Some(true) { indented(response).await? } else { response };
        Ok(held.until_sent(response))
    };
    let mut response = outcome.await.unwrap_or_else(|error| failure(&error, &head.headers));
    response.headers_mut().entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-cache, private"));
    add_warnings(response.headers_mut(), &warnings);
    let response = seen.finish(response).await;
    match visit {
        Some(visit) => visit.finish(response),
        None => response,
    }
}

async fn dispatch(call: &Call<'_>, route: &Route, warnings: &mut Vec<String>) -> Result<Response<Body>> {
    match route {
        Route::Document { method, path } if path == crate::snapshot::PATH => snapshot::serve(call, method).await,
        Route::Document { method, path } if path.starts_with(controls::PREFIX) => {
            controls::serve(call, method, path, warnings).await
        }
        Route::Document { method, path } if issuer::has(call.server, path) => issuer::serve(call.server, method, path),
        Route::Document { method, path } => documents::serve(call, method, path),
        Route::Resource(target) => resources::serve(call, target, warnings).await,
    }
}
