//! Informers on a server that works.

use std::{collections::BTreeMap, sync::Arc};

use coracle_client::{Client, Error, Patch, ResourceExt, ResourceType};
use coracle_cluster::Options;
use coracle_runtime::{Informer, Informers, Key, Namespaces, Subscription};
use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;
use serde_json::json;

use crate::support::{Call, Lab, OURS, Tap, eventually, map, soon, value, whole};

/// An informer of the test's own ConfigMaps, through `client`.
pub fn informer(lab: &Lab, client: Client) -> Informer<ConfigMap> {
    Informers::new(client).watch(&lab.maps).labels(OURS).start()
}

/// Such as `a: 1 > 2`, or `a: 2 > -` for a deletion.
pub async fn next(changes: &mut Subscription<ConfigMap>) -> String {
    let change = soon(changes.next()).await.unwrap();
    let [old, new] = [&change.old, &change.new].map(|map| map.as_deref().map_or("-", value));
    format!("{}: {old} > {new}{}", change.key.name(), if change.initial { " (initial)" } else { "" })
}

pub fn names(maps: Vec<Arc<ConfigMap>>) -> Vec<String> {
    maps.iter().map(|map| map.name_any()).collect()
}

#[tokio::test]
async fn many_users_and_forms_share_one_watch_that_ends_with_the_last() {
    let lab = Lab::new().await;
    lab.put("a", "1").await;
    let tap = Tap::new(&lab);
    let informers = Informers::new(tap.client());
    let ours = || informers.watch(&lab.maps).labels(OURS);
    let (first, second, compact) = (ours().start(), ours().start(), ours().compact().start());
    soon(first.synced()).await.unwrap();
    soon(compact.synced()).await.unwrap();
    let get = |informer: &Informer<ConfigMap>| informer.get(&lab.namespace, "a").unwrap();
    assert!(Arc::ptr_eq(&get(&first), &get(&second)) && Arc::ptr_eq(&get(&first), &get(&ours().start())));
    assert_eq!(get(&first), get(&compact));
    assert_eq!(tap.seen("").len(), 1);

    // A new form needs the objects again, but the earlier users hear nothing of that.
    let mut changes = first.subscribe();
    let values = ours().transform(|map| value(&map).to_owned()).start();
    soon(values.synced()).await.unwrap();
    assert_eq!(*values.get(&lab.namespace, "a").unwrap(), "1");
    lab.put("a", "2").await;
    assert_eq!([next(&mut changes).await, next(&mut changes).await], ["a: - > 1 (initial)", "a: 1 > 2"]);
    eventually("the transform has run", async || *values.list()[0] == "2").await;
    assert_eq!(tap.open_replies(), 1);

    drop((first, second, compact, changes, values));
    eventually("the watch ends", async || tap.open_replies() == 0).await;
}

#[tokio::test]
async fn an_object_that_leaves_the_selection_is_reported_as_deleted() {
    let lab = Lab::new().await;
    let mut config = lab.config.clone();
    config.protobuf = true;
    let informers = Informers::new(Client::new(config).unwrap());
    let (maps, heads) = (informers.watch(&lab.maps), informers.watch(&lab.maps.metadata()));
    let (maps, heads) = (maps.labels(OURS).start(), heads.labels(OURS).start());
    soon(maps.synced()).await.unwrap();
    let mut changes = maps.subscribe();
    let created = lab.put("a", "1").await;
    eventually("its metadata is there", async || {
        heads.get(&lab.namespace, "a").is_some_and(|it| it.uid() == created.uid())
    })
    .await;
    lab.maps.patch("a", Patch::merge(json!({"metadata": {"labels": null}}))).await.unwrap();
    assert_eq!([next(&mut changes).await, next(&mut changes).await], ["a: - > 1", "a: 1 > -"]);
    assert!(maps.is_empty());
}

