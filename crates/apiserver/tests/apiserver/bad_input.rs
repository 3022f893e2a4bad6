use coracle_transport::Body;
use futures_util::stream;
use http::Method;
use serde_json::json;

use crate::support::*;

const JSON: &str = "application/json";
const LIMIT: usize = 3 << 20;

fn post<'a>(api: &'a Api, media_type: &str, body: impl AsRef<[u8]>) -> Request<'a> {
    api.request(Method::POST, CONFIG_MAPS).body(media_type, body.as_ref().to_vec())
}

#[tokio::test]
async fn a_malformed_body_is_a_bad_request_and_stores_nothing() {
    let api = Api::start().await;
    let with = |field: &str| format!(r#"{{"metadata": {{"name": "a"}}, {field}}}"#);
    let deep = with(&format!(r#""x": {}{}"#, "[".repeat(20_000), "]".repeat(20_000)));
    let fields = [r#""kind": "Secret""#, r#""apiVersion": "v2""#, r#""data": {"k": 1}"#, r#""binaryData": {"k": "!"}"#];
    for body in ["", "{", "[]", &deep].map(String::from).into_iter().chain(fields.map(with)) {
        for media_type in [JSON, "application/yaml", "application/vnd.kubernetes.protobuf"] {
            post(&api, media_type, &body).await.refused(400, "BadRequest");
        }
    }
    post(&api, JSON, format!("{} {{}}", named("a"))).await.refused(400, "BadRequest");
    post(&api, "text/plain", named("a").to_string()).await.refused(415, "UnsupportedMediaType");
    assert!(api.get(CONFIG_MAPS).await.names().is_empty());
}

#[tokio::test]
async fn text_that_is_not_unicode_is_replaced() {
    let api = Api::start().await;
    let data = br#""data": {"half": "\ud800x\udc00", "pair": "\ud83d\ude00", "plain": "\\ud800", "byte": ""#;
    let body = [br#"{"metadata": {"name": "a"}, "#, &data[..], b"\xff\"}}"].concat();
    let expected = json!({"half": "\u{fffd}x\u{fffd}", "pair": "\u{1f600}", "plain": r"\ud800", "byte": "\u{fffd}"});
    assert_eq!(post(&api, JSON, body).await.expect(201)["data"], expected);
}

#[tokio::test]
async fn neither_a_body_nor_a_series_of_patches_may_pass_the_size_limit() {
    let api = Api::start().await;
    let padded = |length: usize| {
        let mut body = named("a").to_string().into_bytes();
        body.resize(length, b' ');
        post(&api, JSON, body)
    };
    padded(LIMIT + 1).await.refused(413, "RequestEntityTooLarge");
    padded(LIMIT).await.expect(201);

    api.create(DEFINITIONS, widget_definition()).await;
    api.create(WIDGETS, widget("a").with(json!({"first": "x".repeat(LIMIT / 2)}))).await;
    let copy = json!([{"op": "copy", "from": "/first", "path": "/second"}]);
    api.patch_as(JSON_PATCH, format!("{WIDGETS}/a"), copy).await.refused(413, "RequestEntityTooLarge");
}

#[tokio::test]
async fn unknown_and_repeated_fields_are_ignored_reported_or_refused() {
    let api = Api::start().await;
    let body = r#"{"metadata": {"name": "a"}, "data": {"k": "1", "k": "2"}, "dta": 1}"#;
    let send = |validation| post(&api, JSON, body).query("fieldValidation", validation).dry_run();
    let reply = send("").await;
    assert_has(&reply.expect(201), json!({"data": {"k": "2"}, "dta": null}));
    assert_eq!(reply.warnings(), [r#"duplicate field "data.k""#, r#"unknown field "dta""#]);
    assert!(send("Ignore").await.warnings().is_empty());
    send("Strict").await.refused(400, "BadRequest");
    send("strict").await.invalid(&["fieldValidation"]);
}

/// These limits are Coracle's own.
#[tokio::test]
async fn a_small_request_cannot_ask_for_great_work() {
    let api = Api::start().await;
    let body = format!(r#"{{"{}": {{{}}}}}"#, "k".repeat(100_000), [r#""a": 1"#; 100].join(","));
    let reply = post(&api, JSON, &body).query("fieldValidation", "Strict").await;
    reply.refused(400, "BadRequest");
    assert!(reply.body.len() < body.len());

    api.create(PODS, pod("a")).await;
    let repeated = |times| json!({"spec": {"containers": vec![json!({"name": "app"}); times]}});
    api.patch_as(STRATEGIC_PATCH, format!("{PODS}/a"), repeated(16)).await.ok();
    api.patch_as(STRATEGIC_PATCH, format!("{PODS}/a"), repeated(17)).await.refused(413, "RequestEntityTooLarge");

    let (definition, names) = (widget_definition(), Vec::from_iter((1..=129).map(|number| format!("v{number}"))));
    let version = |name| definition["spec"]["versions"][0].with(json!({"name": name, "storage": name == "v1"}));
    let versions = Vec::from_iter(names.iter().map(version));
    let sprawling = definition.with(json!({"spec": {"names": {"shortNames": names}, "versions": versions}}));
    api.post(DEFINITIONS, sprawling).await.invalid(&["spec.versions", "spec.names.shortNames"]);
}

#[tokio::test]
async fn a_malformed_query_is_a_bad_request() {
    let api = Api::start().await;
    for query in ["limit=x", "timeoutSeconds=x", "watch=1&limit=x", "continue=x", "resourceVersion=x", "timeout=x"] {
        api.get(CONFIG_MAPS).raw_query(query).await.refused(400, "BadRequest");
    }
    api.get(config_map("a")).query("export", true).await.refused(400, "BadRequest");
}

#[tokio::test]
async fn a_request_ends_at_its_timeout() {
    let api = Api::start().await;
    for timeout in ["0", "0s", "32s", "1m0s", "1.5s", "1h2m3.5s", "500ms"] {
        api.get(CONFIG_MAPS).query("timeout", timeout).await.ok();
    }
    let stalled = api.request(Method::POST, CONFIG_MAPS).body(JSON, Body::from_stream(stream::pending()));
    let status = stalled.query("timeout", "1ms").await.refused(504, "Timeout");
    assert_eq!(status["message"], "Timeout: request did not complete within the allotted timeout");
}

#[tokio::test]
async fn odd_paths_and_methods_are_told_apart() {
    let api = Api::start().await;
    api.create(DEPLOYMENTS, deployment("a")).await;
    let below_status = format!("{DEPLOYMENTS}/a/status/x");
    for path in [
        "/api/v2",
        "/apis/apps/v2",
        "/api/v1/nope",
        "/api/v1/pods/a",
        "/api/v1/namespaces/default/nodes",
        &below_status,
    ] {
        api.get(path).await.refused(404, "NotFound");
    }
    for (method, path) in [(Method::GET, "/apis/nope/v1/things"), (Method::GET, "/apis//v1"), (Method::POST, "/nope")] {
        let reply = api.request(method, path).await;
        assert_eq!((reply.code, &reply.body[..]), (404, &b"404 page not found\n"[..]), "{path}");
    }
    for (method, path) in [(Method::PUT, PODS), (Method::POST, &config_map("a")), (Method::POST, "/api/v1")] {
        api.request(method, path).await.refused(405, "MethodNotAllowed");
    }
    api.get(config_map("..")).await.refused(400, "BadRequest");
}
