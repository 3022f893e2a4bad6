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

#[tokio::test]
async fn a_damaged_file_is_refused_and_untouched_or_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.redb");
    let store = open(folder.path()).unwrap();
    for n in 0..20 {
        put(&store, &n.to_string(), &format!("value {n} ").repeat(100)).await;
    }
    let whole = contents(&store.snapshot("things"));
    drop(store);
    let intact = fs::read(&path).unwrap();

    let flipped = |at: usize| intact.iter().enumerate().map(|(i, byte)| if i == at { !byte } else { *byte }).collect();
    let mut random = fastrand::Rng::with_seed(7);
    let used: Vec<_> = (0..intact.len()).filter(|at| intact[*at] != 0).collect();
    let mut variants: Vec<Vec<u8>> = [0, 100, 4096, intact.len() / 2].map(|length| intact[..length].into()).into();
    variants.push(b"not a database".repeat(1000));
    variants.extend((0..320).step_by(9).map(flipped));
    variants.extend((0..30).map(|_| flipped(used[random.usize(..used.len())])));
    let mut refused = 0;
    for (index, variant) in variants.iter().enumerate() {
        fs::write(&path, variant).unwrap();
        match open(folder.path()) {
            Ok(store) => assert!(contents(&store.snapshot("things")) == whole, "variant {index} lost data"),
            Err(error) => {
                assert!(matches!(error, OpenError::Damaged { .. }), "{error}");
                assert!(fs::read(&path).unwrap() == *variant, "variant {index} was changed");
                refused += 1;
            }
        }
    }
    assert!(refused > 20);
}
