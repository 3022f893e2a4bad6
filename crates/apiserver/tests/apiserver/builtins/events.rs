use std::time::Duration;

use coracle_apiserver::snapshot::{Snapshot, Source, Summary, Writer};
use coracle_store::Folder;
use serde_json::{Value, json};
use tokio::time::{Instant, advance};

use crate::support::*;

const EVENTS: &str = "/api/v1/namespaces/default/events";
const TTL: Duration = Duration::from_secs(40);

fn event(name: &str) -> Value {
    named(name).with(json!({"involvedObject": {"namespace": "default"}, "reportingComponent": name}))
}

#[tokio::test(start_paused = true)]
async fn an_event_expires_after_its_last_change() {
    let (api, start) = (Api::start_with(|options| options.event_ttl = TTL).await, Instant::now());
    api.create(EVENTS, event("changed")).await;
    api.create(EVENTS, event("held").held()).await;
    tokio::time::sleep(TTL / 2).await;
    api.patch(format!("{EVENTS}/changed"), json!({"count": 2})).await.ok();
    let mut watch = api.watch_changes(EVENTS).await;
    for (name, age) in [("held", TTL), ("changed", TTL * 3 / 2)] {
        watch.sees(&[&format!("DELETED {name}")]).await;
        assert_eq!(start.elapsed().as_secs(), age.as_secs());
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_to_live_of_zero_keeps_events() {
    let api = Api::start_with(|options| options.event_ttl = Duration::ZERO).await;
    api.create(EVENTS, event("kept")).await;
    advance(TTL * 1000).await;
    assert_eq!(api.get(EVENTS).await.names(), ["kept"]);
}

#[tokio::test]
async fn events_of_an_earlier_run_expire() {
    let directory = tempfile::tempdir().unwrap();
    let folder = Some(Folder::lock(directory.path()).unwrap());
    let created = Api::start_with(|options| options.folder = folder.clone()).await.create(EVENTS, event("old")).await;
    let api = Api::start_with(|options| (options.folder, options.event_ttl) = (folder, Duration::from_millis(1))).await;
    let list = api.get(EVENTS).await.ok();
    if list["items"] != json!([]) {
        let mut watch = api.get(EVENTS).query("resourceVersion", version(&list)).watch().await;
        assert_eq!(watch.expect("DELETED").await["metadata"]["uid"], created["metadata"]["uid"]);
    }
    assert!(!api.exists(format!("{EVENTS}/old")).await);
}

#[tokio::test(start_paused = true)]
async fn restored_events_expire_each_in_its_time() {
    let mut file = Vec::new();
    let mut writer = Writer::new(&mut file, Source::Api).unwrap();
    for (name, year) in [("a", 9000), ("b", 2000), ("c", 2000), ("d", 9000)] {
        let metadata =
            json!({"namespace": "default", "uid": name, "creationTimestamp": format!("{year}-01-01T00:00:00Z")});
        let event = event(name).with(json!({"apiVersion": "v1", "kind": "Event", "metadata": metadata}));
        writer.add("events", &format!("default/{name}"), event.to_string().as_bytes()).unwrap();
    }
    writer.finish(Summary::default()).unwrap();
    let snapshot = Snapshot::read(&file[..], |_| {}).unwrap();
    let api = Api::start_with(|options| (options.snapshot, options.event_ttl) = (Some(snapshot), TTL)).await;
    tokio::time::sleep(TTL / 2).await;
    assert_eq!(api.get(EVENTS).await.names(), ["a", "d"]);
    tokio::time::sleep(TTL).await;
    assert!(api.get(EVENTS).await.names().is_empty());
}

#[tokio::test]
async fn expired_events_give_their_space_back() {
    let directory = tempfile::tempdir().unwrap();
    let folder = Some(Folder::lock(directory.path()).unwrap().without_syncs());
    let length = || std::fs::metadata(directory.path().join("data.redb")).unwrap().len();
    let api = Api::start_with(|options| options.folder = folder.clone()).await;
    for n in 0..40 {
        api.create(EVENTS, event(&format!("e{n}")).with(json!({"message": "x".repeat(100_000)}))).await;
    }
    drop(api);
    let full = length();
    assert!(full > 4_000_000);

    let api = Api::start_with(|options| (options.folder, options.event_ttl) = (folder, Duration::from_millis(1))).await;
    let shrinking = async {
        while length() > full / 4 || !api.get(EVENTS).await.names().is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), shrinking).await.expect("the file kept its size");
}

#[tokio::test]
async fn the_source_of_an_event_may_be_its_reporter() {
    let api = Api::start().await;
    api.create(EVENTS, event("kubelet")).await;
    api.create(EVENTS, event("older").with(json!({"source": {"component": "kubelet"}}))).await;
    api.create(EVENTS, event("other")).await;
    assert_eq!(api.get(EVENTS).query("fieldSelector", "source=kubelet").await.names(), ["kubelet", "older"]);
}
