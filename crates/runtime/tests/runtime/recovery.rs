//! Informers on a way to the server that fails.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use coracle_client::{Body, Client};
use coracle_cluster::Options;
use futures_util::{StreamExt, future::try_join_all, stream};
use http::Response;
use serde_json::json;
use tokio::sync::{Notify, Semaphore};

use crate::{
    informers::{informer, names, next},
    support::{Call, Lab, Relay, Tap, eventually, map, refusal, soon},
};

const STREAMING: &str = "sendInitialEvents=true";

#[tokio::test]
async fn no_change_is_missed_behind_a_relay_that_stops_forwarding() {
    let lab = Lab::new().await;
    let relay = Relay::to(&lab.config).await;
    let mut config = relay.config.clone();
    (config.ping_interval, config.ping_timeout) = (Duration::from_millis(100), Duration::from_secs(2));
    let maps = informer(&lab, Client::new(config).unwrap());
    soon(maps.synced()).await.unwrap();
    let mut changes = maps.subscribe();
    relay.stall_open_connections();
    lab.put("a", "1").await;
    lab.put("a", "2").await;
    lab.maps.delete("a").await.unwrap();
    for expected in ["a: - > 1", "a: 1 > 2", "a: 2 > -"] {
        assert_eq!(next(&mut changes).await, expected);
    }
    assert!(relay.connections() > 1);
}

async fn miss_a_deletion(lab: &Lab, tap: &Tap) {
    for name in ["changed", "doomed", "same"] {
        lab.put(name, "1").await;
    }
    let maps = informer(lab, tap.client());
    let mut changes = maps.subscribe();
    for _ in 0..3 {
        assert!(next(&mut changes).await.ends_with("(initial)"));
    }
    let (reader, (sizes, mut seen_sizes)) = (maps.clone(), tokio::sync::mpsc::unbounded_channel());
    let _handler = maps.on_change(move |change| drop(sizes.send((change.initial, names(reader.list())))));

    tap.disconnect();
    eventually("the informer notices", async || maps.error().is_some()).await;
    lab.maps.delete("doomed").await.unwrap();
    for value in 2..=5 {
        lab.put("changed", &value.to_string()).await;
    }
    lab.put("new", "1").await;
    assert!(maps.is_synced() && maps.get(&lab.namespace, "doomed").is_some());
    tap.reconnect();

    for expected in ["doomed: 1 > -", "changed: 1 > 5", "new: - > 1"] {
        assert_eq!(next(&mut changes).await, expected);
    }
    lab.put("same", "2").await;
    assert_eq!(next(&mut changes).await, "same: 1 > 2");
    assert!(maps.error().is_none());
    let first_after_outage = std::iter::from_fn(|| seen_sizes.try_recv().ok()).find(|(initial, _)| !initial);
    assert_eq!(first_after_outage.unwrap().1, ["changed", "new", "same"], "the list is swapped in whole");
    assert_eq!(tap.seen(STREAMING).len(), 2);
}

#[tokio::test]
async fn a_deletion_is_reported_after_history_has_expired() {
    let mut options = Options::default();
    options.history.changes = 2;
    let lab = Lab::coracle(options).await;
    miss_a_deletion(&lab, &Tap::new(&lab)).await;
}

/// Another server's history cannot be made to expire, so the tap says that it has.
#[tokio::test]
async fn a_deletion_is_reported_after_a_watch_is_told_that_it_is_too_old() {
    let lab = Lab::new().await;
    let tap = Tap::with(&lab, async |call: Call| {
        let status = json!({"kind": "Status", "apiVersion": "v1", "reason": "Expired", "code": 410});
        let expired = json!({"type": "ERROR", "object": status}).to_string();
        if call.has(STREAMING) { call.forward().await } else { Response::new(expired.into()) }
    });
    miss_a_deletion(&lab, &tap).await;
}

/// The first event of a watch, and no more.
async fn first_event(call: Call) -> Vec<u8> {
    let (mut body, mut bytes) = (call.forward().await.into_body(), Vec::new());
    while !bytes.contains(&b'\n') {
        bytes.extend(body.chunk().await.unwrap().unwrap());
    }
    bytes.split_inclusive(|byte| *byte == b'\n').next().unwrap().into()
}

