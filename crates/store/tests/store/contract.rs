use std::sync::Arc;

use coracle_store::{CommitError, Folder, HistoryLimits, Key, RevisionError, Store, Transaction};

use crate::{Text, contents, key, put, writing};

fn limits() -> HistoryLimits {
    let mut limits = HistoryLimits::default();
    (limits.changes, limits.bytes) = (1000, 10_000);
    limits
}

macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[tokio::test]
            async fn memory() {
                $test(Arc::new(Store::memory(limits()))).await;
            }

            #[tokio::test]
            async fn file() {
                let folder = tempfile::tempdir().unwrap();
                $test(Arc::new(Store::file(&Folder::lock(folder.path()).unwrap(), limits()).unwrap())).await;
            }

            #[cfg(unix)]
            #[tokio::test]
            async fn etcd() {
                let Some(etcd) = crate::etcd::harness::Etcd::start(1, &[]).await else { return };
                $test(Arc::new(Store::etcd(&etcd.options("/coracle"), limits()).await.unwrap())).await;
            }
        }
    )*};
}

on_every_backend!(
    a_transaction_commits_whole_or_not_at_all,
    racing_writers_lose_no_update,
    snapshots_reach_back_through_history,
    a_watch_sees_its_collection_in_order,
    a_slow_watch_expires_and_holds_no_writer_up,
    a_batch_never_ends_inside_a_transaction,
    a_transaction_that_changes_nothing_has_a_revision,
    the_last_write_to_a_key_stands,
);

async fn a_transaction_commits_whole_or_not_at_all(store: Arc<Store<Text>>) {
    let first = put(&store, "a", "1").await;
    let both = || writing("b", "2").delete(key("a"));
    for stale in [None, Some(first - 1)] {
        assert_eq!(store.commit(both().when(key("a"), stale)).await, Err(CommitError::Conflict));
    }
    assert!(store.commit(both().put(key("c"), vec![0xff].into())).await.is_err());
    assert_eq!((store.revision(), contents(&store.snapshot("things"))), (first, "a=1".into()));
    store.commit(both().when(key("a"), Some(first)).when(key("b"), None)).await.unwrap();
    assert_eq!((store.revision(), contents(&store.snapshot("things"))), (first + 1, "b=2".into()));
}

async fn racing_writers_lose_no_update(store: Arc<Store<Text>>) {
    put(&store, "count", "0").await;
    let mut writers = tokio::task::JoinSet::new();
    for _ in 0..50 {
        let store = store.clone();
        writers.spawn(async move {
            loop {
                let seen = store.get("things", "count").unwrap();
                let next = (seen.0.parse::<u32>().unwrap() + 1).to_string();
                tokio::task::yield_now().await;
                match store.commit(writing("count", &next).when(key("count"), Some(seen.1))).await {
                    Ok(_) => break,
                    Err(_) => assert!(store.get("things", "count").unwrap().1 > seen.1),
                }
            }
        });
    }
    writers.join_all().await;
    assert_eq!(contents(&store.snapshot("things")), "count=50");
}

async fn snapshots_reach_back_through_history(store: Arc<Store<Text>>) {
    put(&store, "b", "1").await;
    let then = put(&store, "a", "1").await;
    let held = store.snapshot("things");
    put(&store, "a", "2").await;
    let current = store.commit(writing("c", "1").delete(key("b"))).await.unwrap().revision;
    assert_eq!(contents(&held), "a=1 b=1");
    assert_eq!(contents(&store.snapshot_at("things", then).unwrap()), "a=1 b=1");
    assert_eq!(contents(&store.snapshot("things")), "a=2 c=1");
    assert_eq!(store.snapshot_at("things", current + 1).err(), Some(RevisionError::Future { current }));
}

async fn a_watch_sees_its_collection_in_order(store: Arc<Store<Text>>) {
    let start = put(&store, "a", "1").await;
    let mut watch = store.watch(&"things".into(), start);
    let (changes, _) = tokio::join!(watch.next(), put(&store, "a", "2"));
    let update = &changes.unwrap()[0];
    assert_eq!(update.previous.as_deref(), Some(&Text("1".into(), start)));
    assert_eq!(update.current.as_deref(), Some(&Text("2".into(), start + 1)));

    store.commit(Transaction::default().delete(key("a")).delete(key("never"))).await.unwrap();
    let elsewhere = Key { collection: "others".into(), name: "a".into() };
    store.commit(Transaction::default().put(elsewhere, "x".into())).await.unwrap();
    let changes = watch.next().await.unwrap();
    assert_eq!(changes.len(), 1);
    assert_eq!(changes[0].departed(), Some(&Text("2".into(), start + 2)));
    assert_eq!(watch.revision(), start + 3);
}

async fn a_slow_watch_expires_and_holds_no_writer_up(store: Arc<Store<Text>>) {
    let start = store.revision();
    let (mut slow, mut quiet) = (store.watch(&"things".into(), start), store.watch(&"others".into(), start));
    for _ in 0..20 {
        put(&store, "a", &"x".repeat(1000)).await;
    }
    let oldest = store.revision() - 10;
    assert_eq!(slow.next().await.err(), Some(RevisionError::Expired { oldest }));
    assert_eq!(store.snapshot_at("things", oldest - 1).err(), Some(RevisionError::Expired { oldest }));
    assert_eq!(store.watch(&"things".into(), oldest).ready().unwrap().len(), 10);
    assert!(quiet.ready().unwrap().is_empty());
}

async fn a_batch_never_ends_inside_a_transaction(store: Arc<Store<Text>>) {
    let mut watch = store.watch(&"things".into(), store.revision());
    let large = (0..600).fold(Transaction::default(), |all, n| all.put(key(&n.to_string()), "x".into()));
    store.commit(large).await.unwrap();
    put(&store, "last", "x").await;
    assert_eq!([watch.ready().unwrap().len(), watch.ready().unwrap().len()], [600, 1]);
}

async fn a_transaction_that_changes_nothing_has_a_revision(store: Arc<Store<Text>>) {
    let start = store.revision();
    for (step, idle) in (1..).zip([Transaction::default(), Transaction::default().delete(key("never"))]) {
        assert_eq!(store.commit(idle).await.unwrap().revision, start + step);
    }
    store.catch_up().await.unwrap();
    assert_eq!((store.revision(), store.last_change("things"), store.health()), (start + 2, start, Ok(())));
}

async fn the_last_write_to_a_key_stands(store: Arc<Store<Text>>) {
    let repeated = writing("a", "1").put(key("a"), "2".into()).put(key("b"), "3".into()).delete(key("b"));
    let committed = store.commit(repeated.delete(key("c")).put(key("c"), "4".into())).await.unwrap();
    assert_eq!(committed.stored.iter().map(|text| &text.0).collect::<Vec<_>>(), ["1", "2", "3", "4"]);
    let (revision, all) = store.snapshots();
    assert_eq!((revision, all.len(), contents(&all[0].1)), (committed.revision, 1, "a=2 c=4".into()));
}
