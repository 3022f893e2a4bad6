//! A Pod's line in `kubectl get`.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use super::has_finished;
use crate::{
    kinds::workloads::pod_spec::is_sidecar,
    object::{Json, Object},
    table::{AGE, Column, NAME, age, or_none},
};

pub(super) const COLUMNS: &[Column] = &[
    NAME,
    Column::text("Ready", |pod, _| Progress::of(pod).ready().into()),
    Column::text("Status", |pod, _| Progress::of(pod).status().into()),
    Column::text("Restarts", |pod, now| Progress::of(pod).restarts(now).into()),
    AGE,
    Column::text("IP", |pod, _| or_none(pod.at("status.podIP").text())).wide(),
    Column::text("Node", |pod, _| or_none(pod.at("spec.nodeName").text())).wide(),
    Column::text("Nominated Node", |pod, _| or_none(pod.at("status.nominatedNodeName").text())).wide(),
    Column::text("Readiness Gates", |pod, _| or_none(&readiness_gates(pod))).wide(),
];

/// How far a Pod has come.
struct Progress<'a> {
    pod: &'a Value,
    sidecars: HashSet<&'a str>,
    /// The statuses of the init containers, up to the one that the Pod waits for.
    init: &'a [Value],
    is_initializing: bool,
    /// The statuses of the regular containers, once they count.
    regular: Option<&'a [Value]>,
}

impl<'a> Progress<'a> {
    fn of(pod: &'a Value) -> Self {
        let sidecars = pod.at("spec.initContainers").items().iter().filter(|container| is_sidecar(container));
        let sidecars: HashSet<_> = sidecars.map(|container| container["name"].text()).collect();
        let init = pod.at("status.initContainerStatuses").items();
        let is_past = |status: &Value| {
            status.at("state.terminated.exitCode") == 0
                || sidecars.contains(status["name"].text()) && status["started"] == true
        };
        let awaited = init.iter().position(|status| !is_past(status));
        let has_begun = awaited.is_none() || pod.condition("Initialized")["status"] == "True";
        let regular = has_begun.then(|| pod.at("status.containerStatuses").items());
        let init = awaited.map_or(init, |index| &init[..=index]);
        Self { pod, sidecars, init, is_initializing: awaited.is_some(), regular }
    }

    fn sidecar_statuses(&self) -> impl Iterator<Item = &Value> {
        self.init.iter().filter(|status| self.sidecars.contains(status["name"].text()))
    }

    fn serving(&self) -> usize {
        let regular = self.regular.into_iter().flatten();
        regular.filter(|status| status["ready"] == true && status.at("state.running").is_object()).count()
    }

    fn ready(&self) -> String {
        let sidecars = self.sidecar_statuses().filter(|status| status["started"] == true && status["ready"] == true);
        let total = self.pod.at("spec.containers").items().len() + self.sidecars.len();
        format!("{}/{total}", self.serving() + sidecars.count())
    }

    fn status(&self) -> String {
        let (pod, reason) = (self.pod, self.pod.at("status.reason"));
        match self.regular.into_iter().flatten().find_map(trouble) {
            _ if pod.is_marked() && reason == "NodeLost" => "Unknown".into(),
            _ if pod.is_marked() && !has_finished(pod) => "Terminating".into(),
            Some(trouble) if trouble == "Completed" && self.serving() > 0 => {
                if pod.condition("Ready")["status"] == "True" { "Running" } else { "NotReady" }.into()
            }
            Some(trouble) => trouble,
            None if self.is_initializing => {
                let count = || format!("{}/{}", self.init.len() - 1, pod.at("spec.initContainers").items().len());
                let trouble = self.init.last().and_then(trouble).filter(|reason| reason != "PodInitializing");
                format!("Init:{}", trouble.unwrap_or_else(count))
            }
            None if pod.condition("PodScheduled")["reason"] == "SchedulingGated" => "SchedulingGated".into(),
            None => reason.as_str().unwrap_or(pod.at("status.phase").text()).into(),
        }
    }

    fn restarts(&self, now: Timestamp) -> String {
        let counted: Vec<_> = match self.regular {
            Some(regular) => self.sidecar_statuses().chain(regular).collect(),
            None => self.init.iter().collect(),
        };
        let count: i64 = counted.iter().map(|status| status["restartCount"].int()).sum();
        match counted.iter().filter_map(|status| status.at("lastState.terminated.finishedAt").as_str()).max() {
            Some(last) if count != 0 => format!("{count} ({} ago)", age(&last.into(), now)),
            _ => count.to_string(),
        }
    }
}

/// Why a container is not running.
fn trouble(status: &Value) -> Option<String> {
    let ended = &status["state"]["terminated"];
    match (status.at("state.waiting.reason").as_str().or(ended["reason"].as_str()), ended["signal"].int()) {
        (Some(reason), _) => Some(reason.into()),
        (None, 0) => ended["exitCode"].as_i64().map(|code| format!("ExitCode:{code}")),
        (None, signal) => Some(format!("Signal:{signal}")),
    }
}

fn readiness_gates(pod: &Value) -> String {
    let gates = pod.at("spec.readinessGates").items();
    let met = pod.at("status.conditions").items().iter().filter(|condition| condition["status"] == "True");
    let met: HashSet<_> = met.map(|condition| &condition["type"]).collect();
    let open = gates.iter().filter(|gate| met.contains(&gate["conditionType"])).count();
    if gates.is_empty() { String::new() } else { format!("{open}/{}", gates.len()) }
}
