use std::{sync::Arc, time::Duration};

use coracle_store::{Change, CommitError, Key, ReadError, RevisionError, Store, Transaction};

use super::harness::{Etcd, eventually, open};
use crate::{Text, contents, key, put, writing};

#[tokio::test]
async fn replicas_see_each_others_writes_and_no_other_prefix() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let nested = open(&etcd.options("/a/values")).await;
    let (one, other) = (open(&etcd.options("/a")).await, open(&etcd.options("/a/")).await);
    let longer = open(&etcd.options("/ab")).await;
    for round in 0..20 {
        let written = put(&one, "a", &round.to_string()).await;
        let conflict = other.commit(writing("a", "lost").when(key("a"), Some(written - 1))).await;
        assert_eq!((conflict, other.get("things", "a").unwrap().1), (Err(CommitError::Conflict), written));
        put(&one, "b", &round.to_string()).await;
        put(&nested, "nested", "x").await;
        let newest = put(&longer, "longer", "x").await;
        let (first, second) = tokio::join!(other.catch_up(), other.catch_up());
        first.and(second).unwrap();
        assert_eq!((other.revision(), contents(&other.snapshot("things"))), (newest, format!("a={round} b={round}")));
    }
    assert_eq!(contents(&open(&etcd.options("/a/values")).await.snapshot("things")), "nested=x");
    assert_eq!(open(&etcd.options("/a")).await.snapshots().1.len(), 1);
    one.close();
    assert_eq!(one.commit(writing("a", "late")).await, Err(CommitError::Unavailable("it is closed".into())));
}

#[tokio::test]
async fn a_later_replica_loads_every_page_and_reads_older_revisions() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let first = etcd.store().await;
    let odd = |name: String| Key { collection: "odd/%2F".into(), name: name.into() };
    let many = (0..1500).fold(Transaction::default(), |all, n| all.put(odd(format!("/{n}\0é")), "x".into()));
    first.commit(many).await.unwrap();
    put(&first, "kept", "1").await;
    let then = put(&first, "a", "1").await;
    let now = first.commit(writing("b", "2").delete(key("a"))).await.unwrap().revision;

    let later = etcd.store().await;
    assert_eq!(contents(&later.snapshot("odd/%2F")), contents(&first.snapshot("odd/%2F")));
    assert_eq!(later.snapshot("odd/%2F").range("").count(), 1500);
    for _page in 0..2 {
        assert_eq!(contents(&later.read_at("things", then).await.unwrap()), "a=1 kept=1");
    }
    let future = later.read_at("things", now + 1).await.err();
    assert_eq!(future, Some(RevisionError::Future { current: now }.into()));
    etcd.compact(now).await;
    assert_eq!(later.read_at("things", then - 1).await.err(), Some(RevisionError::Expired { oldest: now }.into()));
}

#[tokio::test]
async fn a_later_replica_goes_on_with_a_watch_until_etcd_is_compacted() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let (first, things) = (etcd.store().await, Arc::<str>::from("things"));
    let start = put(&first, "a", "0").await;
    // More revisions than etcd sends in one reply.
    for round in 0..1100 {
        first.commit(writing(&format!("brief{round}"), "x").delete(key(&format!("brief{}", round - 1)))).await.unwrap();
    }
    let middle = put(&first, "a", "1").await;
    put(&first, "a", "2").await;

    let (later, too_late) = (etcd.store().await, etcd.store().await);
    let (loaded_at, end) = (later.last_change(&things), first.revision());
    let history = |store: &Store<Text>, after| {
        let (mut watch, mut all) = (store.watch(&things, after), Vec::new());
        while watch.revision() < store.revision() {
            let describe =
                |it: &Arc<Change<Text>>| format!("{} {} {:?} {:?}", it.revision, it.name, it.previous, it.current);
            all.extend(watch.ready()?.iter().map(describe));
        }
        Ok::<_, RevisionError>(all)
    };
    later.extend_history(&things, middle).await;
    assert_eq!(history(&later, middle), history(&first, middle));
    assert_eq!(later.last_change(&things), loaded_at);
    put(&later, "a", "3").await;
    first.catch_up().await.unwrap();
    later.extend_history(&things, start).await;
    assert_eq!(history(&later, start), history(&first, start));
    assert_eq!(history(&later, start).unwrap().len(), 2202);

    let quiet = Arc::from("quiet");
    later.extend_history(&quiet, start).await;
    assert!(later.watch(&quiet, start).ready().unwrap().is_empty());

    etcd.compact(middle).await;
    too_late.extend_history(&things, start).await;
    assert_eq!(history(&too_late, start), Err(RevisionError::Expired { oldest: end }));
}

