//! What the kinds that keep Pods running have in common.

use coracle_schema::{Path, selector::LabelSelector};
use serde_json::Value;

use super::{Write, pod_spec};
use crate::{
    metadata,
    object::Json,
    scale::selector_text,
    table::{Column, or_none},
    validation::Problems,
};

pub(super) const CONTAINERS: Column = Column::text("Containers", |workload, _| joined(workload, "name")).wide();
pub(super) const IMAGES: Column = Column::text("Images", |workload, _| joined(workload, "image")).wide();
pub(super) const SELECTOR: Column =
    Column::text("Selector", |workload, _| or_none(&selector_text(workload.at("spec.selector")))).wide();

fn joined(workload: &Value, field: &str) -> Value {
    let containers = workload.at("spec.template.spec.containers").items();
    containers.iter().map(|container| container[field].text()).collect::<Vec<_>>().join(",").into()
}

pub(super) fn validate(workload: &Value, write: &Write<'_>, problems: &mut Problems) {
    let (spec, selector) = (&workload["spec"], workload.at("spec.selector"));
    for field in ["replicas", "minReadySeconds", "revisionHistoryLimit"] {
        problems.non_negative(format_args!("spec.{field}"), &spec[field]);
    }
    let labels = spec.at("template.metadata.labels");
    match selector_text(selector).parse::<LabelSelector>() {
        _ if selector.is_null() => problems.required("spec.selector", ""),
        Err(_) => problems.invalid("spec.selector", selector, "invalid label selector"),
        Ok(parsed) if parsed.is_empty() => {
            let detail = format_args!("empty selector is invalid for {}", workload["kind"].text().to_lowercase());
            problems.invalid("spec.selector", selector, detail);
        }
        Ok(_) => {}
    }
    let mismatched = |parsed: LabelSelector| !parsed.matches(|key| labels[key].as_str());
    if selector.is_null() || selector_text(selector).parse().is_ok_and(mismatched) {
        problems.invalid("spec.template.metadata.labels", labels, "`selector` does not match template `labels`");
    }
    validate_template(&spec["template"], &["Always"], problems);
    if let Some(old) = write.old {
        problems.immutable("spec.selector", workload, old);
    }
}

pub(super) fn validate_template(template: &Value, restart_policies: &[&str], problems: &mut Problems) {
    metadata::validate_labels("spec.template.labels", template.at("metadata.labels"), problems);
    metadata::validate_annotations("spec.template.annotations", template.at("metadata.annotations"), problems);
    pod_spec::validate(&template["spec"], &Path::ROOT.field("spec.template.spec"), problems);
    problems.one_of("spec.template.spec.restartPolicy", template.at("spec.restartPolicy").text(), restart_policies);
}

/// No count is negative, and none of `subsets` exceeds the number of replicas.
pub(super) fn validate_status(status: &Value, subsets: &[&str], problems: &mut Problems) {
    for (field, count) in status.entries() {
        problems.non_negative(format_args!("status.{field}"), count);
    }
    for field in subsets.iter().filter(|field| status[field].int() > status["replicas"].int()) {
        problems.invalid(format_args!("status.{field}"), &status[field], "cannot be greater than status.replicas");
    }
    if status["availableReplicas"].int() > status["readyReplicas"].int() {
        problems.invalid(
            "status.availableReplicas",
            &status["availableReplicas"],
            "cannot be greater than readyReplicas",
        );
    }
}
