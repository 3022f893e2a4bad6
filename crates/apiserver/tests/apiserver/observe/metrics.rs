use http::Method;

use super::*;

async fn scrape(api: &Api) -> String {
    text(api, "/metrics").await.1
}

/// The value of the one series of `name` that has all these labels.
#[track_caller]
fn value(page: &str, name: &str, labels: &str) -> f64 {
    let has = |line: &str, label: &str| line.contains(&format!("{}\"", label.replace('=', "=\"")));
    let named = page.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
    let found: Vec<_> = named.filter(|line| labels.split_whitespace().all(|label| has(line, label))).collect();
    assert_eq!(found.len(), 1, "{name} {labels}: {found:?}");
    found[0].rsplit(' ').next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn requests_watches_commits_and_objects_are_counted_for_those_who_may_look() {
    let api = Api::start().await;
    api.create(CONFIG_MAPS, named("a")).await;
    api.post(CONFIG_MAPS, named("b")).dry_run().await.expect(201);
    api.post(CONFIG_MAPS, named("a")).await.expect(409);
    api.get("/metrics").by(Peer::Anonymous).await.expect(403);
    api.get("/metrics").by(Peer::Untrusted).await.expect(401);
    let watch = api.get(CONFIG_MAPS).watch().await;
    let page = scrape(&api).await;
    for (name, labels) in [
        ("apiserver_request_total", "resource=configmaps verb=POST code=201 dry_run= scope=resource version=v1"),
        ("apiserver_request_total", "resource=configmaps code=201 dry_run=All component=apiserver"),
        ("apiserver_request_total", "resource=configmaps code=409"),
        ("apiserver_request_duration_seconds_bucket", "dry_run=All le=+Inf"),
        ("apiserver_longrunning_requests", "resource=configmaps verb=WATCH scope=namespace"),
        ("authentication_attempts", "result=error"),
        ("authorization_attempts_total", "result=no-opinion"),
        ("apiserver_storage_objects", "resource=services"),
        ("kubernetes_build_info", "minor=34"),
    ] {
        assert_eq!(value(&page, name, labels), 1.0, "{name} {labels}");
    }
    assert!(value(&page, "etcd_request_duration_seconds_count", "resource=configmaps") >= 1.0);
    drop(watch);
    let page = scrape(&api).await;
    assert_eq!(value(&page, "apiserver_longrunning_requests", "resource=configmaps"), 0.0);
    assert_eq!(value(&page, "apiserver_request_total", "verb=WATCH code=200"), 1.0);
}

#[tokio::test]
async fn nothing_that_a_client_makes_up_becomes_a_label() {
    let api = Api::start().await;
    let invented = Method::from_bytes(b"bogus").unwrap();
    for path in ["/bogus", "/readyz/bogus", "/apis/bogus/v1/pods", "/api/bogus/pods", "/api/v1/bogus"] {
        api.get(path).await;
        api.request(invented.clone(), path).await;
    }
    api.request(invented, "/api/v1/namespaces/bogus/pods/bogus/bogus?dryRun=bogus").await;
    let page = scrape(&api).await;
    assert!(!page.contains("bogus"), "{page}");
    assert_eq!(value(&page, "apiserver_request_total", "verb=other resource=pods subresource="), 1.0);
}

#[tokio::test]
async fn the_series_of_a_definition_and_of_a_webhook_go_with_them() {
    let api = Api::start().await;
    let definition = api.create(DEFINITIONS, widget_definition()).await;
    api.create(WIDGETS, widget("a")).await;
    let _hook = webhook(&api, json!({"allowed": false, "status": {"code": 403}})).await;
    api.post(CONFIG_MAPS, named("a")).await.expect(403);
    let page = scrape(&api).await;
    assert_eq!(value(&page, "apiserver_request_total", "resource=widgets group=example.com"), 1.0);
    let hook = "name=hook.example.com type=validating operation=CREATE";
    let [rejections, durations] = ["rejection_count", "admission_duration_seconds_count"]
        .map(|name| format!("apiserver_admission_webhook_{name}"));
    assert_eq!(value(&page, &rejections, &format!("{hook} rejection_code=403")), 1.0);
    assert_eq!(value(&page, &durations, &format!("{hook} rejected=true")), 1.0);

    let mut definitions = api.watch_changes(DEFINITIONS).await;
    api.delete(format!("{DEFINITIONS}/{}", name(&definition))).await.ok();
    definitions.until("DELETED").await;
    api.delete(format!("{WEBHOOKS}/hook")).await.ok();
    while api.get(WIDGETS).await.code != 404 {
        tokio::task::yield_now().await;
    }
    let page = scrape(&api).await;
    assert!(!page.contains("example.com"), "{page}");
}
