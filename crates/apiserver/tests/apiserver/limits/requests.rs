//! Slots, queues and shares, on a paused clock.

use std::time::Duration;

use bytes::Bytes;
use coracle_apiserver::controls::Fault;
use coracle_transport::{Body, Peer};
use futures_util::{
    StreamExt,
    future::{join, join_all},
    stream,
};
use http::Method;
use serde_json::json;
use tokio::time::sleep;

use super::{LEASES, start};
use crate::support::{hook::Hook, *};

const LONG: Duration = Duration::from_secs(30);
/// Longer than the queue's patience. The clock is paused, so all that can happen by then has.
const SETTLED: Duration = Duration::from_secs(5);

fn by<'a>(user: &str, request: Request<'a>) -> Request<'a> {
    request.by(Peer::Anonymous).header("authorization", &format!("Bearer {user}"))
}

/// How many were served, and how many refused as overload.
async fn tally(requests: impl IntoIterator<Item = Request<'_>>) -> (usize, usize) {
    let replies = join_all(requests.into_iter().map(IntoFuture::into_future)).await;
    let (served, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.code < 300);
    for reply in &refused {
        assert_eq!(reply.refused(429, "TooManyRequests")["details"]["retryAfterSeconds"], 1);
        assert_eq!(reply.header("retry-after"), "1");
    }
    (served.len(), refused.len())
}

fn creates<'a>(api: &'a Api, user: &'a str, count: usize) -> impl Iterator<Item = Request<'a>> {
    (0..count).map(move |_| by(user, api.post(CONFIG_MAPS, json!({"metadata": {"generateName": "a-"}}))))
}

fn slow_down(api: &Api, requests: u64, delay: Duration) {
    api.server.controls().unwrap().inject(Fault::delay(delay).times(requests));
}

/// The start of a body whose end never comes.
fn unfinished(bytes: usize) -> Body {
    Body::from_stream(stream::iter([Ok(Bytes::from(vec![b' '; bytes]))]).chain(stream::pending()))
}

#[tokio::test(start_paused = true)]
async fn a_full_server_refuses_writes_and_still_serves_what_is_vital() {
    let api = start(|options| options.limits.writes = 4).await;
    api.create(LEASES, named("leader")).await;
    slow_down(&api, 4, LONG);
    let meanwhile = async {
        sleep(SETTLED).await;
        assert_eq!(tally(creates(&api, "cy", 1)).await, (0, 1));
        let (lease, renewal) = (format!("{LEASES}/leader"), json!({"spec": {"holderIdentity": "ann"}}));
        by("ann", api.patch(&lease, renewal.clone())).await.ok();
        by("nobody", api.patch(&lease, renewal)).await.refused(403, "Forbidden");
        by("ann", api.get(CONFIG_MAPS)).await.ok();
        assert_eq!(api.get("/readyz").by(Peer::Anonymous).await.code, 200);
        api.create(CONFIG_MAPS, named("from-a-controller")).await;
    };
    let load = join(tally(creates(&api, "ann", 10)), tally(creates(&api, "bob", 2)));
    assert_eq!(join(load, meanwhile).await.0, ((3, 7), (1, 1)));
    assert_eq!(tally(creates(&api, "ann", 10)).await, (10, 0));
}

#[tokio::test(start_paused = true)]
async fn a_burst_waits_in_a_bounded_queue() {
    let api = start(|options| (options.limits.writes, options.limits.queued) = (4, 40)).await;
    slow_down(&api, 100, Duration::from_millis(10));
    assert_eq!(tally(creates(&api, "ann", 50)).await, (3 + 30, 17));
}

#[tokio::test(start_paused = true)]
async fn anonymous_callers_and_the_exemptions_are_bounded() {
    let api = start(|options| {
        (options.limits.reads, options.limits.health_checks, options.limits.leases) = (8, 8, 4);
    })
    .await;
    api.create(LEASES, named("leader")).await;
    slow_down(&api, 100, LONG);
    for path in ["/version", "/livez"] {
        let strangers = tally((0..10).map(|_| api.get(path).by(Peer::Anonymous)));
        assert_eq!(join(strangers, tally([by("ann", api.get(path))])).await, ((2, 8), (1, 0)), "{path}");
    }
    assert_eq!(tally((0..10).map(|_| by("ann", api.get(format!("{LEASES}/leader"))))).await, (3, 7));
}

#[tokio::test(start_paused = true)]
async fn a_watch_keeps_a_slot_of_its_own_kind_until_it_is_dropped() {
    let api = start(|options| (options.limits.watches, options.limits.reads) = (1, 1)).await;
    let watch = by("ann", api.get(CONFIG_MAPS)).watch().await;
    assert_eq!(tally([by("bob", api.get(CONFIG_MAPS).raw_query("watch=1"))]).await, (0, 1));
    by("ann", api.get(CONFIG_MAPS)).await.ok();
    drop(watch);
    by("bob", api.get(CONFIG_MAPS)).watch().await;
}

#[tokio::test(start_paused = true)]
async fn slow_senders_hold_no_slot_and_bounded_bytes_for_a_bounded_time() {
    let api = start(|options| {
        (options.limits.writes, options.limits.body_bytes, options.limits.body_timeout) = (1, 1 << 20, LONG);
    })
    .await;
    let slow =
        (0..5).map(|_| by("ann", api.request(Method::POST, CONFIG_MAPS).body("application/json", unfinished(300_000))));
    let meanwhile = async {
        sleep(SETTLED).await;
        tally(creates(&api, "bob", 1)).await
    };
    let (slow, others) = join(join_all(slow.map(IntoFuture::into_future)), meanwhile).await;
    assert_eq!((Vec::from_iter(slow.iter().map(|reply| reply.code)), others), (vec![408, 408, 429, 429, 429], (1, 0)));
    let large = json!({"metadata": {"name": "a"}, "data": {"a": "a".repeat(700_000)}});
    by("ann", api.post(CONFIG_MAPS, large)).await.expect(201);
}

#[tokio::test]
async fn a_webhook_can_call_back_while_its_caller_holds_the_last_slot() {
    let api = start(|options| options.limits.writes = 1).await;
    let (asked, mut questions) = tokio::sync::mpsc::unbounded_channel();
    let hook = Hook::start(move |mut review| {
        let (done, answered) = tokio::sync::oneshot::channel();
        asked.send(done).unwrap();
        review["response"] = json!({"uid": review["request"]["uid"], "allowed": true});
        async move { answered.await.map(|()| review).unwrap() }
    })
    .await;
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let webhook = json!({"name": "a.example.com", "clientConfig": hook.client_config(), "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    let configurations = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    api.create(configurations, json!({"metadata": {"name": "a"}, "webhooks": [webhook]})).await;
    let calling_back = async {
        let done = questions.recv().await.unwrap();
        by("ann", api.get(CONFIG_MAPS)).await.ok();
        let review = json!({"spec": {"user": "bob", "nonResourceAttributes": {"path": "/", "verb": "get"}}});
        by("ann", api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)).await.expect(201);
        done.send(()).unwrap();
    };
    assert_eq!(join(tally(creates(&api, "ann", 1)), calling_back).await.0, (1, 0));
}

#[tokio::test(start_paused = true)]
async fn thousands_of_creates_at_once_are_within_the_defaults() {
    let api = start(|_| {}).await;
    slow_down(&api, 3000, SETTLED);
    assert_eq!(tally(creates(&api, "ann", 3000)).await, (3000, 0));
}
