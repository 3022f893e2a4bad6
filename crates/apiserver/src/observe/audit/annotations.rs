//! What admission has to say of the request that is being served. Without an audit event to go in, it is not made.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;

const VALIDATION_FAILURES: &str = "validation.policy.admission.k8s.io/validation_failure";
const MAX_VALIDATION_FAILURES: usize = 50;
/// A webhook may send any amount.
const MAX_BYTES: usize = 256 << 10;

tokio::task_local! {
    static CURRENT: Option<Annotations>;
}

#[derive(Clone, Default)]
pub(crate) struct Annotations(Arc<Mutex<Notes>>);

#[derive(Default)]
struct Notes {
    entries: BTreeMap<String, String>,
    bytes: usize,
    validation_failures: Vec<Value>,
}

impl Annotations {
    /// The last value stands, since a write that lost a race is admitted again.
    pub(super) fn set(&self, key: impl Into<String>, value: impl Into<String>) {
        let (key, value, mut notes) = (key.into(), value.into(), self.0.lock());
        notes.bytes += key.len() + value.len();
        match notes.bytes > MAX_BYTES {
            true => notes.entries.insert(super::trail::TRUNCATED.into(), "true".into()),
            false => notes.entries.insert(key, value),
        };
    }

    pub(super) fn all(&self) -> BTreeMap<String, String> {
        let notes = self.0.lock();
        let failures = Some(&notes.validation_failures).filter(|failures| !failures.is_empty());
        let failures = failures.map(|failures| (VALIDATION_FAILURES.into(), Value::from(failures.clone()).to_string()));
        notes.entries.clone().into_iter().chain(failures).collect()
    }
}

/// Whatever `work` annotates goes to `annotations`.
pub(crate) fn collecting<F: Future>(annotations: Option<Annotations>, work: F) -> impl Future<Output = F::Output> {
    CURRENT.scope(annotations, work)
}

fn current() -> Option<Annotations> {
    CURRENT.try_with(Clone::clone).ok().flatten()
}

pub(crate) fn is_collecting() -> bool {
    current().is_some()
}

/// `make` gives the key and the value.
pub(crate) fn annotate(make: impl FnOnce() -> (String, String)) {
    if let Some(annotations) = current() {
        let (key, value) = make();
        annotations.set(key, value);
    }
}

/// The failures of all policies share one annotation.
pub(crate) fn note_validation_failure(failure: Value) {
    if let Some(annotations) = current() {
        let failures = &mut annotations.0.lock().validation_failures;
        if failures.len() < MAX_VALIDATION_FAILURES && !failures.contains(&failure) {
            failures.push(failure);
        }
    }
}
