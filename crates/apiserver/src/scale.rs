//! The `scale` subresource: a view of any kind that has a number of replicas.

use serde_json::{Value, json};

use crate::{
    error::{ApiError, Result},
    object::{Json, Object},
    table::{AGE, Column},
    validation::Problems,
};

pub(crate) const API_VERSION: &str = "autoscaling/v1";
pub(crate) const KIND: &str = "Scale";

pub(crate) const COLUMNS: &[Column] = &[
    Column::text("Name", |scale, _| scale.name().into()),
    Column::text("Desired", |scale, _| scale.at("spec.replicas").int().into()).typed("integer"),
    Column::text("Available", |scale, _| scale.at("status.replicas").int().into()).typed("integer"),
    AGE,
];

/// Where a kind keeps what a `Scale` shows.
#[derive(Clone)]
pub(crate) struct ScalePaths {
    pub(crate) wanted: String,
    pub(crate) observed: String,
    pub(crate) selector: String,
}

impl Default for ScalePaths {
    fn default() -> Self {
        Self { wanted: "spec.replicas".into(), observed: "status.replicas".into(), selector: "spec.selector".into() }
    }
}

impl ScalePaths {
    pub(crate) fn view(&self, object: &Value) -> Value {
        let mut scale = json!({"apiVersion": API_VERSION, "kind": KIND, "spec": {}});
        for field in ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"] {
            scale.meta_mut().copy_from(object.meta(), field);
        }
        scale.set_at("spec.replicas", Some(object.at(&self.wanted).int()).filter(|replicas| *replicas != 0));
        scale.set_at("status.replicas", object.at(&self.observed).int());
        scale.set_at("status.selector", Some(selector_text(object.at(&self.selector))).filter(|text| !text.is_empty()));
        scale
    }

    /// `object` with the replicas of `scale`, and with its preconditions.
    pub(crate) fn apply(&self, scale: &Value, object: &Value) -> Value {
        let mut scaled = object.clone();
        scaled.set_at(&self.wanted, scale.at("spec.replicas").int());
        if !scale.meta()["resourceVersion"].is_null() {
            scaled.meta_mut().copy_from(scale.meta(), "resourceVersion");
        }
        scaled.meta_mut().copy_from(scale.meta(), "uid");
        scaled
    }
}

pub(crate) fn validate(scale: &Value) -> Result<()> {
    let mut problems = Problems::default();
    problems.non_negative("spec.replicas", scale.at("spec.replicas"));
    if problems.is_empty() { Ok(()) } else { Err(ApiError::invalid("autoscaling", KIND, scale.name(), &problems)) }
}

/// A selector as a query string has it. It may be a `LabelSelector`, a map of labels or already text.
pub(crate) fn selector_text(selector: &Value) -> String {
    if let Some(text) = selector.as_str() {
        return text.into();
    }
    let labels = selector["matchLabels"].entries().chain(selector.entries().filter(|(_, value)| value.is_string()));
    let mut terms: Vec<_> = labels.map(|(key, value)| (key.as_str(), format!("{key}={}", value.text()))).collect();
    for expression in selector["matchExpressions"].items() {
        let key = expression["key"].text();
        let mut values: Vec<_> = expression["values"].items().iter().map(Value::text).collect();
        values.sort_unstable();
        terms.push(match expression["operator"].text() {
            "Exists" => (key, key.into()),
            "DoesNotExist" => (key, format!("!{key}")),
            operator => (key, format!("{key} {} ({})", operator.to_lowercase(), values.join(","))),
        });
    }
    terms.sort_by_key(|(key, _)| *key);
    terms.into_iter().map(|(_, term)| term).collect::<Vec<_>>().join(",")
}
