mod damage;
mod restore;
mod size;

use std::{fs, path::Path};

use coracle_store::{Folder, HistoryLimits, OpenError, RevisionError, Store, Transaction};

use crate::{Text, contents, key, put};

fn open(path: &Path) -> Result<Store<Text>, OpenError> {
    Store::file(&Folder::lock(path)?, HistoryLimits::default())
}

#[tokio::test]
async fn acknowledged_writes_are_in_the_file_without_a_close() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = open(folder.path()).unwrap();
    let written = put(&store, "a", "1").await;
    put(&store, "b", "2").await;
    store.commit(Transaction::default().delete(key("b"))).await.unwrap();
    fs::copy(folder.path().join("data.redb"), copy.path().join("data.redb")).unwrap();

    let recovered = open(copy.path()).unwrap();
    assert_eq!(recovered.get("things", "a").as_deref(), Some(&Text("1".into(), written)));
    assert_eq!(contents(&recovered.snapshot("things")), "a=1");
    let oldest = store.revision();
    assert_eq!(recovered.watch(&"things".into(), written).ready().err(), Some(RevisionError::Expired { oldest }));
    assert_eq!(put(&recovered, "c", "3").await, oldest + 1);
    drop(recovered);
    assert_eq!(contents(&open(copy.path()).unwrap().snapshot("things")), "a=1 c=3");
}

#[test]
fn a_folder_serves_one_store_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let first = open(folder.path()).unwrap();
    assert!(matches!(open(folder.path()), Err(OpenError::Locked(_))));
    drop(first);
    open(folder.path()).unwrap();
}

#[test]
fn a_newer_file_is_refused_and_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.redb");
    let database = redb::Database::create(&path).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction.open_table(redb::TableDefinition::<&str, u64>::new("header")).unwrap().insert("format", 2).unwrap();
    transaction.commit().unwrap();
    drop(database);
    let before = fs::read(&path).unwrap();
    assert!(matches!(open(folder.path()), Err(OpenError::Newer { found: 2, .. })));
    assert!(fs::read(&path).unwrap() == before);
}
