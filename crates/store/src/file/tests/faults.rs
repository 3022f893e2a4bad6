//! One fault at a time.

use std::time::Instant;

use super::{Blob, Machine, everything, insist, key, new_machine, open, until};
use crate::{Backend, CommitError, Store, Transaction, file::writer::HUNG_AFTER};

fn writing(name: impl ToString, size: usize) -> Transaction {
    Transaction::default().put(key(name), vec![7; size].into())
}

fn assert_the_file_agrees(store: &Store<Blob>, machine: &Machine) {
    assert!(everything(&open(&machine.reboot(), true).unwrap()) == everything(store));
}

/// Returns how many values fitted.
async fn fill(store: &Store<Blob>) -> usize {
    for n in 0..1000 {
        match store.commit(writing(n, 30_000)).await {
            Ok(_) => {}
            Err(CommitError::Full(cause)) if cause.contains("no storage space") => return n,
            Err(other) => panic!("{other}"),
        }
    }
    panic!("the disk never filled");
}

#[tokio::test]
async fn a_full_disk_refuses_growth_serves_reads_and_recovers_when_given_room() {
    let machine = new_machine(1);
    machine.state().capacity = Some(2 << 20);
    let store = open(&machine, true).unwrap();
    let fitted = fill(&store).await;
    assert!(store.health().unwrap_err().contains("disk is full"));
    assert_eq!(everything(&store).1.len(), fitted);
    assert!(matches!(store.commit(writing("small", 1)).await, Err(CommitError::Full(_))));
    assert!(matches!(store.commit(writing(0, 40_000)).await, Err(CommitError::Full(_))));
    store.commit(writing(0, 30_100)).await.unwrap();

    machine.state().capacity = None;
    until(|| store.health().is_ok()).await;
    store.commit(writing("large", 100_000)).await.unwrap();
    assert_the_file_agrees(&store, &machine);
}

#[tokio::test]
async fn deleting_frees_a_full_disk() {
    let machine = new_machine(2);
    machine.state().capacity = Some(4 << 20);
    let store = open(&machine, true).unwrap();
    for n in 0..fill(&store).await / 2 {
        store.commit(Transaction::default().delete(key(n))).await.unwrap();
    }
    until(|| store.health().is_ok()).await;
    store.commit(writing("large", 100_000)).await.unwrap();
    assert_the_file_agrees(&store, &machine);
}

#[tokio::test]
async fn a_store_opens_on_a_disk_that_is_full_or_cannot_be_written() {
    let machine = new_machine(3);
    open(&machine, true).unwrap().commit(writing("kept", 10)).await.unwrap();
    let spoilers: [fn(&Machine); 2] = [
        |machine| {
            super::Reserve::new(super::Ballast(machine.clone())).give_up();
            machine.state().capacity = Some(0);
        },
        |machine| machine.state().failure_rate = 1.0,
    ];
    for spoil in spoilers {
        let machine = machine.reboot();
        spoil(&machine);
        let store = open(&machine, true).unwrap();
        assert!(store.get("things", "kept").is_some() && store.health().is_err());
        let refused = store.commit(writing("new", 10)).await;
        assert!(matches!(refused, Err(CommitError::Full(_) | CommitError::Unavailable(_))), "{refused:?}");
        machine.state().capacity = None;
        machine.state().failure_rate = 0.0;
        insist(&store, || writing("new", 10)).await;
        assert_eq!(store.health(), Ok(()));
    }
}

#[tokio::test]
async fn a_commit_whose_sync_failed_is_in_doubt_and_then_taken_back() {
    let machine = new_machine(4);
    let store = open(&machine, true).unwrap();
    store.commit(writing("room", 100_000)).await.unwrap();
    let before = store.commit(Transaction::default().delete(key("room"))).await.unwrap().revision;
    machine.state().lying_sync = true;
    let outcome = store.commit(writing("doubtful", 10)).await;
    assert!(matches!(&outcome, Err(CommitError::Unknown(cause)) if cause.contains("injected sync")), "{outcome:?}");
    assert!(matches!(store.commit(writing("refused", 10)).await, Err(CommitError::Unavailable(_))));

    machine.state().failure_rate = 0.0;
    until(|| store.health().is_ok()).await;
    assert_eq!(everything(&store), (before, vec![]));
    assert_the_file_agrees(&store, &machine);
}

#[tokio::test]
async fn a_commit_that_failed_after_its_sync_is_shown_once_the_disk_recovers() {
    let machine = new_machine(5);
    let store = open(&machine, true).unwrap();
    store.commit(writing("room", 500_000)).await.unwrap();
    machine.state().failing_shrink = true;
    let mut acknowledged = store.revision();
    for n in 0..20 {
        match store.commit(writing("count", n).delete(key("room"))).await {
            Ok(committed) => acknowledged = committed.revision,
            Err(CommitError::Unknown(_)) => break,
            Err(other) => panic!("{other}"),
        }
    }
    assert_eq!(store.revision(), acknowledged);
    let mut watch = store.watch(&"things".into(), acknowledged);

    machine.state().failure_rate = 0.0;
    until(|| store.health().is_ok()).await;
    assert_eq!(watch.ready().unwrap()[0].revision, acknowledged + 1);
    assert_the_file_agrees(&store, &machine);
}

#[test]
fn a_disk_that_hangs_is_unhealthy_and_refuses_writes_until_it_answers() {
    let (machine, runtime) =
        (new_machine(6), tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap());
    let store = open(&machine, true).unwrap();
    let Backend::File(writer) = &store.backend else { unreachable!() };
    let (hang, mut waiting) = (machine.state(), Box::pin(store.commit(writing("waiting", 10))));
    runtime.block_on(async {
        tokio::select! {
            outcome = &mut waiting => panic!("{outcome:?}"),
            () = until(|| writer.health.lock().busy_since.is_some()) => assert_eq!(store.health(), Ok(())),
        }
        writer.health.lock().busy_since = Instant::now().checked_sub(HUNG_AFTER);
        assert!(store.health().unwrap_err().contains("has not answered"));
        assert!(matches!(store.commit(writing("refused", 10)).await, Err(CommitError::Unavailable(_))));
    });
    drop(hang);
    runtime.block_on(waiting).unwrap();
    assert_eq!((store.health(), everything(&store).1.len()), (Ok(()), 1));
    runtime.block_on(store.commit(writing("later", 10))).unwrap();
}