#[tokio::test]
async fn managed_fields_are_kept_only_on_request() {
    let lab = Lab::new().await;
    lab.put("a", "1").await;
    // It makes every server one that has managed fields, and no streaming lists.
    let tap = Tap::with(&lab, async |call: Call| {
        if call.has("watch=true") && !call.has("sendInitialEvents") {
            return call.forward().await;
        } else if call.has("sendInitialEvents") {
            return crate::support::refusal(422, "Invalid", "sendInitialEvents is forbidden");
        }
        let mut list: serde_json::Value =
            serde_json::from_slice(&whole(call.forward().await.body_mut()).await).unwrap();
        list["items"][0]["metadata"]["managedFields"] = json!([{"manager": "ada"}]);
        http::Response::new(list.to_string().into())
    });
    let informers = Informers::new(tap.client());
    let ours = || informers.watch(&lab.maps).labels(OURS);
    for (builder, expected) in [(ours(), 0), (ours().compact(), 0), (ours().with_managed_fields(), 1)] {
        let maps = builder.start();
        soon(maps.synced()).await.unwrap();
        assert_eq!(maps.list()[0].managed_fields().len(), expected);
    }
}

#[tokio::test]
async fn an_index_covers_old_objects_and_follows_every_change() {
    let lab = Lab::new().await;
    let informers = Informers::new(lab.client.clone());
    let ours = || informers.watch(&lab.maps).labels(OURS);
    for maps in [ours().start(), ours().compact().start()] {
        lab.put("a", "red round").await;
        eventually("a is there", async || maps.len() == 1).await;
        let by_word = maps.index(|map| Vec::from_iter(value(map).split(' ').map(String::from)));
        let _broken = maps.index(|_| -> Option<()> { panic!("on purpose") });
        lab.put("b", "red").await;
        eventually("b is there", async || maps.len() == 2).await;
        assert_eq!(names(by_word.get("red")), ["a", "b"]);

        lab.put("a", "green round").await;
        lab.maps.delete("b").await.unwrap();
        eventually("b is gone", async || maps.len() == 1).await;
        assert_eq!(by_word.keys("red"), []);
        assert_eq!(
            [by_word.keys("green"), by_word.keys("round")],
            [(); 2].map(|()| vec![Key::new(&lab.namespace, "a")])
        );
    }
}

#[tokio::test]
async fn a_late_subscriber_gets_the_present_and_then_the_changes() {
    let lab = Lab::new().await;
    let maps = informer(&lab, lab.client.clone());
    let _broken = maps.on_change(|_| panic!("on purpose"));
    for (name, value) in [("a", "1"), ("a", "2"), ("b", "1")] {
        lab.put(name, value).await;
    }
    eventually("both are there", async || maps.len() == 2).await;
    let mut changes = maps.subscribe();
    lab.maps.delete("a").await.unwrap();
    for expected in ["a: - > 2 (initial)", "b: - > 1 (initial)", "a: 2 > -"] {
        assert_eq!(next(&mut changes).await, expected);
    }
}

#[tokio::test]
async fn a_slow_subscriber_delays_no_one_and_gets_a_short_true_history() {
    let lab = Lab::new().await;
    let maps = informer(&lab, lab.client.clone());
    lab.put("a", "0").await;
    soon(maps.synced()).await.unwrap();
    let mut slow = maps.subscribe();
    for round in 1..=1100 {
        lab.maps.patch("a", Patch::merge(map("a", &round.to_string()))).await.unwrap();
    }
    lab.put("fleeting", "").await;
    lab.maps.delete("fleeting").await.unwrap();
    lab.put("last", "").await;
    eventually("the cache is ahead", async || maps.get(&lab.namespace, "last").is_some()).await;

    let (mut replayed, mut count) = (BTreeMap::new(), 0);
    while !replayed.contains_key("last") {
        let change = soon(slow.next()).await.unwrap();
        assert_eq!(replayed.insert(change.key.name().to_owned(), change.new.unwrap()), change.old);
        count += 1;
    }
    assert_eq!((count, value(&replayed["a"]), replayed.len()), (1025, "1100", 2));
}

