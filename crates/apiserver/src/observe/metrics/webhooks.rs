//! Calls to admission webhooks. A webhook's series last while some configuration names it.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use parking_lot::Mutex;

use super::text::{Histogram, Label, Page};
use crate::{Server, object::Json};

const CONFIGURATIONS: [&str; 2] = [
    "mutatingwebhookconfigurations.admissionregistration.k8s.io",
    "validatingwebhookconfigurations.admissionregistration.k8s.io",
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WebhookCall {
    pub(crate) name: String,
    pub(crate) is_mutating: bool,
    pub(crate) operation: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum WebhookOutcome {
    Allowed,
    /// With this status code.
    Denied(u16),
    Failed,
    /// It failed, and its policy lets the write go on.
    Skipped,
}

#[derive(Clone, Default)]
struct Counts {
    /// Of the calls that let the write through, and of those that did not.
    durations: [Histogram; 2],
    /// By the type of error and the code.
    rejections: BTreeMap<(&'static str, u16), u64>,
    skipped: u64,
}

#[derive(Default)]
pub(super) struct Webhooks(Mutex<BTreeMap<WebhookCall, Counts>>);

impl WebhookCall {
    pub(crate) fn record(self, server: &Server, outcome: WebhookOutcome, took: Duration) {
        let webhooks = &server.metrics.webhooks;
        if !webhooks.0.lock().contains_key(&self) {
            webhooks.forget_unconfigured(server);
        }
        let rejection = match outcome {
            WebhookOutcome::Allowed | WebhookOutcome::Skipped => None,
            WebhookOutcome::Denied(code) => Some(("no_error", code)),
            WebhookOutcome::Failed => Some(("calling_webhook_error", 500)),
        };
        let mut all = webhooks.0.lock();
        let counts = all.entry(self).or_default();
        counts.durations[usize::from(rejection.is_some())].add(took);
        counts.skipped += u64::from(matches!(outcome, WebhookOutcome::Skipped));
        if let Some(rejection) = rejection {
            *counts.rejections.entry(rejection).or_default() += 1;
        }
    }

    fn labels<'a>(&'a self, more: &[Label<'a>]) -> Vec<Label<'a>> {
        [&[("name", &*self.name), ("type", if self.is_mutating { "admit" } else { "validating" })], more].concat()
    }
}

impl Webhooks {
    fn forget_unconfigured(&self, server: &Server) {
        let mut names = HashSet::new();
        for collection in CONFIGURATIONS {
            for (_, stored) in server.store.snapshot(collection).range("") {
                names
                    .extend(stored.value()["webhooks"].items().iter().map(|webhook| webhook["name"].text().to_owned()));
            }
        }
        self.0.lock().retain(|call, _| names.contains(&call.name));
    }

    pub(super) fn write(&self, server: &Server, page: &mut Page) {
        self.forget_unconfigured(server);
        let all = self.0.lock().clone();
        page.histogram("apiserver_admission_webhook_admission_duration_seconds", "How long webhooks took");
        for (call, counts) in &all {
            for (rejected, durations) in ["false", "true"].into_iter().zip(&counts.durations) {
                page.durations(&call.labels(&[("operation", call.operation), ("rejected", rejected)]), durations);
            }
        }
        page.counter("apiserver_admission_webhook_rejection_count", "Writes that a webhook denied, or failed");
        for (call, counts) in &all {
            for ((error, code), count) in &counts.rejections {
                let code = code.to_string();
                let more = [("operation", call.operation), ("error_type", *error), ("rejection_code", &code)];
                page.value(&call.labels(&more), count);
            }
        }
        page.counter("apiserver_admission_webhook_fail_open_count", "Writes that went on although a webhook failed");
        let mut skipped = BTreeMap::<_, u64>::new();
        all.iter().for_each(|(call, counts)| *skipped.entry(call.labels(&[])).or_default() += counts.skipped);
        for (labels, count) in skipped {
            page.value(&labels, count);
        }
    }
}
