//! Concurrent writers, a disk that fails at random, and a power cut at a random moment, over and over on one file.

use std::sync::Arc;

use fastrand::Rng;
use tokio::task::JoinSet;

use super::{Blob, everything, insist, key, new_machine, open};
use crate::{CommitError, Revision, Store, Transaction};

const WRITERS: u8 = 4;
const KEYS_EACH: u8 = 3;

/// What each of a writer's keys holds. One transaction sets them all, so any mixture is a torn one.
type Values = Vec<Option<Vec<u8>>>;

struct Writer {
    id: u8,
    random: Rng,
    /// Its last acknowledged transaction, and the later ones of unknown outcome. A refused one is never possible.
    possible: Vec<(Values, Option<Revision>)>,
}

impl Writer {
    async fn write(&mut self, store: &Store<Blob>) {
        let value = |random: &mut Rng| random.u64(..).to_be_bytes().repeat(random.usize(1..1500));
        let values: Values =
            (0..KEYS_EACH).map(|n| (n == 0 || self.random.bool()).then(|| value(&mut self.random))).collect();
        let transaction = values.iter().enumerate().fold(Transaction::default(), |transaction, (n, value)| {
            let key = key(format!("{}/{n}", self.id));
            match value {
                Some(bytes) => transaction.put(key, bytes.clone().into()),
                None => transaction.delete(key),
            }
        });
        match store.commit(transaction).await {
            Ok(committed) => self.possible = vec![(values, Some(committed.revision))],
            Err(CommitError::Unknown(_)) => self.possible.push((values, None)),
            Err(CommitError::Unavailable(_)) => {}
            Err(other) => panic!("{other}"),
        }
    }

    /// What has been seen once may not be lost afterwards either.
    fn check(&mut self, store: &Store<Blob>) -> Result<(), String> {
        let found: Vec<_> = (0..KEYS_EACH).map(|n| store.get("things", &format!("{}/{n}", self.id))).collect();
        let values: Values = found.iter().map(|blob| blob.as_ref().map(|blob| blob.0.clone())).collect();
        let revision = found[0].as_ref().map(|blob| blob.1);
        let allowed =
            |(possible, at): &(Values, Option<Revision>)| *possible == values && (at.is_none() || *at == revision);
        if !self.possible.iter().any(allowed) || revision > Some(store.revision()) {
            return Err(format!("writer {} lost or tore a write, and is at {revision:?}", self.id));
        }
        self.possible = vec![(values, revision)];
        Ok(())
    }
}

async fn run(seed: u64, cuts: usize, failure_rate: f32, syncs: bool) -> Result<(), String> {
    let mut random = Rng::with_seed(seed);
    let mut machine = new_machine(seed);
    let nothing = || vec![(vec![None; KEYS_EACH.into()], None)];
    let mut writers: Vec<_> =
        (0..WRITERS).map(|id| Writer { id, random: random.fork(), possible: nothing() }).collect();
    let mut agreed = None;
    for cut in 0..cuts {
        let at = |problem: String| format!("seed {seed}, cut {cut}: {problem}");
        // The power may also go while the store opens or closes.
        let mends = failure_rate > 0.0 && random.bool();
        machine.state().power = (!mends).then(|| random.usize(..150));
        machine.state().failure_rate = failure_rate;
        let store = Arc::new(open(&machine, syncs).map_err(|error| at(error.to_string()))?);
        writers.iter_mut().try_for_each(|writer| writer.check(&store)).map_err(at)?;
        if agreed.take().is_some_and(|cache| cache != everything(&store)) {
            return Err(at("the file differs from the cache that had recovered".into()));
        }
        for _ in 0..3 {
            let mut tasks = JoinSet::new();
            for mut writer in writers {
                let store = store.clone();
                tasks.spawn(async move {
                    writer.write(&store).await;
                    writer.write(&store).await;
                    writer
                });
            }
            writers = tasks.join_all().await;
            if mends && store.health().is_err() {
                insist(&store, Transaction::default).await;
            }
        }
        if mends {
            machine.state().failure_rate = 0.0;
            insist(&store, Transaction::default).await;
            writers.iter_mut().try_for_each(|writer| writer.check(&store)).map_err(at)?;
            agreed = Some(everything(&store));
        }
        if random.bool() {
            store.close();
        }
        machine = machine.reboot();
    }
    Ok(())
}

#[tokio::test]
async fn power_cuts_lose_nothing_acknowledged() {
    for seed in 0..4 {
        run(seed, 50, 0.0, true).await.unwrap();
    }
}

#[tokio::test]
async fn failing_writes_resizes_and_syncs_lose_nothing_and_show_nothing_refused() {
    for seed in 0..4 {
        run(seed, 30, 0.03, true).await.unwrap();
    }
}

#[tokio::test]
async fn without_syncs_the_same_test_finds_losses() {
    for seed in 0..4 {
        assert!(run(seed, 50, 0.0, false).await.is_err(), "seed {seed}");
    }
}
