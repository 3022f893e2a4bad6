//! The groups of the Kubernetes project need an annotation that says who approved the API.

use jiff::Timestamp;
use serde_json::Value;

use super::naming;
use crate::{
    object::{Json, Object},
    validation::Problems,
};

const ANNOTATION: &str = "api-approved.kubernetes.io";
const POLICY: &str = "https://github.com/kubernetes/enhancements/pull/1111";

#[derive(Clone, Copy, PartialEq)]
enum Approval {
    Given,
    Bypassed,
    Missing,
    Malformed,
}

/// With an explanation. `None` for a group that needs none.
fn approval(definition: &Value) -> Option<(Approval, String)> {
    let group = format!(".{}", definition.at("spec.group").text());
    let text = definition.meta()["annotations"][ANNOTATION].text();
    let is_url = || {
        let has_host = text.split_once("://").is_some_and(|(_, rest)| !rest.is_empty() && !rest.starts_with('/'));
        has_host && super::schema::formats::is_request_uri(text)
    };
    let rule = format_args!("protected groups must have approval annotation {ANNOTATION:?}");
    (group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io")).then(|| match text {
        "" => (Approval::Missing, format!("{rule}, see {POLICY}")),
        _ if text.starts_with("unapproved") => (Approval::Bypassed, format!("not approved: {text:?}")),
        _ if is_url() => (Approval::Given, format!("approved in {text}")),
        _ => {
            let forms = r#"either a URL or a reason starting with "unapproved""#;
            (Approval::Malformed, format!("{rule} with {forms}, see {POLICY}"))
        }
    })
}

pub(super) fn check(definition: &Value, old: Option<&Value>, problems: &mut Problems) {
    let field = format_args!("metadata.annotations[{ANNOTATION}]");
    match approval(definition) {
        Some((state, _)) if old.and_then(approval).is_some_and(|(before, _)| before == state) => {}
        Some((Approval::Missing, detail)) => problems.required(field, &detail),
        Some((Approval::Malformed, detail)) => {
            problems.invalid(field, &definition.meta()["annotations"][ANNOTATION], detail)
        }
        _ => {}
    }
}

pub(super) fn set_condition(definition: &mut Value, now: Timestamp) {
    let Some((state, message)) = approval(definition) else { return };
    let reason = match state {
        Approval::Given => "ApprovedAnnotation",
        Approval::Bypassed => "UnapprovedAnnotation",
        Approval::Missing => "MissingAnnotation",
        Approval::Malformed => "InvalidAnnotation",
    };
    let condition = ("KubernetesAPIApprovalPolicyConformant", state == Approval::Given, reason, message.as_str());
    naming::set_condition(definition, condition, now);
}
