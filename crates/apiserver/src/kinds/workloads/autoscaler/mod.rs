mod conversion;
mod metrics;

pub(crate) use conversion::{CONVERSION, v1_defaults};
use coracle_schema::names;
use serde_json::{Value, json};

use super::{Part, Rules, Write};
use crate::{
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

pub(super) struct Autoscaler;

const DEFAULT_CPU_PERCENT: i64 = 80;
const DIRECTIONS: [&str; 2] = ["scaleUp", "scaleDown"];

fn cpu_target(percent: i64) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": percent});
    json!({"type": "Resource", "resource": {"name": "cpu", "target": target}})
}

pub(super) fn defaults(spec: &mut Value) {
    spec.set_default("minReplicas", 1);
    spec.set_default("metrics", vec![cpu_target(DEFAULT_CPU_PERCENT)]);
    if let Some(behavior) = spec.get_mut("behavior") {
        let policy = |unit: &str, value: i64| json!({"type": unit, "value": value, "periodSeconds": 15});
        behavior.child("scaleUp").set_default("stabilizationWindowSeconds", 0);
        behavior.child("scaleUp").set_default("policies", vec![policy("Pods", 4), policy("Percent", 100)]);
        behavior.child("scaleDown").set_default("policies", vec![policy("Percent", 100)]);
        DIRECTIONS.iter().for_each(|direction| behavior.child(direction).set_default("selectPolicy", "Max"));
    }
}

impl Rules for Autoscaler {
    fn prepare(&self, scaler: &mut Value, _write: &Write<'_>) {
        for direction in DIRECTIONS {
            scaler.set_at(&format!("spec.behavior.{direction}.tolerance"), Value::Null);
        }
        let mut annotations = scaler.meta_mut().unset("annotations");
        conversion::ANNOTATIONS.iter().for_each(|key| drop(annotations.unset(key)));
        scaler.meta_mut().set("annotations", Some(annotations).filter(|rest| rest.entries().next().is_some()));
    }

    fn validate(&self, scaler: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(scaler, |scaler| {
            if write.part == Part::Status {
                scaler.get("status.currentReplicas").non_negative();
                return scaler.get("status.desiredReplicas").non_negative();
            }
            let spec = scaler.get("spec");
            let [least, most, target] = ["minReplicas", "maxReplicas", "scaleTargetRef"].map(|name| spec.get(name));
            least.within(1..=i64::MAX, "must be greater than or equal to 1");
            most.within(1..=i64::MAX, "must be greater than 0");
            most.within(least.int()..=i64::MAX, "must be greater than or equal to `minReplicas`");
            validate_reference(target);
            let has_group = target["apiVersion"].text().split_once('/').is_some_and(|(group, _)| !group.is_empty());
            if !has_group && target["kind"] != "ReplicationController" {
                target.get("apiVersion").invalid("apiVersion must specify API group");
            }
            metrics::validate(spec.get("metrics"), *least == 0);
            for direction in DIRECTIONS {
                spec.get("behavior").get(direction).if_set().into_iter().for_each(validate_scaling);
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Reference", |scaler, _| {
                    let target = scaler.at("spec.scaleTargetRef");
                    format!("{}/{}", target["kind"].text(), target["name"].text()).into()
                }),
                Column::text("Targets", |scaler, _| metrics::summary(scaler).into()),
                Column::text("MinPods", |scaler, _| scaler.at("spec.minReplicas").int().to_string().into()),
                Column::text("MaxPods", |scaler, _| scaler.at("spec.maxReplicas").int().into()),
                Column::text("Replicas", |scaler, _| scaler.at("status.currentReplicas").int().into()),
                AGE,
            ]
        }
    }
}

fn validate_reference(reference: Field<'_>) {
    reference.get("kind").required_format(names::path_segment);
    reference.get("name").required_format(names::path_segment);
    let version = reference.get("apiVersion");
    if version.text().matches('/').count() > 1 {
        version.invalid("unexpected GroupVersion string");
    }
}

fn validate_scaling(rules: Field<'_>) {
    let (window, policies) = (rules.get("stabilizationWindowSeconds"), rules.get("policies"));
    window.within(0..=i64::MAX, "must be greater than or equal to zero");
    window.within(i64::MIN..=3600, "must be less than or equal to 3600");
    rules.get("selectPolicy").one_of(&["Disabled", "Max", "Min"]);
    if policies.len() == 0 {
        policies.missing("must specify at least one Policy");
    }
    for policy in policies.each() {
        policy.get("type").one_of(&["Percent", "Pods"]);
        policy.get("value").within(1..=i64::MAX, "must be greater than zero");
        policy.get("periodSeconds").within(1..=i64::MAX, "must be greater than zero");
        policy.get("periodSeconds").within(i64::MIN..=1800, "must be less than or equal to 1800");
    }
}
