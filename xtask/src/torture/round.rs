//! One round: clients work on fresh keys while faults come and go, and then everything settles.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use fastrand::Rng;
use futures_util::future::try_join_all;
use http::Method;
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    client::RETRY_PAUSE,
    cluster::Cluster,
    faults::{self, Deck},
    history::{Disturbance, History, List, Revision, Time, WriteId},
    tally::Tally,
    workload::{self, ACKNOWLEDGED_WRITE, Families, Keys, Services, Survivors, UNKNOWN_WRITE},
};
use crate::wait::PATIENCE;

const STEPS: usize = 5;
/// After each fault, so that the next one finds something to lose.
const WRITES_BETWEEN_FAULTS: u64 = 8;
const KEY_CLIENTS: usize = 5;
const WATCHERS: usize = 3;
const SERVICE_CLIENTS: usize = 2;

pub struct Round<'a> {
    pub cluster: &'a Cluster,
    pub namespace: String,
    pub history: RefCell<History>,
    pub tally: Tally,
    /// Rings as each write to a key is sent, so that a fault can strike while one is under way.
    pub writing: Notify,
    began: Instant,
    last_write: Cell<WriteId>,
    is_over: Cell<bool>,
}

impl<'a> Round<'a> {
    pub fn new(number: u64, cluster: &'a Cluster, floor: Revision) -> Self {
        Self {
            cluster,
            namespace: format!("round-{number}"),
            history: History { began: jiff::Timestamp::now().to_string(), floor, ..History::default() }.into(),
            tally: Tally::default(),
            writing: Notify::new(),
            began: Instant::now(),
            last_write: 0.into(),
            is_over: false.into(),
        }
    }

    pub fn now(&self) -> Time {
        self.began.elapsed().as_micros() as Time
    }

    pub fn new_write(&self) -> WriteId {
        self.last_write.update(|last| last + 1);
        self.last_write.get()
    }

    /// Waits for the next multiple of `period`, so that even a few slow clients collide. False once the round is over.
    pub async fn tick(&self, period: Duration) -> bool {
        let period = period.as_micros() as Time;
        sleep(Duration::from_micros(period - self.now() % period)).await;
        !self.is_over.get()
    }

    /// Returns the last list of the keys, and the owners and dependents that must live on.
    pub async fn play(
        &self,
        deck: &mut Deck,
        run_began: Instant,
        services: &Services,
        rng: &mut Rng,
    ) -> Result<(List, Survivors)> {
        let client = self.cluster.client()?;
        let namespace = json!({"metadata": {"name": self.namespace}});
        client.insist(0, Method::POST, "/api/v1/namespaces", &namespace).await?.expect(&[201, 409])?;

        let (keys, families) = (Keys::new(self), Families::new(self));
        let on_keys = try_join_all((0..KEY_CLIENTS).map(|id| keys.work(id, rng.fork())));
        let on_services = try_join_all((0..SERVICE_CLIENTS).map(|_| services.work(self, rng.fork())));
        let on_families = families.work(rng.fork());
        let watchers = try_join_all((0..WATCHERS).map(|id| workload::watch(self, KEY_CLIENTS + id, rng.fork())));
        let writers = async {
            tokio::try_join!(self.disturb(deck, run_began), on_keys, on_services, on_families)?;
            keys.close().await
        };
        tokio::pin!(watchers, writers);
        let last = tokio::select! {
            last = &mut writers => {
                let last = last?;
                timeout(PATIENCE, watchers).await.context("a watch never showed the last write")??;
                last
            }
            watched = &mut watchers => {
                watched?;
                writers.await?
            }
        };
        services.settle(&client).await?;
        Ok((last, families.settle(&client).await?))
    }

    async fn disturb(&self, deck: &mut Deck, run_began: Instant) -> Result<()> {
        for _ in 0..STEPS {
            self.more_writes().await?;
            if deck.is_finished(run_began.elapsed()) {
                break;
            }
            let (step, start) = (deck.deal(), self.now());
            let what = step.to_string();
            self.history.borrow_mut().faults.push(Disturbance { what: what.clone(), start, end: Time::MAX });
            faults::inflict(step, self).await.with_context(|| what.clone())?;
            self.cluster.recovered().await.with_context(|| format!("no recovery from {what}"))?;
            self.history.borrow_mut().faults.last_mut().expect("it was added above").end = self.now();
        }
        self.more_writes().await?;
        let lacking = || self.tally.lacking(workload::IN_EVERY_ROUND);
        let seen_all = self.progress(|| lacking().is_empty()).await;
        seen_all.with_context(|| format!("too little progress, with none of: {}", lacking().join("; ")))?;
        self.is_over.set(true);
        Ok(())
    }

    async fn more_writes(&self) -> Result<()> {
        let goal = self.tally.of(ACKNOWLEDGED_WRITE) + WRITES_BETWEEN_FAULTS;
        let reached = self.progress(|| self.tally.of(ACKNOWLEDGED_WRITE) >= goal).await;
        reached.context("too few writes succeed, though nothing is broken")
    }

    async fn progress(&self, is_enough: impl Fn() -> bool) -> Result<()> {
        let waiting = async {
            while !is_enough() {
                sleep(RETRY_PAUSE).await;
            }
        };
        Ok(timeout(PATIENCE, waiting).await?)
    }

    pub fn summary(&self) -> String {
        let history = self.history.borrow();
        let seconds = |fault: &Disturbance| (fault.end - fault.start) as f64 / 1e6;
        let faults: Vec<_> =
            history.faults.iter().map(|fault| format!("{} {:.1} s", fault.what, seconds(fault))).collect();
        let [acknowledged, unknown] = [ACKNOWLEDGED_WRITE, UNKNOWN_WRITE].map(|what| self.tally.of(what));
        format!("{acknowledged} writes acknowledged, {unknown} unknown; {}", faults.join(", "))
    }
}
