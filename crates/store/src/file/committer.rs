//! Commits batches of transactions, and keeps the cache and the file in step when the disk fails.

use std::{collections::HashMap, sync::Arc, time::Instant};

use super::{disk::Disk, engine::Engine, fault::Fault, reserve::Reserve, usage::Usage, witness::Witness};
use crate::{CommitError, Key, Record, Revision, Transaction, cache::Cache, transaction::Prepared};

const MAX_BATCH: usize = 512;
/// The pages that a batch copies have to fit in the reserve.
const MAX_BATCH_WHEN_FULL: usize = 8;
/// Marking an object as deleted makes it a little larger, and must work on a full disk.
const SLIGHT_GROWTH: usize = 512;
/// Recovering reads the whole file, so an attempt is followed by a rest this many times as long.
const REST: u32 = 4;

type Outcome<T> = Result<Prepared<T>, CommitError>;

pub(super) struct Committer<T> {
    cache: Arc<Cache<T>>,
    disk: Arc<Disk>,
    /// `None` from an error until the file has been opened again.
    engine: Option<Engine>,
    witness: Witness,
    reserve: Reserve,
    usage: Usage,
    /// While set, every transaction is refused.
    failing: Option<Fault>,
    /// While set, the reserve is given up, and only transactions that need no more room are tried.
    full: Option<Fault>,
    /// Transactions whose callers were told that the outcome is unknown. The file will say, once it opens.
    in_doubt: Vec<Prepared<T>>,
    resting_until: Instant,
}

impl<T: Record> Committer<T> {
    /// A disk that cannot be written does not stop this, since the cache can still be read.
    pub(super) fn new(
        cache: Arc<Cache<T>>,
        disk: Arc<Disk>,
        inspected: Engine,
        witness: Witness,
        reserve: Reserve,
        usage: Usage,
    ) -> Self {
        let (engine, failing, full, in_doubt) = Default::default();
        let resting_until = Instant::now();
        let mut this = Self { cache, disk, engine, witness, reserve, usage, failing, full, in_doubt, resting_until };
        match inspected.accept() {
            Ok(engine) => {
                this.engine = Some(engine);
                this.witness.record(this.cache.revision());
            }
            Err(error) => this.fail(error.into()),
        }
        this.take_reserve();
        this
    }

    pub(super) fn fault(&self) -> Option<&Fault> {
        self.failing.as_ref().or(self.full.as_ref())
    }

    pub(super) fn batch_limit(&self) -> usize {
        if self.full.is_some() { MAX_BATCH_WHEN_FULL } else { MAX_BATCH }
    }

    /// Returns an outcome for each transaction. The cache shows those that succeeded.
    pub(super) fn commit(&mut self, transactions: &[Transaction]) -> Vec<Outcome<T>> {
        self.recover();
        let was_full = self.full.is_some();
        let outcomes = self.attempt(transactions);
        if !was_full && self.full.is_some() && self.failing.is_some() && self.engine.is_some() {
            // Nothing was written, and now that the reserve is free the deletes among them can be.
            self.failing = None;
            return transactions.chunks(MAX_BATCH_WHEN_FULL).flat_map(|few| self.attempt(few)).collect();
        }
        outcomes
    }

    fn attempt(&mut self, transactions: &[Transaction]) -> Vec<Outcome<T>> {
        let refuse_all = |fault: &Fault| transactions.iter().map(|_| Err(fault.refusal())).collect();
        if let Some(fault) = &self.failing {
            return refuse_all(fault);
        }
        let (outcomes, newest) = self.prepare(transactions);
        if newest == self.cache.revision() {
            return outcomes;
        }
        if let Err(fault) = self.write(transactions, &outcomes, newest) {
            self.fail(fault.clone());
            match self.reopen(newest) {
                Ok(found) if found == newest => self.failing = None,
                Ok(_) => return refuse_all(&fault),
                Err(_) => {
                    let told = |outcome: &Outcome<T>| if outcome.is_ok() { fault.doubt() } else { fault.refusal() };
                    let errors = outcomes.iter().map(told).map(Err).collect();
                    self.in_doubt = outcomes.into_iter().flatten().collect();
                    return errors;
                }
            }
        }
        self.witness.record(newest);
        self.cache.apply(outcomes.iter().flatten());
        outcomes
    }

