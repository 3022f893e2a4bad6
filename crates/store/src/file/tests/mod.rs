//! The file backend on a simulated machine, which the public interface has no way to supply.

mod faults;
mod machine;
mod power_cuts;

use std::{sync::Arc, time::Duration};

use machine::{Ballast, Machine};

use super::{Disk, Engine, Reserve};
use crate::{Backend, Folder, HistoryLimits, Key, OpenError, Record, Revision, Store};

#[derive(Clone, Debug, PartialEq)]
struct Blob(Vec<u8>, Revision);

impl Record for Blob {
    fn decode(bytes: &[u8], revision: Revision) -> Result<Self, String> {
        Ok(Self(bytes.into(), revision))
    }

    fn revision(&self) -> Revision {
        self.1
    }

    fn at_revision(&self, revision: Revision) -> Self {
        Self(self.0.clone(), revision)
    }

    fn size(&self) -> usize {
        self.0.len()
    }
}

fn key(name: impl ToString) -> Key {
    Key { collection: "things".into(), name: name.to_string().into() }
}

fn new_machine(seed: u64) -> Machine {
    let machine = Machine::new(seed);
    Engine::create(Arc::new(Disk::new(machine.clone(), true))).unwrap().close().unwrap();
    machine
}

/// No witness is consulted, so a lost write shows as one.
fn open(machine: &Machine, syncs: bool) -> Result<Store<Blob>, OpenError> {
    let directory = tempfile::tempdir().unwrap();
    let folder = Folder::lock(directory.path())?.without_syncs();
    let (disk, reserve) = (Disk::new(machine.clone(), syncs), || Ok(Reserve::new(Ballast(machine.clone()))));
    let (cache, writer) = super::start(&folder, disk.into(), reserve, 0, HistoryLimits::default())?;
    Ok(Store { cache, backend: Backend::File(writer) })
}

type Entry = (Arc<str>, Arc<Blob>);

fn everything(store: &Store<Blob>) -> (Revision, Vec<Entry>) {
    let snapshot = store.snapshot("things");
    (snapshot.revision(), snapshot.range("").map(|(name, blob)| (name.clone(), blob.clone())).collect())
}

/// Health has nothing to wait on, so it is polled.
async fn until(condition: impl Fn() -> bool) {
    let polling = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), polling).await.expect("it never happened");
}

/// Commits something once the store takes it, which is sooner than it would recover if left alone.
async fn insist(store: &Store<Blob>, transaction: impl Fn() -> crate::Transaction) {
    let trying = async { while store.commit(transaction()).await.is_err() {} };
    tokio::time::timeout(Duration::from_secs(60), trying).await.expect("the store never recovered");
}
