use coracle_client::{Error, ResourceExt};
use coracle_runtime::{Recorder, conditions, finalizers, owners, retry_on_conflict, wait_until};
use futures_util::future::try_join_all;
use k8s_openapi::{
    api::core::v1::{ConfigMap, Event},
    apimachinery::pkg::apis::meta::v1::Time,
};
use tokio::sync::Notify;

use crate::support::{Lab, map, soon, value};

#[tokio::test]
async fn finalizers_hold_an_object_and_never_undo_anothers() {
    let lab = Lab::new().await;
    let (mine, theirs, everywhere) = ("example.com/mine", "example.com/theirs", lab.maps.within(""));
    let stale = lab.put("a", "").await;
    let object = finalizers::add(&everywhere, &stale, theirs).await.unwrap();
    assert!(finalizers::add(&everywhere, &stale, mine).await.unwrap_err().is_conflict());
    let object = finalizers::add(&everywhere, &object, mine).await.unwrap();
    assert_eq!(finalizers::add(&everywhere, &object, mine).await.unwrap(), object);

    let waiting = lab.maps.delete("a").await.unwrap().object().unwrap();
    finalizers::remove(&everywhere, &waiting, mine).await.unwrap();
    let waiting = lab.maps.get("a").await.unwrap();
    assert_eq!(waiting.finalizers(), [theirs]);
    for _ in 0..2 {
        finalizers::remove(&everywhere, &waiting, theirs).await.unwrap();
        assert_eq!(lab.maps.get("a").optional().await.unwrap(), None);
    }
}

#[tokio::test]
async fn an_owner_reference_is_checked_and_the_collector_follows_it() {
    let lab = Lab::new().await;
    let (owner, rival, mut owned) = (lab.put("owner", "").await, lab.put("rival", "").await, map("owned", ""));
    let refused = |outcome: Result<(), Error>, why: &str| assert!(outcome.unwrap_err().to_string().contains(why));
    refused(owners::set_controller(&mut owned, &owner), "not in its namespace");
    owned.metadata.namespace = Some(lab.namespace.clone());
    refused(owners::add(&mut owned, &map("unsaved", "")), "has no UID");
    owners::add(&mut owned, &owner).unwrap();
    owners::set_controller(&mut owned, &owner).unwrap();
    owners::add(&mut owned, &owner).unwrap();
    refused(owners::set_controller(&mut owned, &rival), "already controlled by ConfigMap \"owner\"");
    assert_eq!(owned.owner_references(), [owners::controller_of(&owned).unwrap().clone()]);

    lab.maps.create(&owned).await.unwrap();
    lab.maps.delete("owner").await.unwrap();
    assert_eq!(soon(wait_until(&lab.maps, "owned", |map| map.is_none())).await.unwrap(), None);
}

#[test]
fn a_conditions_time_moves_only_with_its_status() {
    let long_ago = Time(jiff::Timestamp::UNIX_EPOCH);
    let mut all = vec![conditions::new("Ready", None, "Starting", "", Some(1))];
    all[0].last_transition_time = long_ago.clone();
    assert!(conditions::set(&mut all, conditions::new("Ready", None, "Waiting", "", Some(2))));
    assert_eq!((&*all[0].status, &*all[0].reason, &all[0].last_transition_time), ("Unknown", "Waiting", &long_ago));
    assert!(!conditions::is_true(&all, "Ready"));
    assert!(conditions::set(&mut all, conditions::new("Ready", true, "Up", "", Some(2))));
    assert!(all.len() == 1 && all[0].last_transition_time != long_ago && conditions::is_true(&all, "Ready"));
}

#[tokio::test]
async fn events_are_counted_cut_short_and_limited() {
    let lab = Lab::new().await;
    let (recorder, object) = (Recorder::new(&lab.client, "tester"), lab.put("a", "").await);
    recorder.warning(&object, "Verbose", &"é".repeat(1000)).await;
    for _ in 0..30 {
        recorder.normal(&object, "Repeated", "again").await;
    }
    let events = lab.client.namespaced::<Event>(&lab.namespace).list().await.unwrap().items;
    assert!(events.iter().all(|event| event.involved_object.uid == object.uid()));
    let mut seen =
        Vec::from_iter(events.into_iter().map(|it| (it.type_.unwrap(), it.message.unwrap().len(), it.count)));
    seen.sort();
    assert_eq!(seen, [("Normal".into(), 5, Some(24)), ("Warning".into(), 1024, Some(1))]);
}

#[tokio::test]
async fn conflict_retries_lose_no_increment_and_repeat_no_other_error() {
    let lab = Lab::new().await;
    lab.put("counter", "0").await;
    let increment = || async {
        let counter = lab.maps.get("counter").await?;
        let data = map("", &(value(&counter).parse::<u32>().unwrap() + 1).to_string()).data;
        lab.maps.update(&ConfigMap { data, ..counter }).await
    };
    try_join_all((0..8).map(|_| retry_on_conflict(increment))).await.unwrap();
    assert_eq!(value(&lab.maps.get("counter").await.unwrap()), "8");

    let mut attempts = 0;
    let outcome = retry_on_conflict(|| {
        attempts += 1;
        lab.maps.create(&map("counter", "")).into_future()
    });
    assert!(outcome.await.unwrap_err().is_already_exists());
    assert_eq!(attempts, 1);
}

#[tokio::test]
async fn waiting_sees_each_state_of_one_object() {
    let lab = Lab::new().await;
    let (looked, mut states) = (Notify::new(), Vec::new());
    let waiting = wait_until(&lab.maps, "a", |map| {
        looked.notify_one();
        states.push(map.map_or("absent", value).to_owned());
        map.is_some_and(|map| value(map) == "2")
    });
    let (reached, ()) = tokio::join!(soon(waiting), async {
        looked.notified().await;
        for (name, value) in [("other", "2"), ("a", "1"), ("a", "2")] {
            lab.put(name, value).await;
        }
    });
    assert_eq!(value(&reached.unwrap().unwrap()), "2");
    assert_eq!(states, ["absent", "1", "2"]);
    assert!(matches!(wait_until(&lab.maps.within(""), "a", |_| true).await, Err(Error::Request(_))));
}
