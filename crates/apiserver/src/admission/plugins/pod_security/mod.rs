//! PodSecurity: the standard that a namespace's labels hold its Pods to.

mod baseline;
mod findings;
mod restricted;

use std::{collections::BTreeMap, fmt};

use findings::Findings;
use serde_json::Value;

use super::{Admitting, PODS, containers};
use crate::{
    error::{ApiError, Result},
    kinds::namespace,
    object::{Json, Object},
    observe::audit,
    validation::Problems,
};

const LABELS: &str = "pod-security.kubernetes.io/";
const LEVELS: [&str; 3] = ["privileged", "baseline", "restricted"];
const LATEST: u32 = u32::MAX;
const MAX_PODS_CHECKED: usize = 3000;

/// A level, as its index in `LEVELS`, as it was defined in a minor version of Kubernetes.
#[derive(Clone, Copy, PartialEq)]
struct Standard {
    level: usize,
    minor: u32,
}

impl Standard {
    /// `mode` is `enforce`, `audit` or `warn`. A label that cannot be read counts as the strictest.
    fn of<'a>(mode: &str, label: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        let level = label(&format!("{LABELS}{mode}"))?;
        let minor = label(&format!("{LABELS}{mode}-version")).and_then(minor_version).unwrap_or(LATEST);
        Some(Self { level: LEVELS.iter().position(|known| *known == level).unwrap_or(2), minor })
    }

    fn violations(self, pod: &Value) -> Findings<'_> {
        let mut findings = Findings::new(pod, self.minor);
        if self.level > 0 {
            baseline::check(&mut findings, self.level > 1);
        }
        if self.level > 1 {
            restricted::check(&mut findings);
        }
        findings
    }
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.minor {
            LATEST => write!(f, "\"{}:latest\"", LEVELS[self.level]),
            minor => write!(f, "\"{}:v1.{minor}\"", LEVELS[self.level]),
        }
    }
}

fn minor_version(text: &str) -> Option<u32> {
    let minor =
        text.strip_prefix("v1.").and_then(|digits| digits.parse().ok()).filter(|minor| text == format!("v1.{minor}"));
    minor.or((text == "latest").then_some(LATEST))
}

pub(super) fn check(admitting: &Admitting<'_>, object: &Value, warnings: &mut Vec<String>) -> Result<()> {
    let attempt = admitting.attempt;
    let pod = match (&*attempt.resource.collection, attempt.subresource) {
        (namespace::COLLECTION, "") => return check_namespace(admitting, object, warnings),
        (PODS, "" | "ephemeralcontainers") if attempt.old.is_none_or(|old| has_new_container(object, old)) => object,
        ("podtemplates", "") => &object["template"],
        ("cronjobs.batch", "") => object.at("spec.jobTemplate.spec.template"),
        (
            "replicationcontrollers"
            | "replicasets.apps"
            | "deployments.apps"
            | "statefulsets.apps"
            | "daemonsets.apps"
            | "jobs.batch",
            "",
        ) => object.at("spec.template"),
        _ => return Ok(()),
    };
    let Some(namespace) = admitting.server.store.get(namespace::COLLECTION, attempt.namespace) else { return Ok(()) };
    let [enforce, warn] = ["enforce", "warn"].map(|mode| Standard::of(mode, |key| namespace.label(key)));
    let violated = |standard: Option<Standard>| Some((standard?, standard?.violations(pod).detailed()?));
    let audited = audit::is_collecting().then(|| Standard::of("audit", |key| namespace.label(key)));
    if let Some((standard, details)) = violated(audited.flatten()) {
        let violation = format!("would violate PodSecurity {standard}: {details}");
        audit::annotate(|| (format!("{LABELS}audit-violations"), violation));
    }
    if let Some((standard, details)) = violated(enforce.filter(|_| *attempt.resource.collection == *PODS)) {
        return Err(attempt.forbidden(format_args!("violates PodSecurity {standard}: {details}")));
    }
    warnings.extend(
        violated(warn.or(enforce))
            .map(|(standard, details)| format!("would violate PodSecurity {standard}: {details}")),
    );
    Ok(())
}

/// A Pod that was let in is judged again only if it is to run something else.
fn has_new_container(pod: &Value, old: &Value) -> bool {
    !containers(&pod["spec"])
        .map(|container| &container["image"])
        .eq(containers(&old["spec"]).map(|container| &container["image"]))
}

fn check_namespace(admitting: &Admitting<'_>, namespace: &Value, warnings: &mut Vec<String>) -> Result<()> {
    let (labels, old) = (&namespace.meta()["labels"], admitting.attempt.old.map(|old| &old.meta()["labels"]));
    let mut problems = Problems::default();
    for (key, value) in labels.entries().filter(|(key, value)| old.is_none_or(|old| old[key] != **value)) {
        let complaint = match key.strip_prefix(LABELS).unwrap_or_default() {
            "enforce" | "audit" | "warn" if !LEVELS.contains(&value.text()) => {
                "must be one of privileged, baseline, restricted"
            }
            "enforce-version" | "audit-version" | "warn-version" if minor_version(value.text()).is_none() => {
                r#"must be "latest" or "v1.x""#
            }
            _ => continue,
        };
        problems.invalid(format_args!("metadata.labels[{key}]"), value, complaint);
    }
    if !problems.is_empty() {
        return Err(ApiError::invalid("", "Namespace", namespace.name(), &problems));
    }
    let enforced = |labels: &Value| Standard::of("enforce", |key| labels[key].as_str());
    let is_stricter = |new: &Standard| {
        old.is_some_and(|old| enforced(old).is_none_or(|old| old.minor != new.minor || old.level < new.level))
    };
    if let Some(standard) = enforced(labels).filter(|new| new.level > 0 && is_stricter(new)) {
        warn_of_existing_pods(admitting, namespace.name(), standard, warnings);
    }
    Ok(())
}

fn warn_of_existing_pods(admitting: &Admitting<'_>, namespace: &str, standard: Standard, warnings: &mut Vec<String>) {
    let (pods, prefix) = (admitting.server.store.snapshot(PODS), format!("{namespace}/"));
    let mut offenders = BTreeMap::new();
    for (key, pod) in pods.range(&prefix).take_while(|(key, _)| key.starts_with(&prefix)).take(MAX_PODS_CHECKED) {
        if let Some(reasons) = standard.violations(&pod.value()).reasons() {
            offenders.entry(reasons).or_insert((&key[prefix.len()..], 0)).1 += 1;
        }
    }
    let mut lines = Vec::from_iter(offenders.into_iter().map(|(reasons, (first, count))| match count - 1 {
        0 => format!("{first}: {reasons}"),
        1 => format!("{first} (and 1 other pod): {reasons}"),
        others => format!("{first} (and {others} other pods): {reasons}"),
    }));
    lines.sort();
    if !lines.is_empty() {
        warnings.push(format!(
            "existing pods in namespace {namespace:?} violate the new PodSecurity enforce level {standard}"
        ));
        warnings.append(&mut lines);
    }
}
