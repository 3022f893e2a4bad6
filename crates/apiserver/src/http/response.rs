//! Plain responses and failures, and what any response may get on its way out.

use std::collections::HashSet;

use coracle_schema::text;
use coracle_transport::Body;
use http::{
    HeaderMap, HeaderValue, Response, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER, WARNING},
};
use serde_json::Value;

use super::media::{self, Format};
use crate::{
    catalog,
    error::{ApiError, Result},
    object::Json,
};

const MAX_WARNING_BYTES: usize = 4096;

/// Marks the response of a watch, whose body cannot be read to its end.
#[derive(Clone)]
pub(super) struct Endless;

pub(super) fn reply(code: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response<Body> {
    let mut response = Response::new(body.into());
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(super) fn reply_value(code: StatusCode, format: Format, value: &Value) -> Response<Body> {
    let (format, bytes) = format.encode(value);
    reply(code, format.media_type(), bytes)
}

pub(super) fn reply_text(code: StatusCode, text: impl Into<String>) -> Response<Body> {
    reply(code, "text/plain; charset=utf-8", text.into())
}

/// What Go's router says of a path that nothing claims.
pub(super) fn page_not_found() -> Response<Body> {
    reply_text(StatusCode::NOT_FOUND, "404 page not found\n")
}

/// A path that a group does not have. Only the built-in groups answer with a `Status`.
pub(super) fn unclaimed(group: &str) -> Result<Response<Body>> {
    if catalog::is_builtin_group(group) { Err(ApiError::no_such_path()) } else { Ok(page_not_found()) }
}

pub(super) fn failure(error: &ApiError, headers: &HeaderMap) -> Response<Body> {
    let plain = media::wanted(headers).into_iter().find(|wanted| wanted.kind.is_empty());
    let mut response = reply_value(error.code, plain.unwrap_or_default().format, error.status());
    if let Some(seconds) = error.status().at("details.retryAfterSeconds").as_i64() {
        response.headers_mut().insert(RETRY_AFTER, seconds.into());
    }
    response
}

pub(super) async fn indented(mut response: Response<Body>) -> Result<Response<Body>> {
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|value| value == Format::Json.media_type());
    if is_json && response.extensions().get::<Endless>().is_none() {
        let json = response.body_mut().read(usize::MAX).await.map_err(ApiError::internal)?.unwrap_or_default();
        let value = serde_json::from_slice::<Value>(&json);
        *response.body_mut() = value.map_or(json.into(), |value| format!("{value:#}\n").into());
    }
    Ok(response)
}

pub(super) fn add_warnings(headers: &mut HeaderMap, warnings: &[String]) {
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
