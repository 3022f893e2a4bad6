//! Reading one's own writes from a cache whose watch lags.

use std::sync::Arc;

use coracle_client::{Body, Patch};
use coracle_runtime::{Informers, Namespaces};
use futures_util::{FutureExt, stream};
use serde_json::json;
use tokio::sync::RwLock;

use crate::{
    informers::names,
    support::{Call, Lab, OURS, Tap, eventually, map, soon, value},
};

/// A tap whose watches deliver nothing while the lock is held for writing.
pub fn lagging(lab: &Lab) -> (Tap, Arc<RwLock<()>>) {
    let gate = Arc::new(RwLock::new(()));
    let shared = gate.clone();
    let tap = Tap::with(lab, move |call: Call| {
        let (is_watch, gate) = (call.has("watch=true"), shared.clone());
        let held = |body| {
            Body::from_stream(stream::try_unfold((body, gate), async |(mut body, gate): (Body, Arc<RwLock<()>>)| {
                let chunk = body.chunk().await?;
                drop(gate.read().await);
                Ok(chunk.map(|chunk| (chunk, (body, gate))))
            }))
        };
        call.forward().map(move |response| if is_watch { response.map(held) } else { response })
    });
    (tap, gate)
}

#[tokio::test]
async fn caught_up_waits_for_a_creation_a_change_and_a_deletion() {
    let lab = Lab::new().await;
    let (tap, gate) = lagging(&lab);
    let informers = Informers::new(tap.client());
    let (api, maps) = (informers.client().namespaced(&lab.namespace), informers.watch(&lab.maps).start());
    soon(maps.synced()).await.unwrap();
    for expected in [Some("1"), Some("2"), None] {
        let held = gate.write().await;
        match expected {
            Some("1") => drop(api.create(&map("a", "1")).await.unwrap()),
            Some(value) => drop(api.update(&map("a", value)).await.unwrap()),
            None => drop(api.delete("a").await.unwrap()),
        }
        assert!(maps.caught_up().now_or_never().is_none());
        drop(held);
        soon(maps.caught_up()).await.unwrap();
        assert_eq!(maps.get(&lab.namespace, "a").as_deref().map(value), expected);
    }
}

#[tokio::test]
async fn writes_that_the_watch_will_never_show_are_not_waited_for() {
    let mut lab = Lab::new().await;
    let other = lab.another_namespace().await;
    let (tap, gate) = lagging(&lab);
    let informers = Informers::new(tap.client());
    let (api, maps) = (informers.client().namespaced(&lab.namespace), informers.watch(&lab.maps).labels(OURS).start());
    api.create(&map("a", "1")).await.unwrap();
    soon(maps.caught_up()).await.unwrap();

    let held = gate.write().await;
    api.reading().create(&json!({"metadata": {"name": "unselected"}})).await.unwrap();
    api.within(&other).create(&map("elsewhere", "1")).await.unwrap();
    api.update(&map("a", "dry")).dry_run().await.unwrap();
    soon(maps.caught_up()).await.unwrap();

    api.patch("a", Patch::merge(json!({"metadata": {"labels": null}}))).await.unwrap();
    drop(held);
    soon(maps.caught_up()).await.unwrap();
    assert!(maps.is_empty());
}

#[tokio::test]
async fn a_cache_that_starts_after_a_write_does_not_join_an_older_list() {
    let lab = Lab::new().await;
    let (tap, gate) = lagging(&lab);
    let (informers, held) = (Informers::new(tap.client()), gate.write().await);
    let _early = informers.watch(&lab.maps).labels(OURS).start();
    eventually("the list is asked for", async || tap.open_replies() == 1).await;
    informers.client().namespaced(&lab.namespace).create(&map("a", "1")).await.unwrap();
    let late = informers.watch(&lab.maps).labels(OURS).compact().start();
    let mut changes = late.subscribe();
    drop(held);
    soon(late.caught_up()).await.unwrap();
    assert_eq!(names(late.list()), ["a"]);
    assert!(changes.next().await.unwrap().initial, "the first list had it");
}

#[tokio::test]
async fn a_write_to_a_namespace_that_came_and_went_is_not_waited_for() {
    let lab = Lab::new().await;
    let (namespaces, reply) = (Namespaces::new([&lab.namespace]), json!({"metadata": {"resourceVersion": "7"}}));
    // It answers the write without yielding, so that the namespace is gone before its watch can start.
    let tap = Tap::with(&lab, move |call: Call| {
        let reply = http::Response::new(reply.to_string().into());
        async move { if call.has("/fleeting/") { reply } else { call.forward().await } }
    });
    let informers = Informers::within(tap.client(), &namespaces);
    let maps = informers.watch(&lab.maps.within("")).start();
    soon(maps.synced()).await.unwrap();
    namespaces.add("fleeting");
    informers.client().namespaced("fleeting").update(&map("a", "1")).await.unwrap();
    namespaces.remove("fleeting");
    soon(maps.caught_up()).await.unwrap();
}
