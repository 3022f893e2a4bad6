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
pub(crate) mod route;
mod snapshot;

use std::{collections::HashSet, pin::pin, sync::Arc};

use bytes::Bytes;
use coracle_schema::text;
use coracle_transport::Body;
use http::{
    HeaderMap, HeaderValue, Request, Response, StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WARNING},
};
use intake::Held;
use media::Format;
use query::Query;
use route::Route;
use serde_json::Value;
use tokio::time::timeout;

use crate::{
    Caller, Server, auth, catalog,
    controls::Visit,
    error::{ApiError, Result},
    object::Json,
    observe::{Observation, audit},
};

const MAX_WARNING_BYTES: usize = 4096;

/// A request that has been let in.
struct Call<'a> {
    server: &'a Arc<Server>,
    user: &'a auth::User,
    headers: &'a HeaderMap,
    query: &'a Query,
    body: Bytes,
}

pub(crate) async fn answer(server: &Arc<Server>, caller: &Caller, request: Request<Body>) -> Response<Body> {
    let (head, body) = request.into_parts();
    let (query, mut warnings) = (Query::parse(head.uri.query()), Vec::new());
    let mut visit = None;
    let route = Route::new(&head.method, head.uri.path(), &query);
    let started = std::time::Instant::now();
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
            };
            seen.taken_in(&call.body);
            if let Some(visit) = &mut visit {
                resources::name_in_body(&call, &route).inspect(|name| visit.name(name));
                visit.suffer().await?;
            }
            match route {
                Route::Document { method, path } if path == crate::snapshot::PATH => {
                    snapshot::serve(&call, &method).await
                }
                Route::Document { method, path } if is_control => {
                    controls::serve(&call, &method, &path, &mut warnings).await
                }
                Route::Document { method, path } if issuer::has(server, &path) => issuer::serve(server, &method, &path),
                Route::Document { method, path } => documents::serve(&call, &method, &path),
                Route::Resource(target) => resources::serve(&call, &target, &mut warnings).await,
            }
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

fn reply(code: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response<Body> {
    let mut response = Response::new(body.into());
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn reply_value(code: StatusCode, format: Format, value: &Value) -> Response<Body> {
    let (format, bytes) = format.encode(value);
    reply(code, format.media_type(), bytes)
}

fn reply_text(code: StatusCode, text: impl Into<String>) -> Response<Body> {
    reply(code, "text/plain; charset=utf-8", text.into())
}

/// What Go's router says of a path that nothing claims.
fn page_not_found() -> Response<Body> {
    reply_text(StatusCode::NOT_FOUND, "404 page not found\n")
}

/// A path that a group does not have. Only the built-in groups answer with a `Status`.
fn unclaimed(group: &str) -> Result<Response<Body>> {
    if catalog::is_builtin_group(group) { Err(ApiError::no_such_path()) } else { Ok(page_not_found()) }
}

fn failure(error: &ApiError, headers: &HeaderMap) -> Response<Body> {
    let plain = media::wanted(headers).into_iter().find(|wanted| wanted.kind.is_empty());
    let mut response = reply_value(error.code, plain.unwrap_or_default().format, error.status());
    if let Some(seconds) = error.status().at("details.retryAfterSeconds").as_i64() {
        response.headers_mut().insert(RETRY_AFTER, seconds.into());
    }
    response
}

async fn indented(mut response: Response<Body>) -> Result<Response<Body>> {
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|value| value == Format::Json.media_type());
    if is_json && response.extensions().get::<resources::Endless>().is_none() {
        let json = response.body_mut().read(usize::MAX).await.map_err(ApiError::internal)?.unwrap_or_default();
        let value = serde_json::from_slice::<Value>(&json);
        *response.body_mut() = value.map_or(json.into(), |value| format!("{value:#}\n").into());
    }
    Ok(response)
}

fn add_warnings(headers: &mut HeaderMap, warnings: &[String]) {
    let (mut seen, mut room) = (HashSet::new(), MAX_WARNING_BYTES);
    // A write that lost a race has said everything twice.
    for warning in warnings.iter().filter(|warning| seen.insert(*warning)) {
        let warning = text::printable(&warning[..warning.floor_char_boundary(room)]);
        room = room.saturating_sub(warning.len());
        let quoted = format!("299 - \"{}\"", warning.replace('\\', "\\\\").replace('"', "\\\""));
        if let Ok(value) = HeaderValue::from_bytes(quoted.as_bytes())
            && !warning.is_empty()
        {
            headers.append(WARNING, value);
        }
    }
}
