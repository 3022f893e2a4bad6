//! The garbage collector. `machine` decides, and `driver` carries its effects out.
//!
//! Deleting needs proof. An item is deleted only once the server has said of each owner that it is gone or waits in
//! the foreground, and only if the item is still the version that the decision was made on. An owner that is missing
//! from a cache proves nothing. Letting an owner go needs proof too, which `census` gets.

mod census;
pub(crate) mod decision;
mod driver;
mod freshness;
pub(crate) mod graph;
pub(crate) mod item;
pub(crate) mod machine;
mod metrics;
mod requests;
#[cfg(test)]
mod simulation;
mod watches;

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use coracle_client::Client;
use coracle_runtime::Manager;
use metrics::Metrics;

type Report = Box<dyn Fn(&str) + Send + Sync>;

/// The garbage collector alone, with its settings. [`register`](crate::register) adds it with the defaults.
#[must_use]
pub struct Collector {
    client: Option<Client>,
    dry_run: Option<Report>,
    patience: Duration,
}

impl Default for Collector {
    fn default() -> Self {
        Self { client: None, dry_run: None, patience: Duration::from_secs(60) }
    }
}

impl Collector {
    /// Writes, and looks up single owners, through this client. Its rate limit then delays no list and no Lease.
    pub fn acting_through(self, client: Client) -> Self {
        Self { client: Some(client), ..self }
    }

    /// Writes nothing, not even an Event, and gives `report` a line for each change that it would make.
    pub fn dry_run(self, report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { dry_run: Some(Box::new(report)), ..self }
    }

    /// How long an orphaning or foreground owner waits for a kind that cannot be listed. The default is a minute.
    pub fn unlisted_kind_wait(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Adds it to `manager`, with its metrics. A leader is ready once it has had the first lists.
    pub fn register(self, manager: &mut Manager) {
        let name = crate::Controller::GarbageCollector.name();
        let (informers, metrics) = (manager.informers().clone(), Metrics::default());
        let (shown, is_starting) = (metrics.clone(), Arc::new(AtomicBool::new(false)));
        let starting = is_starting.clone();
        manager.extra_metrics(move |text| shown.write(text));
        manager.ready_when(name, move || !is_starting.load(Ordering::Relaxed));
        manager.spawn(name, async move {
            starting.store(true, Ordering::Relaxed);
            driver::run(self, informers, metrics, move || starting.store(false, Ordering::Relaxed)).await
        });
    }
}

impl fmt::Debug for Collector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Collector");
        shown.field("dry_run", &self.dry_run.is_some()).field("patience", &self.patience).finish_non_exhaustive()
    }
}
