//! What an autoscaler measures.

use coracle_schema::names;
use serde_json::Value;

use super::validate_reference;
use crate::{
    object::Json,
    validation::{Field, resources},
};

/// Each type with its field, in the order in which Kubernetes looks for them. It checks only the first.
const SOURCES: [(&str, &str); 5] = [
    ("Object", "object"),
    ("External", "external"),
    ("Pods", "pods"),
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
];
const SHOWN: usize = 2;

fn source_field(metric: &Value) -> Option<&'static str> {
    SOURCES.iter().find(|(kind, _)| metric["type"] == *kind).map(|(_, field)| *field)
}

pub(super) fn validate(metrics: Field<'_>, scales_to_zero: bool) {
    for metric in metrics.each() {
        let kind = metric.get("type");
        if kind.is_blank() {
            kind.missing("must specify a metric source type");
        }
        kind.one_of(&["ContainerResource", "External", "Object", "Pods", "Resource"]);
        let given: Vec<_> =
            SOURCES.iter().map(|(_, field)| *field).filter(|field| metric.get(field).is_set()).collect();
        if let Some(first) = given.first() {
            validate_source(first, metric.get(first));
        }
        let expected = source_field(&metric);
        if let Some(field) = expected.filter(|field| !given.contains(field)) {
            metric.get(field).missing("must populate information for the given metric source");
        }
        for field in given.iter().filter(|field| given.len() > 1 && Some(**field) != expected) {
            metric.get(field).forbidden("must populate the given metric source only");
        }
    }
    if scales_to_zero && !metrics.each().any(|metric| matches!(metric["type"].text(), "Object" | "External")) {
        metrics.forbidden("must specify at least one Object or External metric to support scaling to zero replicas");
    }
}

fn validate_source(kind: &str, source: Field<'_>) {
    let target = source.get("target");
    let [value, average, utilization] = ["value", "averageValue", "averageUtilization"].map(|name| target.get(name));
    let named = |field: &str, title: &str, check: fn(&str) -> Vec<String>| match source.get(field) {
        name if name.is_blank() => name.missing(&format!("must specify a {title}")),
        name => name.format(check),
    };
    match kind {
        "resource" => named("name", "resource name", |_| Vec::new()),
        "containerResource" => {
            named("name", "resource name", resources::container_name);
            named("container", "container", names::dns_label);
        }
        _ => named("metric.name", "metric name", names::path_segment),
    }
    if kind == "object" {
        validate_reference(source.get("describedObject"));
    }
    validate_target(target);
    match (kind, value.is_set(), average.is_set(), utilization.is_set()) {
        ("object", false, false, _) => average.missing("must set either a target value or averageValue"),
        ("external", false, false, _) => {
            average.missing("must set either a target value for metric or a per-pod target")
        }
        ("external", true, true, _) => {
            value.forbidden("may not set both a target value for metric and a per-pod target")
        }
        ("pods", _, false, _) => average.missing("must specify a positive target averageValue"),
        ("resource" | "containerResource", _, false, false) => {
            utilization.missing("must set either a target raw value or a target utilization");
        }
        ("resource" | "containerResource", _, true, true) => {
            average.forbidden("may not set both a target raw value and a target utilization");
        }
        _ => {}
    }
}

fn validate_target(target: Field<'_>) {
    let kind = target.get("type");
    if kind.is_blank() {
        kind.missing("must specify a metric target type");
    }
    if !matches!(kind.text(), "Utilization" | "Value" | "AverageValue") {
        kind.invalid("must be either Utilization, Value, or AverageValue");
    }
    for amount in ["value", "averageValue"].map(|name| target.get(name)) {
        if *amount == "0" || amount.text().starts_with('-') {
            amount.invalid("must be positive");
        }
    }
    target.get("averageUtilization").within(1..=i64::MAX, "must be greater than 0");
}

/// The first metrics, each as `current/target`.
pub(super) fn summary(scaler: &Value) -> String {
    let (wanted, measured) = (scaler.at("spec.metrics").items(), scaler.at("status.currentMetrics"));
    let shown: Vec<_> =
        wanted.iter().take(SHOWN).enumerate().map(|(index, metric)| describe(metric, &measured[index])).collect();
    match wanted.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} + {more} more...", shown.join(", ")),
    }
}

fn describe(metric: &Value, status: &Value) -> String {
    let Some(kind) = source_field(metric) else { return "<unknown type>".into() };
    let (target, current) = (&metric[kind]["target"], &status[kind]["current"]);
    let pair = |field: &str| {
        let show = |amount: &Value| match amount {
            Value::Number(percent) => format!("{percent}%"),
            amount => amount.as_str().unwrap_or("<unknown>").into(),
        };
        format!("{}/{}", show(&current[field]), show(&target[field]))
    };
    match (kind, target["averageValue"].is_null()) {
        ("pods", _) => pair("averageValue"),
        ("object" | "external", true) => pair("value"),
        ("object" | "external", false) => format!("{} (avg)", pair("averageValue")),
        (_, is_share) => {
            format!(
                "{}: {}",
                metric[kind]["name"].text(),
                pair(if is_share { "averageUtilization" } else { "averageValue" })
            )
        }
    }
}
