//! The paths at which others learn how to verify the tokens of service accounts.

use std::collections::BTreeSet;

use coracle_transport::Body;
use http::{HeaderValue, Method, Response, StatusCode, header::CACHE_CONTROL};
use serde_json::json;

use super::response::reply;
use crate::{
    Server,
    auth::service_accounts,
    error::{ApiError, Result},
};

const CONFIGURATION: &str = "/.well-known/openid-configuration";
const KEYS: &str = "/openid/v1/jwks";

/// OpenID Connect requires an issuer to be an HTTPS URL.
pub(super) fn has(server: &Server, path: &str) -> bool {
    [CONFIGURATION, KEYS].contains(&path.trim_end_matches('/'))
        && server.options.authentication.issuer.starts_with("https://")
}

pub(super) fn serve(server: &Server, method: &Method, path: &str) -> Result<Response<Body>> {
    if method != Method::GET {
        return Err(ApiError::method_not_allowed());
    }
    let keys = service_accounts::published_keys(server)?;
    let (content_type, document) = if path.starts_with(KEYS) {
        ("application/jwk-set+json", json!({"keys": keys}))
    } else {
        let issuer = &server.options.authentication.issuer;
        let origin = server.options.address.map(|address| format!("https://{address}"));
        let configuration = json!({
            "issuer": issuer,
            "jwks_uri": format!("{}{KEYS}", origin.as_deref().unwrap_or(issuer).trim_end_matches('/')),
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": keys.iter().map(|key| key["alg"].as_str()).collect::<BTreeSet<_>>(),
        });
        ("application/json", configuration)
    };
    let mut response = reply(StatusCode::OK, content_type, document.to_string());
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=3600"));
    Ok(response)
}
