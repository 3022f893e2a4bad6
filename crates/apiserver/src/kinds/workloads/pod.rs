use coracle_schema::{Path, Quantity};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Part, Rules, Selectable, Write, pod_spec};
use crate::{
    object::{Json, Object},
    table::{AGE, Column, NAME, age, or_none},
    validation::Problems,
};

pub(super) struct Pod;

impl Rules for Pod {
    fn prepare(&self, pod: &mut Value, write: &Write<'_>) {
        if let Some(old) = write.old {
            return pod.child("status").set_default("qosClass", old.at("status.qosClass").clone());
        }
        pod.set("status", json!({"phase": "Pending", "qosClass": quality_of_service(&pod["spec"])}));
        if !pod.at("spec.schedulingGates").is_null() {
            let gated = json!({
                "type": "PodScheduled", "status": "False", "reason": "SchedulingGated",
                "message": "Scheduling is blocked due to non-empty scheduling gates",
                "lastProbeTime": null, "lastTransitionTime": pod.meta()["creationTimestamp"],
            });
            pod.set_at("status.conditions", vec![gated]);
        }
    }

    fn validate(&self, pod: &Value, write: &Write<'_>, problems: &mut Problems) {
        if write.part == Part::Main {
            pod_spec::validate(&pod["spec"], &Path::ROOT.field("spec"), problems);
        }
        if write.old.is_some_and(|old| pod["spec"] != old["spec"] && frozen_part(pod) != frozen_part(old)) {
            problems.forbidden(
                "spec",
                "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,\
                 `spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),\
                 `spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)",
            );
        }
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Ready", |pod, _| ready(pod).into()),
                Column::text("Status", |pod, _| status(pod).into()),
                Column::text("Restarts", |pod, now| restarts(pod, now).into()),
                AGE,
                Column::text("IP", |pod, _| or_none(pod.at("status.podIP").text())).wide(),
                Column::text("Node", |pod, _| or_none(pod.at("spec.nodeName").text())).wide(),
                Column::text("Nominated Node", |pod, _| or_none(pod.at("status.nominatedNodeName").text())).wide(),
                Column::text("Readiness Gates", |pod, _| or_none(&readiness_gates(pod))).wide(),
            ]
        }
    }

    fn selectable(&self) -> &'static [Selectable] {
        const {
            &[
                Selectable::new("spec.nodeName"),
                Selectable::new("spec.restartPolicy"),
                Selectable::new("spec.schedulerName"),
                Selectable::new("spec.serviceAccountName"),
                Selectable::new("spec.hostNetwork").or("false"),
                Selectable::new("spec.host").at("spec.nodeName"),
                Selectable::new("status.phase"),
                Selectable::new("status.podIP"),
                Selectable::new("status.nominatedNodeName"),
            ]
        }
    }

    /// Only a Pod that may be running has anything to wait for.
    fn grace_period(&self, pod: &Value, asked: Option<i64>) -> Option<i64> {
        if pod.at("spec.nodeName").is_null() || has_finished(pod) {
            return Some(0);
        }
        let seconds = asked.unwrap_or_else(|| pod.at("spec.terminationGracePeriodSeconds").int());
        Some(if seconds < 0 { 1 } else { seconds })
    }
}

fn has_finished(pod: &Value) -> bool {
    matches!(pod.at("status.phase").text(), "Succeeded" | "Failed")
}

/// The spec without what an update may change.
fn frozen_part(pod: &Value) -> Value {
    let mut spec = pod["spec"].clone();
    for list in pod_spec::CONTAINER_LISTS {
        spec.items_mut(list).iter_mut().for_each(|container| drop(container.unset("image")));
    }
    for field in ["activeDeadlineSeconds", "tolerations", "schedulingGates"] {
        spec.unset(field);
    }
    spec
}

fn quality_of_service(spec: &Value) -> &'static str {
    let amount = |value: &Value| value.text().parse::<Quantity>().ok().filter(|_| value != "0");
    let budgets: Vec<_> = match &spec["resources"] {
        own if own.entries().next().is_some() => vec![own],
        _ => pod_spec::containers(spec).map(|container| &container["resources"]).collect(),
    };
    let pairs = budgets.iter().flat_map(|budget| {
        ["cpu", "memory"].map(|name| (amount(&budget["requests"][name]), amount(&budget["limits"][name])))
    });
    let (any, all) = pairs.fold((false, true), |(any, all), (request, limit)| {
        (any || request.is_some() || limit.is_some(), all && limit.is_some() && request == limit)
    });
    match (any, all) {
        (false, _) => "BestEffort",
        (true, true) => "Guaranteed",
        (true, false) => "Burstable",
    }
}

fn statuses(pod: &Value) -> &[Value] {
    pod.at("status.containerStatuses").items()
}

fn ready(pod: &Value) -> String {
    let sidecars =
        pod.at("spec.initContainers").items().iter().filter(|container| container["restartPolicy"] == "Always");
    let all = statuses(pod).iter().chain(pod.at("status.initContainerStatuses").items());
    let ready = all.filter(|status| status["ready"] == true && status["state"]["running"].is_object()).count();
    format!("{ready}/{}", pod.at("spec.containers").items().len() + sidecars.count())
}

fn status(pod: &Value) -> String {
    if pod.is_marked() && !has_finished(pod) {
        return "Terminating".into();
    }
    let unfinished = |status: &Value| status.at("state.terminated.exitCode") != 0 && status["started"] != true;
    let initializing =
        pod.at("status.initContainerStatuses").items().iter().enumerate().find(|(_, status)| unfinished(status));
    if let Some((index, status)) = initializing {
        let progress = || format!("{index}/{}", pod.at("spec.initContainers").items().len());
        return format!(
            "Init:{}",
            trouble(status).filter(|reason| reason != "PodInitializing").unwrap_or_else(progress)
        );
    }
    let gated = Some(&pod.condition("PodScheduled")["reason"]).filter(|reason| *reason == "SchedulingGated");
    let overall =
        gated.and_then(Value::as_str).or(pod.at("status.reason").as_str()).unwrap_or(pod.at("status.phase").text());
    statuses(pod).iter().find_map(trouble).unwrap_or_else(|| overall.into())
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

fn restarts(pod: &Value, now: Timestamp) -> String {
    let count: i64 = statuses(pod).iter().map(|status| status["restartCount"].int()).sum();
    match statuses(pod).iter().filter_map(|status| status.at("lastState.terminated.finishedAt").as_str()).max() {
        Some(last) if count > 0 => format!("{count} ({} ago)", age(&last.into(), now)),
        _ => count.to_string(),
    }
}

fn readiness_gates(pod: &Value) -> String {
    let gates = pod.at("spec.readinessGates").items();
    let open = gates.iter().filter(|gate| pod.condition(gate["conditionType"].text())["status"] == "True").count();
    if gates.is_empty() { String::new() } else { format!("{open}/{}", gates.len()) }
}
