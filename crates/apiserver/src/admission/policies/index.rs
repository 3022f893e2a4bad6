//! The policies that are bound. Each is compiled when a write first matches it, and again only if it changes.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use coracle_store::{Record, Revision, Store};
use serde_json::Value;

use super::compile::Compiled;
use crate::{object::Json, stored::Stored};

const POLICIES: &str = "validatingadmissionpolicies.admissionregistration.k8s.io";
const BINDINGS: &str = "validatingadmissionpolicybindings.admissionregistration.k8s.io";
pub(super) const COLLECTIONS: [&str; 2] = [POLICIES, BINDINGS];

pub(super) struct Index(BTreeMap<String, (Arc<Policy>, Vec<Binding>)>);

pub(super) struct Policy {
    pub(super) name: String,
    pub(super) spec: Value,
    revision: Revision,
    compiled: OnceLock<Compiled>,
}

pub(super) struct Binding {
    pub(super) name: String,
    pub(super) spec: Value,
}

impl Index {
    pub(super) fn new(store: &Store<Stored>, earlier: Option<&Self>) -> Self {
        let mut bindings = BTreeMap::<String, Vec<_>>::new();
        for (name, stored) in store.snapshot(BINDINGS).range("") {
            let binding = Binding { name: name.to_string(), spec: stored.value().unset("spec") };
            bindings.entry(binding.spec["policyName"].text().into()).or_default().push(binding);
        }
        let with_policy = |(name, bindings): (String, _)| {
            let stored = store.get(POLICIES, &name)?;
            let revision = stored.revision();
            let policy = match earlier.and_then(|earlier| earlier.0.get(&name)) {
                Some((kept, _)) if kept.revision == revision => kept.clone(),
                _ => Arc::new(Policy {
                    name: name.clone(),
                    spec: stored.value().unset("spec"),
                    revision,
                    compiled: OnceLock::new(),
                }),
            };
            Some((name, (policy, bindings)))
        };
        Self(bindings.into_iter().filter_map(with_policy).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn bound(&self) -> impl Iterator<Item = &(Arc<Policy>, Vec<Binding>)> {
        self.0.values()
    }
}

impl Policy {
    pub(super) fn compiled(&self) -> &Compiled {
        self.compiled.get_or_init(|| Compiled::new(&self.spec))
    }
}