    /// Checks each transaction against the cache and the ones before it. Also returns the last revision given out.
    fn prepare(&self, transactions: &[Transaction]) -> (Vec<Outcome<T>>, Revision) {
        let mut revision = self.cache.revision();
        let mut unsynced: HashMap<&Key, Option<Revision>> = HashMap::new();
        let mut outcomes = Vec::with_capacity(transactions.len());
        for transaction in transactions {
            let cached = |key: &Key| self.cache.get(&key.collection, &key.name).map(|record| record.revision());
            let outcome = transaction
                .prepare(revision + 1, |key| unsynced.get(key).copied().unwrap_or_else(|| cached(key)))
                .and_then(|prepared| match &self.full {
                    Some(fault) if self.needs_room(&prepared) => Err(fault.refusal()),
                    _ => Ok(prepared),
                });
            if outcome.is_ok() {
                revision += 1;
                unsynced.extend(transaction.writes.iter().map(|(key, bytes)| (key, bytes.as_ref().map(|_| revision))));
            }
            outcomes.push(outcome);
        }
        (outcomes, revision)
    }

    fn needs_room(&self, prepared: &Prepared<T>) -> bool {
        prepared.records.iter().any(|(key, new)| {
            let old = self.cache.get(&key.collection, &key.name);
            new.as_ref().is_some_and(|new| old.is_none_or(|old| new.size() > old.size() + SLIGHT_GROWTH))
        })
    }

    fn write(&mut self, transactions: &[Transaction], outcomes: &[Outcome<T>], newest: Revision) -> Result<(), Fault> {
        let accepted =
            transactions.iter().zip(outcomes).filter_map(|(one, outcome)| Some((one, outcome.as_ref().ok()?)));
        let writes = accepted.flat_map(|(one, prepared)| one.writes.iter().map(|write| (prepared.revision, write)));
        let engine = self.engine.as_ref().ok_or(redb::Error::DatabaseClosed)?;
        self.usage.add(engine.commit(writes, newest)?);
        Ok(())
    }

    fn fail(&mut self, fault: Fault) {
        self.engine = None;
        if fault.full {
            self.reserve.give_up();
            self.full = Some(fault.clone());
        }
        self.failing = Some(fault);
    }

    /// Returns the file's revision, which is durable: the cache's, or `attempted` if that commit was synced after all.
    fn reopen(&mut self, attempted: Revision) -> Result<Revision, Fault> {
        let started = Instant::now();
        let reopened = (|| {
            self.disk.rewind()?;
            let engine = Engine::inspect(self.disk.clone())?;
            let (found, shown) = (engine.revision()?, self.cache.revision());
            if found != shown && found != attempted {
                return Err(redb::Error::Corrupted(format!("it is at revision {found} instead of {shown}")));
            }
            self.engine = Some(engine.accept()?);
            Ok(found)
        })();
        self.rest(started);
        reopened.map_err(Fault::from).inspect_err(|fault| self.fail(fault.clone()))
    }

    fn rest(&mut self, started: Instant) {
        self.resting_until = self.resting_until.max(Instant::now() + started.elapsed() * REST);
    }

    fn recover(&mut self) {
        if self.fault().is_none() || Instant::now() < self.resting_until {
            return;
        }
        if self.engine.is_none() {
            let attempted = self.in_doubt.last().map_or(self.cache.revision(), |last| last.revision);
            let Ok(found) = self.reopen(attempted) else { return };
            self.witness.record(found);
            self.cache.apply(self.in_doubt.iter().filter(|_| found == attempted));
            self.in_doubt.clear();
        }
        self.failing = None;
        if self.full.is_some() {
            let started = Instant::now();
            self.take_reserve();
            self.rest(started);
        }
    }

    fn take_reserve(&mut self) {
        self.full = self.reserve.take().err().map(Fault::from);
    }

    pub(super) fn has_chores(&self) -> bool {
        self.fault().is_some() || self.usage.is_wasteful(false)
    }

    /// Recovers even if nothing is being written, and gives space back.
    pub(super) fn do_chores(&mut self) {
        self.recover();
        if self.usage.has_settled() {
            self.compact();
        }
    }

    fn compact(&mut self) {
        if let Some(engine) = &mut self.engine
            && self.usage.is_wasteful(self.full.is_some())
        {
            // Even if it fails, so that it does not fail over and over.
            self.usage.compacted();
            if let Err(error) = engine.compact() {
                self.fail(error.into());
            }
        }
    }

    pub(super) fn close(mut self) {
        if self.usage.is_wasteful(false) {
            self.compact();
        }
        if let Some(Err(error)) = self.engine.take().map(Engine::close) {
            self.fail(error.into());
        }
        if let Some(fault) = self.failing {
            tracing::warn!("the store did not close cleanly: {fault}");
            let _ = self.disk.rewind();
        }
    }
}
