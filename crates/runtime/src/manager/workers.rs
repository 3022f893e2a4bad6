//! Running a controller: from its queue to its reconcile function, and back.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{BoxStream, select_all},
};
use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Next, controller::Input, metrics::ControllerMetrics};
use crate::{BoxError, Key, Ticket, WorkQueue, panics};

/// After this long, a cache that lags behind the controller's own writes counts as the key's error.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(30);

type Outcome = Result<Next, BoxError>;

pub(super) struct Workers {
    pub(super) name: String,
    pub(super) inputs: Vec<Box<dyn Input>>,
    pub(super) queue: WorkQueue<Key>,
    pub(super) limit: usize,
    pub(super) metrics: ControllerMetrics,
    pub(super) reconcile: Box<dyn Fn(Key) -> BoxFuture<'static, Outcome> + Send + Sync>,
}

impl Workers {
    pub(super) async fn run(self: Arc<Self>, triggers: Vec<BoxStream<'static, Key>>, stop: CancellationToken) {
        let _handlers: Vec<_> = self.inputs.iter().map(|input| input.connect(self.queue.clone())).collect();
        let (mut triggers, mut running) = (select_all(triggers), JoinSet::new());
        let dispatch = async {
            for input in &self.inputs {
                input.listed().await;
            }
            loop {
                tokio::select! {
                    Some(_) = running.join_next() => {}
                    Some(key) = triggers.next() => self.queue.add(key),
                    Some(ticket) = self.queue.next(), if running.len() < self.limit => {
                        let span = tracing::info_span!("reconcile", controller = %self.name, key = %ticket.key());
                        running.spawn(self.clone().work_on(ticket).instrument(span));
                    }
                    else => return,
                }
            }
        };
        stop.run_until_cancelled(dispatch).await;
        running.join_all().await;
    }

    async fn work_on(self: Arc<Self>, ticket: Ticket<Key>) {
        let started = Instant::now();
        self.metrics.active.inc();
        let outcome = AssertUnwindSafe(self.attempt(ticket.key())).catch_unwind().await.unwrap_or_else(|panic| {
            self.metrics.panics.inc();
            Err(panics::describe(&*panic).into())
        });
        self.metrics.active.dec();
        self.metrics.record(outcome.as_ref().ok(), started.elapsed());
        match outcome {
            Ok(Next::Done) => {}
            Ok(Next::After(delay)) => self.queue.add_after(ticket.key().clone(), delay),
            Err(error) => {
                // Losing a race is routine, and the next attempt starts from the winner's version.
                if error.downcast_ref().is_some_and(coracle_client::Error::is_conflict) {
                    tracing::debug!("{error}");
                } else {
                    tracing::warn!("{} could not reconcile {}: {error}", self.name, ticket.key());
                }
                ticket.fail();
            }
        }
    }

    async fn attempt(&self, key: &Key) -> Outcome {
        for input in &self.inputs {
            let waited = timeout(CATCH_UP_LIMIT, input.caught_up()).await;
            waited.map_err(|_| "a cache does not show the controller's own writes yet")??;
        }
        (self.reconcile)(key.clone()).await
    }
}