#[tokio::test]
async fn an_object_that_does_not_fit_is_named_and_the_rest_go_on() {
    #[derive(Clone, Debug, Deserialize)]
    struct Widget {
        size: u32,
    }
    let mut lab = Lab::new().await;
    let widgets = lab.define(&format!("{}.example.com", lab.namespace), "Widget").await;
    let widgets = lab.json(&widgets);
    widgets.create(&json!({"metadata": {"name": "bad"}, "size": "large"})).await.unwrap();
    widgets.create(&json!({"metadata": {"name": "good"}, "size": 1})).await.unwrap();
    let informers = Informers::new(lab.client.clone());
    let typed = || informers.watch(&widgets.reading::<Widget>());
    let mut subscriptions = Vec::new();
    for informer in [typed().start(), typed().compact().start()] {
        soon(informer.synced()).await.unwrap();
        assert_eq!(informer.list().len(), 1);
        let mut changes = informer.subscribe();
        let error = changes.next().await.unwrap_err();
        assert!(matches!(&error, Error::Decode { what, .. } if *what == format!("{}/bad", lab.namespace)), "{error:?}");
        assert_eq!(changes.next().await.unwrap().new.unwrap().size, 1);
        subscriptions.push(changes);
    }
    widgets.patch("bad", Patch::merge(json!({"size": 2}))).await.unwrap();
    for mut changes in subscriptions {
        let change = soon(changes.next()).await.unwrap();
        assert_eq!((change.old.is_none(), change.new.unwrap().size), (true, 2));
    }
}

#[tokio::test]
async fn namespaces_come_and_go_while_it_runs() {
    let mut lab = Lab::new().await;
    let other = lab.another_namespace().await;
    lab.put("here", "1").await;
    lab.maps.within(&other).create(&map("there", "1")).await.unwrap();
    let (tap, namespaces) = (Tap::new(&lab), Namespaces::new([&lab.namespace]));
    let maps = Informers::within(tap.client(), &namespaces).watch(&lab.maps.within("")).labels(OURS).start();
    let mut changes = maps.subscribe();
    assert_eq!(next(&mut changes).await, "here: - > 1 (initial)");

    namespaces.add(&other);
    assert!(!maps.is_synced());
    soon(maps.synced()).await.unwrap();
    assert_eq!((maps.len(), names(maps.list_in(&other))), (2, vec!["there".into()]));
    assert_eq!(next(&mut changes).await, "there: - > 1 (initial)");

    namespaces.remove(&lab.namespace);
    soon(maps.synced()).await.unwrap();
    assert_eq!(names(maps.list()), ["there"]);
    assert_eq!(next(&mut changes).await, "here: 1 > -");
    assert_eq!((tap.open_replies(), tap.seen("/namespaces/").len(), tap.seen("").len()), (1, 2, 2));
}

#[tokio::test]
async fn syncing_fails_where_waiting_cannot_help_and_an_informer_outlasts_that() {
    let mut lab = Lab::new().await;
    let informers = Informers::new(lab.client.clone());
    let misnamed = informers.watch(&lab.maps.within("a/b")).start();
    assert!(matches!(soon(misnamed.synced()).await, Err(Error::Request(_))));
    assert!(soon(informers.watch(&lab.maps).labels("a b").start().synced()).await.unwrap_err().is_bad_request());

    let group = format!("{}.example.com", lab.namespace);
    let widgets =
        informers.watch(&lab.json(&ResourceType::namespaced(&format!("{group}/v1"), "Widget", "widgets"))).start();
    assert!(soon(widgets.synced()).await.unwrap_err().is_not_found());
    lab.define(&group, "Widget").await;
    eventually("the informer finds the kind", async || widgets.is_synced()).await;
}

#[tokio::test]
async fn in_one_process_settled_shows_anyones_writes() {
    let cluster = coracle_cluster::Cluster::start(Options::default()).await.unwrap();
    let maps =
        Informers::new(cluster.client().clone()).watch(&cluster.client().all::<ConfigMap>()).labels(OURS).start();
    for count in 1..=20 {
        cluster.client().namespaced("default").create(&map(&format!("map-{count}"), "")).await.unwrap();
        soon(maps.settled()).await.unwrap();
        assert_eq!(maps.len(), count);
    }
}
