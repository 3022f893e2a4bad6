//! Metrics, under controller-runtime's names so that its dashboards work.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text::encode_registry,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use super::Next;
use crate::{Key, WorkQueue};

type Labels = Vec<(&'static str, String)>;
type MeasuredQueue = (Gauge, WorkQueue<Key>);

#[derive(Clone)]
pub(super) struct Metrics {
    results: Family<Labels, Counter>,
    errors: Family<Labels, Counter>,
    panics: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    active: Family<Labels, Gauge>,
    limit: Family<Labels, Gauge>,
    depth: Family<Labels, Gauge>,
    leading: Family<Labels, Gauge>,
    queues: Arc<Mutex<Vec<MeasuredQueue>>>,
}

pub(super) struct ControllerMetrics {
    /// Success, a requeue after a delay, and an error.
    results: [Counter; 3],
    errors: Counter,
    seconds: Histogram,
    pub(super) panics: Counter,
    pub(super) active: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let (results, errors, panics, active, limit, depth, leading, queues) = Default::default();
        let seconds =
            Family::new_with_constructor((|| Histogram::new(exponential_buckets(0.001, 2.0, 17))) as fn() -> _);
        Self { results, errors, panics, seconds, active, limit, depth, leading, queues }
    }
}

impl Metrics {
    pub(super) fn controller(&self, name: &str, workers: usize, queue: &WorkQueue<Key>) -> ControllerMetrics {
        let labels = vec![label("controller", name)];
        let with = |key, value| [labels.clone(), vec![label(key, value)]].concat();
        self.limit.get_or_create(&labels).set(workers.try_into().unwrap_or(i64::MAX));
        self.queues.lock().push((self.depth.get_or_create_owned(&with("name", name)), queue.clone()));
        ControllerMetrics {
            results: ["success", "requeue_after", "error"]
                .map(|result| self.results.get_or_create_owned(&with("result", result))),
            errors: self.errors.get_or_create_owned(&labels),
            seconds: self.seconds.get_or_create_owned(&labels),
            panics: self.panics.get_or_create_owned(&labels),
            active: self.active.get_or_create_owned(&labels),
        }
    }

    pub(super) fn leading(&self, lease: &str) -> Gauge {
        self.leading.get_or_create_owned(&vec![label("name", lease)])
    }

    pub(super) fn write(&self, text: &mut String) -> std::fmt::Result {
        fn add(registry: &mut Registry, name: &str, help: &str, family: &(impl Metric + Clone)) {
            registry.register(name, help, family.clone());
        }
        for (depth, queue) in self.queues.lock().iter() {
            depth.set(queue.len().try_into().unwrap_or(i64::MAX));
        }
        let all = &mut Registry::default();
        add(all, "controller_runtime_reconcile", "Reconciles, by how they ended", &self.results);
        add(all, "controller_runtime_reconcile_errors", "Reconciles that failed", &self.errors);
        add(all, "controller_runtime_reconcile_panics", "Reconciles that panicked", &self.panics);
        add(all, "controller_runtime_reconcile_time_seconds", "How long reconciles took", &self.seconds);
        add(all, "controller_runtime_active_workers", "Reconciles under way", &self.active);
        add(all, "controller_runtime_max_concurrent_reconciles", "Reconciles that may run at once", &self.limit);
        add(all, "workqueue_depth", "Keys that wait for a worker", &self.depth);
        add(all, "leader_election_master_status", "1 while this process leads", &self.leading);
        encode_registry(text, all)
    }
}

impl ControllerMetrics {
    pub(super) fn record(&self, success: Option<&Next>, took: Duration) {
        let [done, delayed, failed] = &self.results;
        self.seconds.observe(took.as_secs_f64());
        match success {
            Some(Next::Done) => done.inc(),
            Some(Next::After(_)) => delayed.inc(),
            None => {
                self.errors.inc();
                failed.inc()
            }
        };
    }
}

/// The encoder writes a value as it is given.
fn label(key: &'static str, value: &str) -> (&'static str, String) {
    (key, value.replace(['"', '\\', '\n'], "_"))
}
