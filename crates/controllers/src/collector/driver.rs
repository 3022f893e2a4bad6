//! Carries out the machine's effects.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use coracle_client::{Client, Error};
use coracle_runtime::{BoxError, Informers, Recorder};
use tokio::{sync::mpsc, task::JoinSet, time::sleep};

use super::{
    Collector, Report,
    census::Census,
    decision::Write,
    freshness::Freshness,
    graph::Finding,
    item::{Address, Item},
    machine::{Effect, Input, Machine},
    metrics::{Metrics, set},
    requests,
    watches::Watches,
};
use crate::inspect::safe;

/// Enough for many deletions to share one sync of the store.
const MAX_REQUESTS: usize = 64;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) async fn run(
    settings: Collector,
    informers: Informers,
    metrics: Metrics,
    on_ready: impl FnOnce(),
) -> Result<(), BoxError> {
    let Collector { client, dry_run, patience } = settings;
    let ((inputs, received), (to_count, counting)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let reader = informers.client().clone();
    let client = client.unwrap_or_else(|| reader.clone());
    let recorder = dry_run.is_none().then(|| Recorder::new(&client, crate::Controller::GarbageCollector.name()));
    let (watches, freshness) =
        (Arc::new(Watches::new(informers, inputs.clone(), metrics.clone())), Arc::<Freshness>::default());
    let census = Census {
        client: reader,
        recorder: recorder.clone(),
        patience,
        watches: watches.clone(),
        freshness: freshness.clone(),
        inputs: inputs.clone(),
        metrics: metrics.clone(),
    };
    let driver = Arc::new(Driver { client, recorder, dry_run, watches, freshness, inputs, to_count, metrics });
    // Until the first lists are in, every owner would seem to be missing and be asked about.
    driver.watches.settle().await;
    on_ready();
    tokio::select! {
        outcome = driver.drive(received) => outcome,
        () = driver.watches.follow_discovery() => Ok(()),
        () = Arc::new(census).serve(counting) => Ok(()),
    }
}

struct Driver {
    client: Client,
    recorder: Option<Recorder>,
    dry_run: Option<Report>,
    watches: Arc<Watches>,
    freshness: Arc<Freshness>,
    /// Outcomes share the watches' channel, so that `Settled` comes after everything that it vouches for.
    inputs: mpsc::UnboundedSender<Input>,
    to_count: mpsc::UnboundedSender<Arc<Item>>,
    metrics: Metrics,
}

impl Driver {
    async fn drive(self: &Arc<Self>, mut received: mpsc::UnboundedReceiver<Input>) -> Result<(), BoxError> {
        let (mut machine, mut requests, mut pauses) = (Machine::default(), JoinSet::new(), JoinSet::new());
        let mut batch = Vec::new();
        loop {
            tokio::select! {
                biased;
                _ = received.recv_many(&mut batch, usize::MAX) => for input in std::mem::take(&mut batch) {
                    self.freshness.observe(&input);
                    machine.take(input);
                },
                Some(ended) = requests.join_next() => ended?,
                Some(ended) = pauses.join_next() => ended?,
            }
            while let Some(ended) = requests.try_join_next() {
                ended?;
            }
            while requests.len() < MAX_REQUESTS
                && let Some(effect) = machine.next_effect()
            {
                let tasks = if matches!(effect, Effect::Pause(..)) { &mut pauses } else { &mut requests };
                tasks.spawn(self.clone().perform(effect));
            }
            set(&self.metrics.objects, machine.objects());
            set(&self.metrics.backlog, machine.backlog());
        }
    }

    async fn perform(self: Arc<Self>, effect: Effect) {
        let outcome = match effect {
            Effect::Write(item, write) => self.write(item, &write).await,
            Effect::LookUp(address) => {
                let found = requests::look_up(&self.client, &address).await;
                let finding = found.inspect_err(|error| self.complain("read", &address, error));
                Input::LookedUp(address, finding.unwrap_or(Finding::Unknown))
            }
            Effect::Settle => {
                self.watches.settle().await;
                Input::Settled
            }
            Effect::Count(owner) => return self.to_count.send(owner).unwrap_or_default(),
            Effect::Pause(paused, earlier) => {
                sleep((FIRST_PAUSE * (1 << earlier.min(16))).min(LONGEST_PAUSE)).await;
                Input::Resume(paused)
            }
            Effect::ReportMisplaced(item, owner) => {
                let Some(recorder) = &self.recorder else { return };
                return requests::report_misplaced(recorder, &item, &owner).await;
            }
        };
        let _ = self.inputs.send(outcome);
    }

    async fn write(&self, item: Arc<Item>, write: &Write) -> Input {
        if let Some(report) = &self.dry_run {
            report(&describe(&item, write));
            self.metrics.count(write, "dry_run");
            return Input::Wrote(item);
        }
        let began = Instant::now();
        match requests::write(&self.client, &item, write).await {
            Ok(true) => self.freshness.wrote(&item, began),
            Ok(false) => {}
            Err(error) => {
                self.complain("change", &item.address, &error);
                self.metrics.count(write, "error");
                return Input::WriteFailed(item.uid().clone());
            }
        }
        tracing::info!("garbage collector: {}", describe(&item, write));
        self.metrics.count(write, "success");
        Input::Wrote(item)
    }

    fn complain(&self, verb: &str, address: &Address, error: &Error) {
        if error.is_not_found() {
            return self.watches.suspect_discovery();
        }
        tracing::warn!("the garbage collector cannot {verb} {}", safe(&format!("{address}: {error}")));
    }
}

fn describe(item: &Item, write: &Write) -> String {
    let address = &item.address;
    let change = match write {
        Write::Delete(propagation) => format!("delete {address} ({propagation:?}), which has no living owner"),
        Write::RemoveFinalizer(finalizer) => format!("remove the finalizer {finalizer} from {address}"),
        Write::SetOwners(kept) => {
            let dropped = item.owners.iter().filter(|owner| kept.iter().all(|kept| kept.uid != owner.uid));
            match Vec::from_iter(dropped.map(|owner| format!("{} {}", owner.kind, owner.name))).join(", ") {
                none if none.is_empty() => format!("stop {address} from blocking its owners, which may be a cycle"),
                dropped => format!("remove the reference to {dropped} from {address}"),
            }
        }
    };
    safe(&change).into()
}
