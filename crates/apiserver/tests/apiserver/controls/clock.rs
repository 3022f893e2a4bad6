use std::time::Duration;

use coracle_transport::Peer;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;

const DAY: Duration = Duration::from_secs(24 * 3600);

#[tokio::test]
async fn timestamps_and_ages_follow_the_clock() {
    let (api, controls) = controlled().await;
    api.create(CONFIG_MAPS, named("old")).await;
    controls.advance(10 * DAY);
    let earliest = Timestamp::now() + 10 * DAY - Duration::from_secs(1);
    api.create(CONFIG_MAPS, json!({"metadata": {"name": "new", "finalizers": [HOLD]}})).await;
    let marked = api.delete(config_map("new")).await.ok();
    for pointer in ["/creationTimestamp", "/deletionTimestamp", "/managedFields/0/time"] {
        let at: Timestamp = marked["metadata"].pointer(pointer).and_then(Value::as_str).unwrap().parse().unwrap();
        assert!(earliest <= at && at <= controls.now(), "{pointer} is {at}");
    }
    assert_eq!(api.get(config_map("old")).view("Table").await.ok()["rows"][0]["cells"][2], "10d");
}

#[tokio::test]
async fn tokens_and_events_expire_by_the_clock() {
    const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";
    const EVENTS: &str = "/api/v1/namespaces/default/events";
    let (api, controls) = controlled().await;
    api.create(ACCOUNTS, named("robot")).await;
    let token = api.create(format!("{ACCOUNTS}/robot/token"), json!({"spec": {"expirationSeconds": 3600}})).await;
    let bearer = format!("Bearer {}", token["status"]["token"].as_str().unwrap());
    let discover = || api.get("/api").by(Peer::Anonymous).header("authorization", &bearer);
    api.create(EVENTS, json!({"metadata": {"name": "a"}, "involvedObject": {"namespace": "default"}})).await;
    let mut events = api.watch_changes(EVENTS).await;

    controls.advance(Duration::from_secs(1800));
    discover().await.ok();
    assert_eq!(api.get(EVENTS).await.names(), ["a"]);
    controls.advance(Duration::from_secs(1900));
    discover().await.refused(401, "Unauthorized");
    events.sees(&["DELETED a"]).await;
}

#[tokio::test]
async fn the_clock_stops_short_of_times_that_cannot_be_written() {
    let (api, controls) = controlled().await;
    controls.advance(Duration::MAX);
    controls.advance(Duration::MAX);
    let created = api.create(CONFIG_MAPS, named("a")).await;
    assert!(created["metadata"]["creationTimestamp"].as_str().unwrap().starts_with("30"), "{created}");
}
