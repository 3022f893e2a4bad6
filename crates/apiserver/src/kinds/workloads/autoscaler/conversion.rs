//! HorizontalPodAutoscalers are stored as `v2`. What `v1` cannot say travels in annotations, so nothing is lost.

use serde_json::{Value, json};

use super::{DEFAULT_CPU_PERCENT, cpu_target};
use crate::{
    kinds::Conversion,
    object::{Json, Object},
};

pub(crate) const CONVERSION: Conversion = Conversion::Builtin { to_storage: to_v2, from_storage: to_v1 };

const METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";
const CURRENT_METRICS: &str = "autoscaling.alpha.kubernetes.io/current-metrics";
const CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";
const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
pub(super) const ANNOTATIONS: [&str; 4] = [METRICS, CURRENT_METRICS, CONDITIONS, BEHAVIOR];

/// The paths, in `v2` and in `v1`, of each field of a metric's source. `side` is `target` or `current`.
fn renames(source: &str, side: &str) -> Vec<(String, String)> {
    let value = |field: &str, old: &str| (format!("{side}.{field}"), old.replace('*', side));
    let moved = |new: &str, old: &str| (new.to_owned(), old.to_owned());
    match source {
        "object" => vec![
            value("value", "*Value"),
            value("averageValue", "averageValue"),
            moved("describedObject", "target"),
            moved("metric.name", "metricName"),
            moved("metric.selector", "selector"),
        ],
        "pods" => {
            vec![
                value("averageValue", "*AverageValue"),
                moved("metric.name", "metricName"),
                moved("metric.selector", "selector"),
            ]
        }
        "external" => vec![
            value("value", "*Value"),
            value("averageValue", "*AverageValue"),
            moved("metric.name", "metricName"),
            moved("metric.selector", "metricSelector"),
        ],
        _ => vec![
            value("averageUtilization", "*AverageUtilization"),
            value("averageValue", "*AverageValue"),
            moved("name", "name"),
            moved("container", "container"),
        ],
    }
}

fn sources(metric: &Value) -> impl Iterator<Item = (&String, &Value)> {
    metric.entries().filter(|(_, source)| source.is_object())
}

fn metric_to_v1(metric: &Value, side: &str) -> Value {
    let mut converted = json!({"type": metric["type"]});
    for (name, source) in sources(metric) {
        for (new, old) in renames(name, side) {
            converted.child(name).set(&old, source.at(&new).clone());
        }
        // These are never left out.
        match (name.as_str(), side) {
            ("object", _) | ("external", "current") => converted.child(name).set_default(&format!("{side}Value"), "0"),
            ("pods", _) | (_, "current") => converted.child(name).set_default(&format!("{side}AverageValue"), "0"),
            _ => {}
        }
    }
    converted
}

fn metric_to_v2(metric: &Value, side: &str) -> Value {
    let mut converted = json!({"type": metric["type"]});
    for (name, source) in sources(metric) {
        let into = converted.child(name);
        for (new, old) in renames(name, side) {
            into.set_at(&new, source[old].clone());
        }
        if side == "target" {
            let has = |field: &str| !into[side][field].is_null();
            let kind = match name.as_str() {
                "object" if !has("averageValue") => "Value",
                "external" if has("value") => "Value",
                _ if has("averageUtilization") => "Utilization",
                _ => "AverageValue",
            };
            into.child(side).set("type", kind);
        }
    }
    converted
}

fn cpu_percent(metric: &Value, side: &str) -> Option<i64> {
    metric["resource"][side]["averageUtilization"].as_i64().filter(|_| metric["resource"]["name"] == "cpu")
}

/// The annotation spells the fields of a behaviour with capitals.
fn recase(value: &Value, first: fn(&u8) -> u8) -> Value {
    let key = |key: &str| match key.as_bytes() {
        [head, ..] if head.is_ascii() => format!("{}{}", char::from(first(head)), &key[1..]),
        _ => key.into(),
    };
    match value {
        Value::Object(fields) => fields.iter().map(|(name, value)| (key(name), recase(value, first))).collect(),
        Value::Array(items) => items.iter().map(|item| recase(item, first)).collect(),
        other => other.clone(),
    }
}

