//! The paths that are not objects: discovery, OpenAPI, version and health.

use coracle_transport::Body;
use http::{
    HeaderValue, Method, Response, StatusCode,
    header::{CACHE_CONTROL, ETAG, IF_NONE_MATCH, VARY},
};
use serde_json::{Value, json};

use super::{
    Call,
    media::{self, Format},
    page_not_found, reply, reply_text, reply_value,
};
use crate::{
    catalog::Catalog,
    discovery::{self, Tagged},
    error::{ApiError, Result},
    openapi,
};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

pub(super) fn serve(call: &Call<'_>, method: &Method, path: &str) -> Result<Response<Body>> {
    if ![Method::GET, Method::HEAD].contains(method) {
        return Err(ApiError::method_not_allowed());
    }
    let catalog = call.server.catalog();
    let segments: Vec<_> = path.trim_matches('/').split('/').collect();
    let document = match segments[..] {
        [""] => Some(paths(&catalog)),
        ["version"] => Some(discovery::version()),
        [check @ ("healthz" | "livez" | "readyz")] | [check @ ("healthz" | "livez" | "readyz"), "ping"] => {
            return Ok(health(call, check));
        }
        ["api"] if wants_aggregated(call) => {
            return Ok(tagged(call, AGGREGATED, &discovery::aggregated(&catalog).core));
        }
        ["apis"] if wants_aggregated(call) => {
            return Ok(tagged(call, AGGREGATED, &discovery::aggregated(&catalog).named));
        }
        ["api"] => Some(discovery::core_versions(call.server.options.address)),
        ["apis"] => Some(discovery::group_list(&catalog)),
        ["api", version] => catalog.version("", version).map(discovery::resource_list),
        ["apis", group] => catalog.group(group).map(discovery::group),
        ["apis", group, version] if catalog.group(group).is_some() => {
            Some(discovery::resource_list(catalog.version(group, version).ok_or_else(ApiError::no_such_path)?))
        }
        ["openapi", "v2"] => return Err(ApiError::not_implemented("OpenAPI v2; use /openapi/v3")),
        ["openapi", "v3"] => Some(openapi::index(&catalog)),
        ["openapi", "v3", "api", version] => return schemas(call, &catalog, "", version),
        ["openapi", "v3", "apis", group, version] => return schemas(call, &catalog, group, version),
        _ => None,
    };
    let Some(document) = document else { return Ok(page_not_found()) };
    Ok(reply_value(StatusCode::OK, text_format(call, Format::TEXT)?, &document))
}

fn text_format(call: &Call<'_>, formats: &[Format]) -> Result<Format> {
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
    let document = openapi::document(version);
    let mut response = tagged(call, text_format(call, &[Format::Json])?.media_type(), document);
    if call.query.text("hash") == openapi::fingerprint(version) {
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, immutable, max-age=31536000"));
    }
    Ok(response)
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

fn health(call: &Call<'_>, check: &str) -> Response<Body> {
    if check == "readyz" && call.server.stopping.is_cancelled() {
        reply_text(
            StatusCode::INTERNAL_SERVER_ERROR,
            "[-]shutdown failed: the server is stopping\nreadyz check failed\n",
        )
    } else if call.query.flag("verbose").is_some() {
        reply_text(StatusCode::OK, format!("[+]ping ok\n{check} check passed\n"))
    } else {
        reply_text(StatusCode::OK, "ok")
    }
}

fn paths(catalog: &Catalog) -> Value {
    let fixed = ["/api", "/apis", "/healthz", "/livez", "/openapi/v3", "/readyz", "/version"];
    let mut paths = Vec::from(fixed.map(String::from));
    for group in &catalog.groups {
        paths.extend((!group.name.is_empty()).then(|| format!("/apis/{}", group.name)));
        paths.extend(group.versions.iter().map(|version| format!("/{}", version.path())));
    }
    paths.sort();
    json!({"paths": paths})
}
