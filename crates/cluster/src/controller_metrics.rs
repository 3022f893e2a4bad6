//! The controllers' metrics, on the API's `/metrics` for as long as they run in this process.

use std::sync::{Arc, Weak};

use coracle_apiserver::ApiServer;
use coracle_runtime::Manager;
use parking_lot::Mutex;

const LEADER: &str = "leader_election_master_status";

type Writer = dyn Fn(&mut String) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct ControllerMetrics(Arc<Mutex<Option<Weak<Writer>>>>);

impl ControllerMetrics {
    pub(crate) fn of(server: &ApiServer, lease: &'static str) -> Self {
        let (metrics, is_elected) = (Self::default(), server.is_replica());
        let shown = metrics.clone();
        server.extra_metrics("controllers", move |page| {
            let (running, mut own) = (shown.0.lock().as_ref().and_then(Weak::upgrade), String::new());
            running.iter().for_each(|write| write(&mut own));
            *page += &as_prometheus_text(&own);
            if is_elected {
                *page += &format!("# HELP {LEADER} 1 while this replica runs the controllers\n# TYPE {LEADER} gauge\n");
                *page += &format!("{LEADER}{{name=\"{lease}\"}} {}\n", u8::from(running.is_some()));
            }
        });
        metrics
    }

    /// Until what it returns is dropped.
    pub(crate) fn show(&self, manager: &Manager) -> Arc<Writer> {
        let writer: Arc<Writer> = Arc::new(manager.metrics_writer());
        *self.0.lock() = Some(Arc::downgrade(&writer));
        writer
    }
}

/// OpenMetrics describes a counter without its `_total`. The manager holds no election here, so it knows no leader.
fn as_prometheus_text(open_metrics: &str) -> String {
    let lines = || open_metrics.lines().filter(|line| !line.contains(LEADER));
    let counters = lines().filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"));
    let text = lines().flat_map(|line| [line, "\n"]).collect();
    counters.fold(text, |text: String, name| text.replace(&format!(" {name} "), &format!(" {name}_total ")))
}
