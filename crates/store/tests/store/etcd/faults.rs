use std::sync::Arc;

use coracle_store::{CommitError, ReadError, RevisionError, Store, Transaction};
use tokio::task::JoinSet;

use super::harness::{Etcd, Passage, eventually};
use crate::{Text, contents, key, put, writing};

async fn recover(store: &Store<Text>) {
    eventually(async || store.catch_up().await.is_ok()).await;
}

/// Creates a value exactly once, however the attempts end.
async fn create(store: &Store<Text>, name: &str) {
    let attempt = async || store.commit(writing(name, "x").when(key(name), None)).await;
    eventually(async || matches!(attempt().await, Ok(_) | Err(CommitError::Conflict))).await;
}

#[tokio::test]
async fn it_outlives_one_member_of_three_and_refuses_without_two() {
    let Some(mut etcd) = Etcd::start(3, &[]).await else { return };
    let store = etcd.store().await;
    let mut watch = store.watch(&"things".into(), store.revision());
    create(&store, "a").await;
    etcd.relays[0].set(Passage::OneWay);
    create(&store, "b").await;
    etcd.relays[0].set(Passage::Open);
    etcd.kill(1);
    create(&store, "c").await;

    etcd.kill(2);
    assert!(matches!(store.catch_up().await, Err(ReadError::Unavailable(_))));
    eventually(async || store.health().is_err()).await;
    assert!(matches!(store.commit(writing("refused", "x")).await, Err(CommitError::Unavailable(_))));

    etcd.run(1);
    create(&store, "d").await;
    let seen: Vec<_> = watch.next().await.unwrap().iter().map(|change| change.name.to_string()).collect();
    assert_eq!(seen, ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_is_unknown_and_made_once() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let (near, (store, relay)) = (etcd.store().await, etcd.distant_store().await);
    let mut watch = store.watch(&"things".into(), store.revision());
    relay.set(Passage::OneWay);
    let (outcome, ()) = tokio::join!(store.commit(writing("a", "1")), async {
        eventually(async || near.get("things", "a").is_some()).await;
        relay.set(Passage::Open);
    });
    assert!(matches!(outcome, Err(CommitError::Unknown(_))), "{outcome:?}");
    recover(&store).await;
    assert_eq!(watch.ready().unwrap().len(), 1);
}

#[tokio::test]
async fn a_backlog_that_takes_long_to_arrive_is_waited_for() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let (near, (store, relay)) = (etcd.store().await, etcd.distant_store().await);
    let mut watch = store.watch(&"things".into(), store.revision());
    relay.set(Passage::Cut);
    eventually(async || store.health().is_err()).await;
    for name in ["a", "b"] {
        put(&near, name, &"x".repeat(1_200_000)).await;
    }
    relay.set(Passage::Slow);
    eventually(async || store.health().is_err_and(|why| why.contains("not yet caught up"))).await;
    recover(&store).await;
    assert_eq!(watch.ready().unwrap().len(), 2);
    eventually(async || store.health().is_ok()).await;
}

#[tokio::test]
async fn reads_recover_from_an_outage_while_more_keep_coming() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let (store, relay) = etcd.distant_store().await;
    relay.set(Passage::Cut);
    eventually(async || store.health().is_err()).await;
    // They come every 20 ms, which is faster than the relay answers.
    let (store, mut reads) = (Arc::new(store), JoinSet::new());
    let mut one_ends_with = |success: bool| {
        let store = store.clone();
        reads.spawn(async move { store.catch_up().await.is_ok() });
        std::iter::from_fn(|| reads.try_join_next()).any(|ended| ended.unwrap() == success)
    };
    eventually(async || one_ends_with(false)).await;
    relay.set(Passage::Slow);
    eventually(async || one_ends_with(true)).await;
}

#[tokio::test]
async fn a_compacted_watch_loads_again_and_skips_nothing_silently() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let (near, (store, relay)) = (etcd.store().await, etcd.distant_store().await);
    put(&store, "a", "1").await;
    let before = put(&store, "b", "1").await;
    let mut watch = store.watch(&"things".into(), before);
    relay.set(Passage::Cut);
    // The one change that is missed is a deletion at the compacted revision, which etcd's own watch may drop.
    let deleted = near.commit(Transaction::default().delete(key("a"))).await.unwrap().revision;
    etcd.compact(deleted).await;
    relay.set(Passage::Open);
    assert_eq!(watch.next().await.err(), Some(RevisionError::Expired { oldest: deleted }));
    assert_eq!((store.last_change("things"), contents(&store.snapshot("things"))), (deleted, "b=1".into()));
    let mut watch = store.watch(&"things".into(), deleted);
    let written = put(&store, "c", "1").await;
    assert_eq!(watch.next().await.unwrap()[0].revision, written);
}

#[tokio::test]
async fn an_etcd_that_went_back_to_a_backup_is_noticed() {
    let Some(mut etcd) = Etcd::start(1, &[]).await else { return };
    let (store, relay) = etcd.distant_store().await;
    put(&store, "a", "1").await;
    etcd.copy_data("m0.etcd", "backup");
    // The second time, etcd's revision has passed the cache's before the replica can look.
    for writes_elsewhere in [0, 10] {
        recover(&store).await;
        if writes_elsewhere > 0 {
            etcd.copy_data("m0.etcd", "backup");
        }
        create(&store, "lost").await;
        let before = store.revision();
        let mut watch = store.watch(&"things".into(), before);
        relay.set(Passage::Cut);
        etcd.copy_data("backup", "m0.etcd");
        let near = etcd.store().await;
        for _ in 0..writes_elsewhere {
            near.commit(Transaction::default()).await.unwrap();
        }
        relay.set(Passage::Open);
        recover(&store).await;
        assert_eq!(contents(&store.snapshot("things")), "a=1");
        assert!(store.get("things", "a").unwrap().1 > before);
        assert!(matches!(watch.ready(), Err(RevisionError::Expired { .. })));
        recover(&near).await;
        assert_eq!(near.get("things", "a"), store.get("things", "a"));
    }
}

#[tokio::test]
async fn an_emptied_etcd_is_not_followed() {
    let Some(mut etcd) = Etcd::start(1, &[]).await else { return };
    let store = etcd.store().await;
    put(&store, "a", "1").await;
    etcd.kill(0);
    std::fs::remove_dir_all(etcd.folder.path().join("m0.etcd")).unwrap();
    etcd.run(0);
    let other = etcd.store().await;
    eventually(async || store.health().is_err_and(|why| why.contains("no longer holds this store"))).await;
    let (read, write) = tokio::join!(store.catch_up(), store.commit(writing("b", "1")));
    assert!(read.is_err() && matches!(write, Err(CommitError::Unavailable(_))));
    other.catch_up().await.unwrap();
    assert_eq!(contents(&other.snapshot("things")), "");
}
