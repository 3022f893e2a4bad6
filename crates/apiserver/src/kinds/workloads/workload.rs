//! What the kinds that keep Pods running have in common.

use coracle_schema::names;
use serde_json::Value;

use super::{Part, Write, passes, pod_spec};
use crate::{
    admission::matching::selects,
    object::{Json, Object},
    scale::selector_text,
    table::{Column, or_none},
    validation::Field,
};

pub(super) const TEMPLATE: &str = "spec.template";

pub(super) const CONTAINERS: Column = Column::text("Containers", |set, _| joined(set.at(TEMPLATE), "name")).wide();
pub(super) const IMAGES: Column = Column::text("Images", |set, _| joined(set.at(TEMPLATE), "image")).wide();
pub(super) const SELECTOR: Column = Column::text("Selector", |set, _| selector_cell(set.at("spec.selector"))).wide();
pub(super) const READY: Column = Column::text("Ready", |set, _| {
    format!("{}/{}", set.at("status.readyReplicas").int(), set.at("spec.replicas").int()).into()
});

/// One field of each container in a template.
pub(super) fn joined(template: &Value, field: &str) -> Value {
    let containers = template.at("spec.containers").items();
    containers.iter().map(|container| container[field].text()).collect::<Vec<_>>().join(",").into()
}

/// For a label selector, or a map of labels.
pub(super) fn selector_cell(selector: &Value) -> Value {
    or_none(&selector_text(selector))
}

pub(super) fn default_rolling_update(strategy: &mut Value, unavailable: Value, surge: Value) {
    strategy.set_default("type", "RollingUpdate");
    if strategy["type"] == "RollingUpdate" {
        strategy.child("rollingUpdate").set_default("maxUnavailable", unavailable);
        strategy.child("rollingUpdate").set_default("maxSurge", surge);
    } else if let Some(unused) = strategy.get_mut("rollingUpdate") {
        unused.set_default("maxUnavailable", 0);
        unused.set_default("maxSurge", 0);
    }
}

/// Drops what is gated from the template at `path`.
pub(super) fn prepare_template(object: &mut Value, path: &str) {
    if let Some(template) = path.split('.').try_fold(object, |value, key| value.get_mut(key)) {
        pod_spec::drop_gated_fields(template);
    }
}

/// Returns whether the selector can be used. `kind` is as the complaint about an empty one has it.
pub(super) fn validate_selector(selector: Field<'_>, kind: &str) -> bool {
    selector.label_selector();
    if selector.is_set() && selector.entries().next().is_none() {
        selector.invalid(format_args!("empty selector is invalid for {kind}"));
    }
    passes(&selector, |selector| selector.label_selector())
}

/// No selector selects nothing.
pub(super) fn validate_selected(template: Field<'_>, selector: &Value) {
    let labels = template.get("metadata.labels");
    if selector.is_null() || !selects(selector, |key| labels[key].as_str()) {
        labels.report(|path, labels, problems| {
            problems.invalid(path, labels, "`selector` does not match template `labels`");
        });
    }
}

/// The Pods of `kind` run until they are deleted.
pub(super) fn validate_lasting(template: Field<'_>, kind: &str) {
    template.get("spec.restartPolicy").one_of(&["Always"]);
    let deadline = template.get("spec.activeDeadlineSeconds");
    deadline.must_be_unset(format_args!("activeDeadlineSeconds in {kind} is not Supported"));
}

/// What a Deployment and a ReplicaSet share.
pub(super) fn validate_replicas(spec: Field<'_>, old: Option<&Value>) {
    let (selector, template) = (spec.get("selector"), spec.get("template"));
    spec.get("replicas").non_negative();
    spec.get("minReadySeconds").non_negative();
    selector.required();
    if validate_selector(selector, "deployment") {
        validate_selected(template, &selector);
        pod_spec::validate_template(template);
        validate_lasting(template, "ReplicaSet");
    } else {
        selector.invalid("invalid label selector");
    }
    if let Some(old) = old {
        selector.immutable(old.at("spec.selector"));
    }
}

/// No count is negative, and none of `subsets` exceeds the number of replicas.
pub(super) fn validate_status(status: Field<'_>, subsets: &[&str], old: Option<&Value>) {
    for (field, _) in status.entries().filter(|(_, count)| count.is_number()) {
        status.get(field).non_negative();
    }
    let at_most = |field: &str, whole: &str, title: &str| {
        if status[field].int() > status[whole].int() {
            let count = status[field].int().into();
            status.get(field).holding(&count).invalid(format_args!("cannot be greater than {title}"));
        }
    };
    subsets.iter().for_each(|field| at_most(field, "replicas", "status.replicas"));
    at_most("availableReplicas", "readyReplicas", "readyReplicas");
    let collisions = status.get("collisionCount");
    let before = old.and_then(|old| old.at("status.collisionCount").as_i64());
    if before > collisions.as_i64() {
        collisions.holding(&collisions.int().into()).invalid("cannot be decremented");
    }
}

fn percent(amount: &Value) -> Option<u64> {
    let digits = amount.text().strip_suffix('%')?;
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| digits.parse().unwrap_or(u64::MAX))
}

/// A number of Pods, or a percentage.
pub(super) fn validate_count(amount: Field<'_>) {
    amount.within(0..=i64::MAX, "must be greater than or equal to 0");
    if amount.is_string() && percent(&amount).is_none() {
        amount.invalid(
            "a valid percent string must be a numeric string followed by an ending '%' (e.g. '1%',  or '93%', regex \
             used for validation is '[0-9]+%')",
        );
    }
}

/// As [`validate_count`], for a part of the whole.
pub(super) fn validate_share(amount: Field<'_>) {
    validate_count(amount);
    if percent(&amount) > Some(100) {
        amount.invalid("must not be greater than 100%");
    }
}

/// Text that is no number counts as zero too.
pub(super) fn is_zero(amount: &Value) -> bool {
    percent(amount).unwrap_or(0) == 0 && amount.int() == 0 && amount.text().parse().unwrap_or(0i64) == 0
}

pub(super) fn warn_of_name(object: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
    let complaints = if write.old.is_none() { names::dns_label(object.name()) } else { Vec::new() };
    if !complaints.is_empty() {
        let place = if object["kind"] == "Pod" { "the Pod's hostname" } else { "Pod names and hostnames" };
        warnings.push(format!(
            "metadata.name: this is used in {place}, which can result in surprising behavior; a DNS label is \
             recommended: [{}]",
            complaints.join(" ")
        ));
    }
}

/// Whether a write makes the object or changes its spec. Other writes are spared the warnings.
pub(super) fn is_new_generation(object: &Value, write: &Write<'_>) -> bool {
    write.part == Part::Main && write.old.is_none_or(|old| old.meta()["generation"] != object.meta()["generation"])
}

pub(super) fn warn_of_template(object: &Value, path: &str, write: &Write<'_>, warnings: &mut Vec<String>) {
    if is_new_generation(object, write) {
        Field::read(object, |object| pod_spec::warnings::warn(object.get(path), warnings));
    }
}
