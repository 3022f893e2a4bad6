//! The core API is lenient, for the sake of old clients. `events.k8s.io` adds checks, and uses the stored names in them.

use coracle_schema::names;
use serde_json::Value;

use crate::{
    object::{Json, Object},
    validation::Field,
};

const IMMUTABLE: [&str; 12] = [
    "involvedObject",
    "reason",
    "message",
    "source",
    "firstTimestamp",
    "lastTimestamp",
    "count",
    "type",
    "eventTime",
    "action",
    "related",
    "reportingInstance",
];

/// `reporter` is the name that the API has for `reportingComponent`.
pub(super) fn common(event: Field<'_>, reporter: &str) {
    let (namespace, subject) = (event.meta()["namespace"].text(), event.get("involvedObject.namespace"));
    let is_structured = event.get("eventTime").is_set();
    let belongs = match subject.as_str() {
        None => namespace == "default" || is_structured && namespace == "kube-system",
        Some(subject) => is_structured || subject == namespace,
    };
    if !belongs {
        subject.invalid("does not match event.namespace");
    }
    if is_structured {
        let reporter = event.get(reporter).holding(&event["reportingComponent"]);
        reporter.required();
        reporter.format_of(reporter.text(), names::qualified_name);
        event.requires(&["reportingInstance", "action", "reason"]);
        for (field, limit) in [("reportingInstance", 128), ("action", 128), ("reason", 128), ("message", 1024)] {
            if event[field].text().len() > limit {
                event.get(field).holding(&Value::Null).invalid(format_args!("can have at most {limit} characters"));
            }
        }
    }
}

pub(super) fn structured_create(event: Field<'_>) {
    series(event.get("series"));
    event.get("eventTime").required();
    if !matches!(event["type"].text(), "Normal" | "Warning") {
        event
            .get("type")
            .holding(&Value::Null)
            .invalid(format_args!("has invalid value: {:.256}", event["type"].text()));
    }
    let is_given = |field: &Field<'_>| field.is_set() && field.as_object().is_none_or(|fields| !fields.is_empty());
    for field in ["firstTimestamp", "lastTimestamp", "count", "source"].map(|field| event.get(field)) {
        if is_given(&field) {
            field.holding(&Value::Null).invalid("needs to be unset");
        }
    }
}

pub(super) fn structured_update(event: Field<'_>, old: &Value) {
    if event["series"] != old["series"] {
        series(event.get("series"));
    }
    IMMUTABLE.iter().for_each(|field| event.get(field).immutable(&old[field]));
    event.get("reportingController").holding(&event["reportingComponent"]).immutable(&old["reportingComponent"]);
}

fn series(series: Field<'_>) {
    if series.is_set() {
        if series["count"].int() < 2 {
            series.get("count").holding(&Value::Null).invalid("should be at least 2");
        }
        series.get("lastObservedTime").required();
    }
}
