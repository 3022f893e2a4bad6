//! The garbage collector. `machine` decides, and this file carries its effects out.
//!
//! Deleting needs proof. An item is deleted only once the server has said of each owner that it is gone or waits in
//! the foreground, and only if the item is still the version that the decision was made on. An owner that is missing
//! from a cache proves nothing.

mod decision;
mod graph;
mod item;
mod machine;
mod requests;
#[cfg(test)]
mod simulation;
mod watches;

use std::{sync::Arc, time::Duration};

use coracle_client::{Client, Error};
use coracle_runtime::{BoxError, Informers, Key, Recorder};
use graph::Finding;
use item::Address;
use machine::{Effect, Input, Machine};
use tokio::{sync::mpsc, task::JoinSet, time::sleep};
use watches::Watches;

/// Enough for many deletions to share one sync of the store.
const MAX_REQUESTS: usize = 64;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(crate) async fn run(informers: Informers) -> Result<(), BoxError> {
    let (inputs, received) = mpsc::unbounded_channel();
    let client = informers.client().clone();
    let recorder = Recorder::new(&client, crate::Controller::GarbageCollector.name());
    let driver = Arc::new(Driver { watches: Watches::new(informers, inputs.clone()), client, recorder, inputs });
    // Until the first lists are in, every owner would seem to be missing and be asked about.
    driver.watches.settle().await;
    tokio::select! {
        outcome = driver.drive(received) => outcome,
        () = driver.watches.follow_discovery() => Ok(()),
    }
}

struct Driver {
    client: Client,
    recorder: Recorder,
    watches: Watches,
    /// Outcomes share the watches' channel, so that `Settled` comes after everything that it vouches for.
    inputs: mpsc::UnboundedSender<Input>,
}

impl Driver {
    async fn drive(self: &Arc<Self>, mut received: mpsc::UnboundedReceiver<Input>) -> Result<(), BoxError> {
        let (mut machine, mut requests, mut pauses) = (Machine::default(), JoinSet::new(), JoinSet::new());
        let mut batch = Vec::new();
        loop {
            tokio::select! {
                biased;
                _ = received.recv_many(&mut batch, usize::MAX) => std::mem::take(&mut batch).into_iter().for_each(|input| machine.take(input)),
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
        }
    }

    async fn perform(self: Arc<Self>, effect: Effect) {
        let outcome = match effect {
            Effect::Write(item, write) => match requests::write(&self.client, &item, &write).await {
                Ok(()) => Input::Wrote(item),
                Err(error) => {
                    self.complain("change", &item.address, &error);
                    Input::WriteFailed(item.uid().clone())
                }
            },
            Effect::LookUp(address) => {
                let found = requests::look_up(&self.client, &address).await;
                let finding = found.inspect_err(|error| self.complain("read", &address, error));
                Input::LookedUp(address, finding.unwrap_or(Finding::Unknown))
            }
            Effect::Settle => {
                self.watches.settle().await;
                Input::Settled
            }
            Effect::Pause(paused, earlier) => {
                sleep((FIRST_PAUSE * (1 << earlier.min(16))).min(LONGEST_PAUSE)).await;
                Input::Resume(paused)
            }
            Effect::ReportMisplaced(item, owner) => {
                return requests::report_misplaced(&self.recorder, &item, &owner).await;
            }
        };
        let _ = self.inputs.send(outcome);
    }

    fn complain(&self, verb: &str, Address { resource, namespace, name, .. }: &Address, error: &Error) {
        if error.is_not_found() {
            return self.watches.suspect_discovery();
        }
        tracing::warn!("the garbage collector cannot {verb} {resource} {}: {error}", Key::new(namespace, name));
    }
}
