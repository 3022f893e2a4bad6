use std::{fs, path::Path, time::Duration};

use coracle_store::{Folder, HistoryLimits, Store, Transaction};

use crate::{Text, key};

const VALUE_BYTES: usize = 7000;

fn open(path: &Path) -> Store<Text> {
    Store::file(&Folder::lock(path).unwrap().without_syncs(), HistoryLimits::default()).unwrap()
}

fn length(path: &Path) -> usize {
    fs::metadata(path.join("data.redb")).unwrap().len() as usize
}

#[tokio::test]
async fn churn_does_not_grow_the_file() {
    const LIVE: usize = 100;
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let store = open(folder.path());
    for round in 0..400_usize {
        let mut transaction = Transaction::default();
        for n in round * 10..(round + 1) * 10 {
            let value = vec![b'x'; random.usize(..2 * VALUE_BYTES)];
            transaction =
                transaction.put(key(&n.to_string()), value.into()).delete(key(&n.wrapping_sub(LIVE).to_string()));
        }
        store.commit(transaction).await.unwrap();
        assert!(length(folder.path()) < 4 * LIVE * VALUE_BYTES, "{} in round {round}", length(folder.path()));
    }
}

#[tokio::test]
async fn the_file_shrinks_after_a_mass_delete() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let (mut filling, mut emptying) = (Transaction::default(), Transaction::default());
    for n in 0..1000 {
        filling = filling.put(key(&n.to_string()), vec![b'x'; VALUE_BYTES].into());
        // The survivors are spread through the file, so that cutting off its end is not enough.
        emptying = if n % 20 == 19 { emptying } else { emptying.delete(key(&n.to_string())) };
    }
    store.commit(filling).await.unwrap();
    let full = length(folder.path());
    store.commit(emptying).await.unwrap();
    let shrinking = async {
        while length(folder.path()) > full / 8 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), shrinking).await.expect("the file kept its size");
    drop(store);
    assert_eq!(open(folder.path()).snapshot("things").range("").count(), 50);
}
