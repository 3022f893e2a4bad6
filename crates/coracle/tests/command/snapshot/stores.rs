//! Restoring into each store.

use std::fs::File;

use super::{Source, assert_alive, contents, finishes, restore};
use crate::{
    deletion::create,
    replicas::lab::Etcd,
    support::{Server, coracle, folder, refusal},
};

/// Version 0.1.0 wrote it, with what [`Source::furnished`] has. Later versions must restore it: never replace it.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.snapshot");

async fn revision(server: &Server) -> u64 {
    server.api("configmaps", "").await.list().await.unwrap().resource_version.parse().unwrap()
}

async fn assert_is_copy(copy: &Server, source: &Source) {
    assert_eq!(contents(copy).await, contents(&source.server).await);
    // The source goes on, and its clients then come to the copy.
    create(&source.server.api("configmaps", "kube-public").await, "later", None).await;
    let last = revision(&source.server).await;
    for resource in ["configmaps", "pods"] {
        let api = copy.api(resource, "").await;
        let version = |object: serde_json::Value| object["metadata"]["resourceVersion"].as_str()?.parse::<u64>().ok();
        assert!(api.list().await.unwrap().into_iter().all(|object| version(object) > Some(last + 1_000_000)));
        let error = match api.watch().after(&last.to_string()).await {
            Ok(mut watch) => watch.next().await.unwrap().unwrap_err(),
            Err(error) => error,
        };
        assert!(error.is_expired(), "{error}");
    }
    assert_alive(copy).await;
}

#[tokio::test]
async fn the_file_store_is_filled_once_and_never_while_it_is_in_use() {
    let (source, target) = (Source::furnished().await, folder());
    let (file, said) = source.saved(&[]);
    assert!(said.contains("from the whole store"), "{said}");
    assert!(finishes(&mut restore(&file, target.path()), 0).starts_with("Restored "));
    let copy = Server::start(target.path(), &[]);
    assert_is_copy(&copy, &source).await;
    assert!(refusal(&mut restore(&file, target.path())).contains("in use"));
    let before = contents(&copy).await;
    drop(copy);
    assert!(refusal(&mut restore(&file, target.path())).contains("holds data"));
    assert!(refusal(&mut crate::support::up(target.path(), &["--snapshot", &file])).contains("holds data"));
    assert_eq!(contents(&Server::start(target.path(), &[])).await, before);
}

#[tokio::test]
async fn memory_starts_from_a_snapshot_and_a_second_restore_starts_above_the_first() {
    let (source, target) = (Source::furnished().await, folder());
    let (file, _) = source.saved(&["--from", "store"]);
    let flags = ["--store", "memory", "--snapshot", &file];
    let copy = Server::start(target.path(), &flags);
    assert_is_copy(&copy, &source).await;
    let reached = revision(&copy).await;
    drop(copy);
    let again = Server::start(target.path(), &flags);
    let owner = again.api("widgets", "default").await.get("owner").await.unwrap();
    assert!(owner["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap() > reached);
}

#[tokio::test]
async fn etcd_is_filled_once_and_saved_again() {
    let Some(etcd) = Etcd::start(&[]).await else { return };
    let (source, target) = (Source::furnished().await, folder());
    let (file, _) = source.saved(&[]);
    let flags = ["--store", "etcd", "--etcd-servers", &etcd.url];
    finishes(coracle(&["snapshot", "restore", &file]).args(flags), 0);
    assert!(refusal(coracle(&["snapshot", "restore", &file]).args(flags)).contains("holds data"));
    let copy = Source { server: Server::start(target.path(), &flags), folder: target };
    let (back, _) = copy.saved(&["--from", "store"]);
    assert!(!String::from_utf8_lossy(&std::fs::read(&back).unwrap()).contains("PRIVATE KEY"));
    let third = Source::start(&["--snapshot", &back]);
    assert_eq!(contents(&third.server).await, contents(&source.server).await);
    assert_is_copy(&copy.server, &source).await;
}

#[tokio::test]
async fn a_snapshot_through_the_api_restores_the_same() {
    let source = Source::furnished().await;
    let (file, said) = source.saved(&["--from", "api", "--include-secrets", "--include-webhooks"]);
    assert_eq!(said.lines().count(), 1, "nothing is left out, and all is from one moment: {said}");
    assert_is_copy(&Source::start(&["--snapshot", &file]).server, &source).await;
}

#[tokio::test]
async fn the_first_format_is_still_restored() {
    let target = folder();
    finishes(restore("-", target.path()).stdin(File::open(FIXTURE).unwrap()), 0);
    let copy = Server::start(target.path(), &[]);
    let all = contents(&copy).await;
    assert_eq!(all["secrets/password"]["data"]["password"], "aHVudGVyMg==");
    assert_eq!(all["widgets/owner"]["metadata"]["uid"], "470fcc87-0fc9-49fa-b97b-57b31827c8ac");
    assert_alive(&copy).await;
    finishes(&mut coracle(&["run", "--snapshot", FIXTURE, "--", "true"]), 0);
}
