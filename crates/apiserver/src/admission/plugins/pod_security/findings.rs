//! What the checks share: the Pod, and the words in which they report on it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{admission::plugins::containers, object::Json};

pub(super) struct Findings<'a> {
    pub(super) pod: &'a Value,
    pub(super) spec: &'a Value,
    /// The version of the standard.
    pub(super) minor: u32,
    found: Vec<(String, String)>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(pod: &'a Value, minor: u32) -> Self {
        Self { pod, spec: &pod["spec"], minor, found: Vec::new() }
    }

    pub(super) fn add(&mut self, reason: impl Into<String>, details: Option<String>) {
        self.found.extend(details.map(|details| (reason.into(), details)));
    }

    pub(super) fn reasons(&self) -> Option<String> {
        joined(self.found.iter().map(|(reason, _)| reason.clone()), ", ")
    }

    pub(super) fn detailed(&self) -> Option<String> {
        joined(self.found.iter().map(|(reason, details)| format!("{reason} ({details})")), ", ")
    }

    pub(super) fn containers(&self) -> impl Iterator<Item = &'a Value> + Clone + use<'a> {
        containers(self.spec)
    }

    /// The field at `path` in each container's security context.
    pub(super) fn settings(&self, path: &'a str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.containers().map(move |container| container["securityContext"].at(path))
    }

    pub(super) fn pod_setting(&self, path: &str) -> &'a Value {
        self.spec["securityContext"].at(path)
    }

    /// Such as `containers "a", "b"`: those whose setting is bad.
    pub(super) fn containers_with(&self, path: &str, is_bad: impl Fn(&Value) -> bool) -> Option<String> {
        let bad = self.containers().filter(|container| is_bad(container["securityContext"].at(path)));
        named("container", bad)
    }

    /// Such as `pod and container "a"`, for a setting that both have.
    pub(super) fn setters(&self, path: &str, is_bad: impl Fn(&Value) -> bool) -> Option<String> {
        joined(
            is_bad(self.pod_setting(path)).then(|| "pod".into()).into_iter().chain(self.containers_with(path, &is_bad)),
            " and ",
        )
    }
}

pub(super) fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> Option<String> {
    Some(Vec::from_iter(parts)).filter(|parts| !parts.is_empty()).map(|parts| parts.join(separator))
}

pub(super) fn plural(noun: &str, count: usize) -> String {
    if count == 1 { noun.into() } else { format!("{noun}s") }
}

/// Such as `volumes "a", "b"`.
pub(super) fn named<'a>(noun: &str, things: impl Iterator<Item = &'a Value>) -> Option<String> {
    let names: Vec<_> = things.map(|thing| format!("{:?}", thing["name"].text())).collect();
    Some(format!("{} {}", plural(noun, names.len()), joined(names, ", ")?))
}

/// The verb that agrees with what [`named`] gave.
pub(super) fn uses(subject: &str) -> &'static str {
    if subject.split(' ').next().is_some_and(|noun| noun.ends_with('s')) { "use" } else { "uses" }
}

/// Sorted, without repeats, and as JSON: text is in quotes.
pub(super) fn listed<'a>(values: impl IntoIterator<Item = &'a Value>) -> (usize, String) {
    let all: BTreeSet<_> = values.into_iter().map(Value::to_string).collect();
    (all.len(), joined(all, ", ").unwrap_or_default())
}
