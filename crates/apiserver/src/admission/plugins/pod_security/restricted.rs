//! What the restricted standard adds to the baseline.

use serde_json::Value;

use super::{
    baseline::{added_capabilities, unconfined_seccomp},
    findings::{Findings, joined, listed, named, plural, uses},
};
use crate::object::Json;

const VOLUME_TYPES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

pub(super) fn check(findings: &mut Findings<'_>) {
    let minor = findings.minor;
    let is_linux = minor < 25 || findings.spec.at("os.name") != "windows";
    if is_linux && minor >= 8 {
        let who = findings.containers_with("allowPrivilegeEscalation", |setting| setting != false);
        findings.add(
            "allowPrivilegeEscalation != false",
            who.map(|who| format!("{who} must set securityContext.allowPrivilegeEscalation=false")),
        );
    }
    if is_linux && minor >= 22 {
        let keeping =
            findings.containers_with("capabilities.drop", |dropped| dropped.items().iter().all(|name| name != "ALL"));
        let keeping = keeping.map(|who| format!(r#"{who} must set securityContext.capabilities.drop=["ALL"]"#));
        let adding = added_capabilities(findings, |name| name == "NET_BIND_SERVICE");
        findings.add("unrestricted capabilities", joined(keeping.into_iter().chain(adding), "; "));
    }
    findings.add("restricted volume types", volumes(findings.spec));
    let explicit = findings
        .setters("runAsNonRoot", |setting| setting == false)
        .map(|who| format!("{who} must not set securityContext.runAsNonRoot=false"));
    findings.add("runAsNonRoot != true", explicit.or_else(|| unset(findings, "runAsNonRoot", "=true")));
    if minor >= 23 {
        findings.add(
            "runAsUser=0",
            findings.setters("runAsUser", |user| user == 0).map(|who| format!("{who} must not set runAsUser=0")),
        );
    }
    if is_linux && minor >= 19 {
        let missing = || unset(findings, "seccompProfile.type", r#" to "RuntimeDefault" or "Localhost""#);
        findings.add("seccompProfile", unconfined_seccomp(findings).or_else(missing));
    }
}

/// For a setting that each container must have, or take from the Pod.
fn unset(findings: &Findings<'_>, path: &str, wanted: &str) -> Option<String> {
    let who = findings.containers_with(path, Value::is_null).filter(|_| findings.pod_setting(path).is_null())?;
    Some(format!("pod or {who} must set securityContext.{path}{wanted}"))
}

fn volumes(spec: &Value) -> Option<String> {
    let restricted_type = |volume: &Value| {
        let source = volume.entries().map(|(field, _)| field.as_str()).find(|field| *field != "name");
        source.filter(|source| !VOLUME_TYPES.contains(source)).map(Value::from)
    };
    let who = named("volume", spec["volumes"].items().iter().filter(|volume| restricted_type(volume).is_some()))?;
    let (count, types) = listed(&Vec::from_iter(spec["volumes"].items().iter().filter_map(restricted_type)));
    Some(format!("{who} {} {} {types}", uses(&who), plural("restricted volume type", count)))
}
