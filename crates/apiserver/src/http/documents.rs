//! The paths that are not objects: discovery, OpenAPI, version, health and metrics.

use coracle_schema::Message;
use coracle_transport::Body;
use http::{
    HeaderValue, Method, Response, StatusCode,
    header::{ACCEPT, CACHE_CONTROL, ETAG, IF_NONE_MATCH, LOCATION, VARY, X_CONTENT_TYPE_OPTIONS},
};
use serde_json::{Value, json};

use super::{
    Call,
    media::{self, Format},
    response::{page_not_found, reply, reply_text, reply_value, unclaimed},
};
use crate::{
    catalog::Catalog,
    discovery::{self, Tagged},
    error::{ApiError, Result},
    object::Json,
    observe::{health, metrics},
    openapi,
};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const SWAGGER_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

pub(super) fn serve(call: &Call<'_>, method: &Method, path: &str) -> Result<Response<Body>> {
    let response = find(call, path)?;
    if response.status() != StatusCode::NOT_FOUND && ![Method::GET, Method::HEAD].contains(method) {
        return Err(ApiError::method_not_allowed());
    }
    Ok(response)
}

fn find(call: &Call<'_>, path: &str) -> Result<Response<Body>> {
    let catalog = call.server.catalog();
    let segments: Vec<_> = path.trim_matches('/').split('/').collect();
    let document = match segments[..] {
        [_, "", ..] => None,
        [""] => Some(paths(&catalog)),
        ["version"] => Some(discovery::version()),
        [endpoint @ ("healthz" | "livez" | "readyz")] => {
            let excluded: Vec<_> =
                call.query.all("exclude").flat_map(|names| names.split(',')).map(str::trim).collect();
            let (code, text) = health::summary(call.server, endpoint, &excluded, call.query.flag("verbose").is_some());
            return Ok(checked(code, text));
        }
        [endpoint @ ("healthz" | "livez" | "readyz"), name] => {
            let outcome = health::single(call.server, endpoint, name);
            return Ok(outcome.map_or_else(page_not_found, |(code, text)| checked(code, text)));
        }
        ["metrics"] => return Ok(reply(StatusCode::OK, metrics::MEDIA_TYPE, metrics::scrape(call.server))),
        ["api"] if wants_aggregated(call) => {
            return Ok(tagged(call, AGGREGATED, &discovery::aggregated(&catalog).core));
        }
        ["apis"] if wants_aggregated(call) => {
            return Ok(tagged(call, AGGREGATED, &discovery::aggregated(&catalog).named));
        }
        ["api"] => Some(discovery::core_versions(call.server.options.address)),
        ["apis"] => Some(discovery::group_list(&catalog)),
        ["api", version] => return resource_list(call, &catalog, "", version),
        ["apis", group] => catalog.group(group).map(discovery::group),
        ["apis", group, version] => return resource_list(call, &catalog, group, version),
        ["openapi", "v2"] => return swagger(call, &catalog),
        ["openapi", "v3"] => Some(openapi::index(call.server, &catalog)),
        ["openapi", "v3", "api", version] => return schemas(call, &catalog, "", version),
        ["openapi", "v3", "apis", group, version] => return schemas(call, &catalog, group, version),
        _ => None,
    };
    document.map_or_else(|| Ok(page_not_found()), |document| negotiated(call, document))
}

fn resource_list(call: &Call<'_>, catalog: &Catalog, group: &str, version: &str) -> Result<Response<Body>> {
    match catalog.version(group, version) {
        Some(version) => negotiated(call, discovery::resource_list(version)),
        None => unclaimed(group),
    }
}

fn negotiated(call: &Call<'_>, mut document: Value) -> Result<Response<Body>> {
    let message = Message::of_kind("v1", document["kind"].text());
    let format = format(call, if message.is_some() { Format::ALL } else { Format::TEXT })?;
    if let (Format::Protobuf, Some(message)) = (format, message) {
        document.set("apiVersion", "v1");
        message.normalize(&mut document).map_err(ApiError::internal)?;
    }
    Ok(reply_value(StatusCode::OK, format, &document))
}

fn format(call: &Call<'_>, formats: &[Format]) -> Result<Format> {
    let mut wanted = media::wanted(call.headers).into_iter().filter(|wanted| wanted.kind.is_empty());
    let found = wanted.find(|wanted| formats.contains(&wanted.format));
    found.map(|wanted| wanted.format).ok_or_else(|| media::not_acceptable(formats))
}

fn wants_aggregated(call: &Call<'_>) -> bool {
    media::wanted(call.headers).iter().any(|wanted| {
        (wanted.format, wanted.group, wanted.version, wanted.kind)
            == (Format::Json, "apidiscovery.k8s.io", "v2", "APIGroupDiscoveryList")
    })
}

fn schemas(call: &Call<'_>, catalog: &Catalog, group: &str, version: &str) -> Result<Response<Body>> {
    let Some(version) = catalog.version(group, version) else { return Ok(page_not_found()) };
    let hash = call.query.text("hash");
    if !hash.is_empty() && hash != openapi::fingerprint(call.server, version) {
        let mut moved = reply_text(StatusCode::MOVED_PERMANENTLY, "");
        moved
            .headers_mut()
            .extend(HeaderValue::try_from(openapi::url(call.server, version)).map(|url| (LOCATION, url)));
        return Ok(moved);
    }
    let mut response =
        tagged(call, format(call, &[Format::Json])?.media_type(), openapi::document(call.server, version));
    if !hash.is_empty() {
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, immutable, max-age=31536000"));
    }
    Ok(response)
}

fn swagger(call: &Call<'_>, catalog: &Catalog) -> Result<Response<Body>> {
    // Older clients spell the type with an `@`, which no reply may have.
    let accepted = call.headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default().replace('@', ".");
    let as_protobuf = accepted.trim_start().starts_with(SWAGGER_PROTOBUF);
    let media_type = if as_protobuf { SWAGGER_PROTOBUF } else { format(call, &[Format::Json])?.media_type() };
    let (hash, bytes) = openapi::v2_document(call.server, catalog, as_protobuf);
    Ok(tagged(call, media_type, &Tagged { json: bytes, hash }))
}

fn tagged(call: &Call<'_>, content_type: &'static str, document: &Tagged) -> Response<Body> {
    let tag = format!("\"{}\"", document.hash);
    let mut response = match call.headers.get(IF_NONE_MATCH) {
        Some(known) if *known == tag => reply(StatusCode::NOT_MODIFIED, content_type, Body::default()),
        _ => reply(StatusCode::OK, content_type, document.json.clone()),
    };
    let headers = response.headers_mut();
    headers.extend(HeaderValue::try_from(tag).map(|tag| (ETAG, tag)));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("public"));
    headers.insert(VARY, HeaderValue::from_static("Accept"));
    response
}

/// It may repeat what the query said.
fn checked(code: StatusCode, text: String) -> Response<Body> {
    let mut response = reply_text(code, text);
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn paths(catalog: &Catalog) -> Value {
    let fixed =
        ["/api", "/apis", "/healthz", "/livez", "/metrics", "/openapi/v2", "/openapi/v3", "/readyz", "/version"];
    let mut paths = Vec::from(fixed.map(String::from));
    paths.extend(health::paths());
    for group in &catalog.groups {
        paths.extend((!group.name.is_empty()).then(|| format!("/apis/{}", group.name)));
        paths.extend(group.versions.iter().map(|version| format!("/{}", version.path())));
    }
    paths.sort();
    json!({"paths": paths})
}