#[tokio::test]
async fn replicas_agree_on_a_shared_value() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let options = etcd.options("/coracle");
    let (one, other) = tokio::join!(options.shared_value("keys", "1".into()), options.shared_value("keys", "2".into()));
    let agreed = one.unwrap();
    assert_eq!(agreed, other.unwrap());
    assert_eq!(agreed, options.shared_value("keys", "3".into()).await.unwrap());
    assert!(etcd.store().await.snapshots().1.is_empty());
}

#[tokio::test]
async fn values_expire_together_unless_written_again() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let store = etcd.store().await;
    let expiring =
        |all: Transaction, name, seconds| all.put_expiring(key(name), "x".into(), Duration::from_secs(seconds));
    store.commit(expiring(Transaction::default(), "rewritten", 1)).await.unwrap();
    put(&store, "rewritten", "y").await;
    let all = [("a", 1), ("b", 1), ("lasting", u64::MAX)];
    let all = all.into_iter().fold(Transaction::default(), |all, (name, seconds)| expiring(all, name, seconds));
    let mut watch = store.watch(&"things".into(), store.commit(all).await.unwrap().revision);
    eventually(async || store.get("things", "a").is_none()).await;
    assert_eq!(watch.next().await.unwrap().iter().filter(|change| change.current.is_none()).count(), 2);
    assert_eq!(contents(&store.snapshot("things")), "lasting=x rewritten=y");
}

#[tokio::test]
async fn replicas_compact_etcd_and_their_watches_go_on() {
    let Some(etcd) = Etcd::start(1, &[]).await else { return };
    let mut options = etcd.options("/coracle");
    options.compaction_interval = Duration::from_millis(300);
    let first = etcd.store().await;
    let old = [put(&first, "a", "0").await, put(&first, "a", "1").await];
    put(&first, "a", "2").await;
    let (one, _other) = (open(&options).await, open(&options).await);
    let expired = async |revision| matches!(one.read_at("things", revision).await, Err(ReadError::Revision(_)));
    // Only the last old snapshot is kept, so asking for two in turn always reaches etcd.
    eventually(async || expired(old[0]).await & expired(old[1]).await).await;
    one.catch_up().await.unwrap();
    let mut watch = one.watch(&"things".into(), one.revision());
    let written = put(&first, "a", "3").await;
    assert_eq!(watch.next().await.unwrap()[0].revision, written);
}

#[tokio::test]
async fn size_and_quota_are_clear_errors() {
    let Some(etcd) = Etcd::start(1, &["--quota-backend-bytes=4000000"]).await else { return };
    let store = etcd.store().await;
    let many = (0..5000).fold(Transaction::default(), |all, n| all.put(key(&n.to_string()), "x".into()));
    for large in [writing("a", &"x".repeat(1_600_000)), writing("a", &"x".repeat(3_000_000)), many] {
        let refused = store.commit(large).await;
        assert!(matches!(&refused, Err(CommitError::TooLarge(why)) if why.contains("1.5 MiB")), "{refused:?}");
    }
    let kept = put(&store, "kept", "x").await;
    let mut names = (0..1000).map(|n| n.to_string());
    loop {
        let name = names.next().expect("the quota was never reached");
        match store.commit(writing(&name, &"x".repeat(400_000))).await {
            Ok(_) | Err(CommitError::Unknown(_)) => {}
            Err(CommitError::Full(why)) if why.contains("quota") => {
                break assert!(store.get("things", &name).is_none());
            }
            Err(other) => panic!("{other}"),
        }
    }
    store.catch_up().await.unwrap();
    store.commit(Transaction::default().when(key("kept"), Some(kept)).delete(key("kept"))).await.unwrap();
    assert!(etcd.store().await.get("things", "kept").is_none());
}
