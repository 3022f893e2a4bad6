//! How a namespace reports on its deletion. Tools match these types, reasons and counts, so they are Kubernetes's.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// What one pass over a namespace found.
#[derive(Default)]
pub(super) struct Remains {
    pub(super) undiscovered: Vec<String>,
    pub(super) errors: Vec<String>,
    /// Objects, by `plural.group`.
    pub(super) objects: BTreeMap<String, usize>,
    /// Objects, by the finalizer that they have.
    pub(super) finalizers: BTreeMap<String, usize>,
}

impl Remains {
    pub(super) fn is_empty(&self) -> bool {
        self.undiscovered.is_empty() && self.errors.is_empty() && self.objects.is_empty()
    }

    /// `earlier`, with the five conditions brought up to date.
    pub(super) fn conditions(&self, earlier: &Value, now: &str) -> Vec<Value> {
        let listed = |intro: String, mut parts: Vec<String>| {
            parts.sort();
            (!parts.is_empty()).then(|| format!("{intro}: {}", parts.join(", ")))
        };
        let objects = self.objects.iter().map(|(resource, count)| format!("{resource} has {count} resource instances"));
        let finalizers = self.finalizers.iter().map(|(name, count)| format!("{name} in {count} resource instances"));
        let findings = [
            (
                [
                    "NamespaceDeletionDiscoveryFailure",
                    "DiscoveryFailed",
                    "ResourcesDiscovered",
                    "All resources successfully discovered",
                ],
                listed(
                    format!("Discovery failed for some groups, {} failing", self.undiscovered.len()),
                    self.undiscovered.clone(),
                ),
            ),
            (
                [
                    "NamespaceDeletionGroupVersionParsingFailure",
                    "GroupVersionParsingFailed",
                    "ParsedGroupVersions",
                    "All legacy kube types successfully parsed",
                ],
                None,
            ),
            (
                [
                    "NamespaceDeletionContentFailure",
                    "ContentDeletionFailed",
                    "ContentDeleted",
                    "All content successfully deleted, may be waiting on finalization",
                ],
                listed(
                    format!("Failed to delete all resource types, {} remaining", self.errors.len()),
                    self.errors.clone(),
                ),
            ),
            (
                [
                    "NamespaceContentRemaining",
                    "SomeResourcesRemain",
                    "ContentRemoved",
                    "All content successfully removed",
                ],
                listed("Some resources are remaining".into(), objects.collect()),
            ),
            (
                [
                    "NamespaceFinalizersRemaining",
                    "SomeFinalizersRemain",
                    "ContentHasNoFinalizers",
                    "All content-preserving finalizers finished",
                ],
                listed("Some content in the namespace has finalizers remaining".into(), finalizers.collect()),
            ),
        ];
        let mut conditions = earlier.as_array().cloned().unwrap_or_default();
        for ([name, bad, good, all_clear], trouble) in findings {
            let (status, reason) = if trouble.is_some() { ("True", bad) } else { ("False", good) };
            let message = trouble.as_deref().unwrap_or(all_clear);
            let mut condition = json!({"type": name, "status": status, "reason": reason, "message": message, "lastTransitionTime": now});
            match conditions.iter_mut().find(|old| old["type"] == name) {
                Some(old) => {
                    if old["status"] == status {
                        condition["lastTransitionTime"] = old["lastTransitionTime"].clone();
                    }
                    *old = condition;
                }
                None => conditions.push(condition),
            }
        }
        conditions
    }
}