#[tokio::test]
async fn a_streaming_list_that_is_cut_leaves_nothing_behind() {
    let lab = Lab::new().await;
    lab.put("a", "1").await;
    lab.put("b", "1").await;
    let (is_first, retrying, gate) = (AtomicBool::new(true), Arc::new(Notify::new()), Arc::new(Semaphore::new(0)));
    let (signal, held, (sent, mut first_sent)) =
        (retrying.clone(), gate.clone(), tokio::sync::mpsc::unbounded_channel());
    let tap = Tap::with(&lab, move |call: Call| {
        let (is_first, signal, held, sent) =
            (is_first.swap(false, Ordering::SeqCst), signal.clone(), held.clone(), sent.clone());
        async move {
            if is_first {
                let event = first_event(call).await;
                sent.send(serde_json::from_slice::<serde_json::Value>(&event).unwrap()).unwrap();
                return Response::new(Body::from_stream(stream::iter([Ok(event.into()), Err("cut".into())])));
            }
            signal.notify_one();
            drop(held.acquire().await);
            call.forward().await
        }
    });
    let maps = informer(&lab, tap.client());
    let mut changes = maps.subscribe();
    soon(retrying.notified()).await;
    assert!(!maps.is_synced() && maps.is_empty());

    let event = first_sent.recv().await.unwrap();
    let doomed = event["object"]["metadata"]["name"].as_str().unwrap();
    let survivor = if doomed == "a" { "b" } else { "a" };
    lab.maps.delete(doomed).await.unwrap();
    gate.close();
    soon(maps.synced()).await.unwrap();
    assert_eq!(names(maps.list()), [survivor]);
    assert_eq!(next(&mut changes).await, format!("{survivor}: - > 1 (initial)"));
}

#[tokio::test]
async fn a_server_that_refuses_streaming_lists_is_read_in_pages() {
    let lab = Lab::new().await;
    for batch in 0..17 {
        let creating = (0..30).map(|number| lab.maps.create(&map(&format!("map-{batch}-{number}"), "1")).into_future());
        try_join_all(creating).await.unwrap();
    }
    let tap = Tap::with(&lab, async |call: Call| {
        if call.has(STREAMING) {
            refusal(422, "Invalid", "sendInitialEvents is forbidden")
        } else {
            call.forward().await
        }
    });
    let maps = informer(&lab, tap.client());
    soon(maps.synced()).await.unwrap();
    assert_eq!((maps.len(), tap.seen("limit=500").len(), tap.seen("continue=").len()), (510, 2, 1));
    lab.put("later", "1").await;
    eventually("the watch goes on from the list", async || maps.len() == 511).await;
}

#[tokio::test]
async fn a_server_that_ignores_streaming_lists_is_read_in_pages() {
    let lab = Lab::new().await;
    lab.put("a", "1").await;
    let tap = Tap::with(&lab, async |call: Call| {
        if !call.has(STREAMING) {
            return call.forward().await;
        }
        Response::new(Body::from_stream(stream::iter([Ok(first_event(call).await.into())]).chain(stream::pending())))
    });
    let maps = informer(&lab, tap.client());
    eventually("the stream is open", async || tap.open_replies() == 1).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(10)).await;
    tokio::time::resume();
    soon(maps.synced()).await.unwrap();
    assert_eq!((maps.len(), tap.seen("limit=500").len()), (1, 1));
}

#[tokio::test]
async fn a_forbidden_watch_fails_the_sync_with_the_servers_message() {
    let lab = Lab::new().await;
    let tap = Tap::with(&lab, async |_| refusal(403, "Forbidden", r#"User "ada" cannot watch resource "configmaps""#));
    let error = soon(informer(&lab, tap.client()).synced()).await.unwrap_err();
    assert!(error.is_forbidden());
    assert_eq!(error.to_string(), r#"User "ada" cannot watch resource "configmaps""#);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_ends_every_watch_at_once_is_not_asked_in_a_tight_loop() {
    let (asked, count) = tokio::sync::mpsc::unbounded_channel();
    let client = Client::from_service(tower::service_fn(move |request: http::Request<Body>| {
        let is_watch = request.uri().to_string().contains("watch=true");
        let body = if is_watch { "" } else { r#"{"metadata": {"resourceVersion": "1"}, "items": []}"# };
        std::future::ready(asked.send(()).map(|()| Response::new(Body::from(body.to_owned()))))
    }));
    let _maps = coracle_runtime::Informers::new(client).of::<k8s_openapi::api::core::v1::ConfigMap>();
    tokio::time::sleep(Duration::from_secs(300)).await;
    assert!((15..35).contains(&count.len()), "{} requests", count.len());
}