/// JSON as Kubernetes writes it in the annotations, so that their text is the same.
fn in_go_order(value: &Value) -> String {
    const ORDER: &str = "type target kind name apiVersion metricName metricSelector targetValue currentValue \
        targetAverageUtilization targetAverageValue currentAverageUtilization currentAverageValue selector matchLabels \
        status lastTransitionTime reason ScaleUp StabilizationWindowSeconds SelectPolicy Type Value";
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(in_go_order).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_cached_key(|(name, _)| {
                ORDER.split(' ').position(|known| known == *name).unwrap_or(usize::MAX)
            });
            let fields: Vec<_> =
                fields.iter().map(|(name, value)| format!("{}:{}", json!(name), in_go_order(value))).collect();
            format!("{{{}}}", fields.join(","))
        }
        plain => plain.to_string(),
    }
}

/// Going to `v2` and back adds the default target, and the annotations that follow from the other fields.
pub(crate) fn v1_defaults(scaler: &mut Value) {
    scaler.child("spec").set_default("minReplicas", 1);
    to_v2(scaler);
    to_v1(scaler);
    if scaler.meta()["annotations"].entries().next().is_none() {
        scaler.meta_mut().unset("annotations");
    }
}

fn to_v1(scaler: &mut Value) {
    let (metrics, behavior) = (scaler.child("spec").unset("metrics"), scaler.child("spec").unset("behavior"));
    let (current, conditions) =
        (scaler.child("status").unset("currentMetrics"), scaler.child("status").unset("conditions"));
    let percent = |metrics: &Value, side| metrics.items().iter().find_map(|metric| cpu_percent(metric, side));
    scaler.set_at("spec.targetCPUUtilizationPercentage", percent(&metrics, "target"));
    scaler.set_at("status.currentCPUUtilizationPercentage", percent(&current, "current"));
    let others = metrics.items().iter().filter(|metric| cpu_percent(metric, "target").is_none());
    for (key, value) in [
        (METRICS, others.map(|metric| metric_to_v1(metric, "target")).collect()),
        (CURRENT_METRICS, current.items().iter().map(|metric| metric_to_v1(metric, "current")).collect()),
        (CONDITIONS, conditions),
        (BEHAVIOR, recase(&behavior, u8::to_ascii_uppercase)),
    ] {
        if value.is_object() || !value.items().is_empty() {
            scaler.meta_mut().child("annotations").set(key, in_go_order(&value));
        }
    }
}

fn to_v2(scaler: &mut Value) {
    let [metrics, current, conditions, behavior] = ANNOTATIONS.map(|key| {
        serde_json::from_str::<Value>(scaler.meta_mut().child("annotations").unset(key).text()).unwrap_or_default()
    });
    let converted =
        |metrics: &Value, side| metrics.items().iter().map(|metric| metric_to_v2(metric, side)).collect::<Vec<_>>();
    let (mut metrics, mut current) = (converted(&metrics, "target"), converted(&current, "current"));
    let target = scaler.child("spec").unset("targetCPUUtilizationPercentage").as_i64();
    metrics.extend(target.or(metrics.is_empty().then_some(DEFAULT_CPU_PERCENT)).map(cpu_target));
    if let Some(percent) = scaler.child("status").unset("currentCPUUtilizationPercentage").as_i64()
        && current.is_empty()
    {
        current
            .push(json!({"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": percent}}}));
    }
    scaler.set_at("spec.metrics", metrics);
    scaler.set_at("spec.behavior", recase(&behavior, u8::to_ascii_lowercase));
    scaler.set_at("status.currentMetrics", current);
    scaler.set_at("status.conditions", conditions);
}
