//! Every route and verb, for callers who have been granted nothing.

use std::collections::BTreeSet;

use coracle_transport::Peer;
use http::Method;
use serde_json::json;

use super::Credentials;
use crate::support::*;

const METHODS: [Method; 7] =
    [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::OPTIONS];
const PUBLIC: [&str; 5] = ["/healthz", "/livez", "/readyz", "/version", "/version/"];
const OTHER_PATHS: &str = "/ /.well-known/openid-configuration /openid/v1/jwks /metrics /logs /debug/pprof /unknown \
    /healthz/ping /livez/ping /readyz/shutdown //healthz /version/../metrics /healthz/../api/v1/secrets";
const OWN_REVIEWS: [&str; 3] = [
    "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
];

struct Paths {
    discovery: BTreeSet<String>,
    all: BTreeSet<String>,
}

async fn paths(api: &Api) -> Paths {
    api.create(DEFINITIONS, widget_definition()).await;
    let mut versions = vec!["/api/v1".to_owned()];
    let mut discovery = BTreeSet::from(["/api", "/apis", "/openapi/v2", "/openapi/v3"].map(String::from));
    for group in api.get("/apis").await.ok()["groups"].as_array().unwrap() {
        discovery.insert(format!("/apis/{}", group["name"].as_str().unwrap()));
        let served = group["versions"].as_array().unwrap().iter();
        versions.extend(served.map(|version| format!("/apis/{}", version["groupVersion"].as_str().unwrap())));
    }
    let mut all: BTreeSet<String> =
        PUBLIC.into_iter().chain(OTHER_PATHS.split_whitespace()).map(String::from).collect();
    all.extend(api.get("/").await.ok()["paths"].as_array().unwrap().iter().map(|path| path.as_str().unwrap().into()));
    for version in versions {
        for resource in api.get(&version).await.ok()["resources"].as_array().unwrap() {
            let tails = match resource["name"].as_str().unwrap() {
                name if name.contains('/') => vec![name.replace('/', "/default/")],
                plural => vec![plural.into(), format!("{plural}?watch=true"), format!("{plural}/default")],
            };
            let scopes: &[_] = if resource["namespaced"] == true { &["", "namespaces/default/"] } else { &[""] };
            for (scope, tail) in scopes.iter().flat_map(|scope| tails.iter().map(move |tail| (scope, tail))) {
                all.extend(["", "watch/"].map(|prefix| format!("{version}/{prefix}{scope}{tail}")));
            }
        }
        discovery.extend([format!("/openapi/v3{version}"), version]);
    }
    all.extend(discovery.clone());
    for sample in [WIDGETS, "/api/v1/namespaces/default/pods/default/eviction", "/api/v1/watch/secrets"] {
        assert!(all.contains(sample), "{sample}");
    }
    Paths { discovery, all }
}

/// The requests that get anything but `refusal`.
async fn answered(api: &Api, paths: &Paths, refusal: u16, sign: fn(Request<'_>) -> Request<'_>) -> BTreeSet<String> {
    let (mut answered, before) = (BTreeSet::new(), version(&api.get(NAMESPACES).await.ok()));
    for path in &paths.all {
        for method in METHODS {
            if sign(api.request(method.clone(), path).json(json!({}))).await.code != refusal {
                answered.insert(format!("{method} {path}"));
            }
        }
    }
    assert_eq!(version(&api.get(NAMESPACES).await.ok()), before, "something was written");
    answered
}

#[tokio::test]
async fn only_the_public_routes_answer_an_anonymous_caller() {
    let api = Api::start().await;
    let answered = answered(&api, &paths(&api).await, 403, |request| request.by(Peer::Anonymous)).await;
    assert_eq!(answered, PUBLIC.map(|path| format!("GET {path}")).into());
}

#[tokio::test]
async fn a_user_with_no_roles_also_gets_discovery_and_their_own_reviews() {
    let api = Api::start_with(|options| options.authentication.set_token_file(b"secret,ann,1").unwrap()).await;
    let paths = paths(&api).await;
    let reads = PUBLIC.into_iter().chain(paths.discovery.iter().map(String::as_str)).map(|path| format!("GET {path}"));
    // A name or a query makes no difference to a rule.
    let reviews =
        OWN_REVIEWS.iter().flat_map(|path| ["", "/default", "?watch=true"].map(|end| format!("POST {path}{end}")));
    let expected = reads.chain(reviews).collect();
    assert_eq!(answered(&api, &paths, 403, |request| request.with_token("secret")).await, expected);
}

#[tokio::test]
async fn no_route_answers_a_bad_credential() {
    let api = Api::start().await;
    let paths = paths(&api).await;
    assert_eq!(answered(&api, &paths, 401, |request| request.with_token("guess")).await, [].into());
    assert_eq!(answered(&api, &paths, 401, |request| request.by(Peer::Untrusted)).await, [].into());
}
