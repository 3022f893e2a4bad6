//! The labels of Nodes that should no longer be selected on.

/// Each label, the minor version that deprecated it, and its successor.
const REPLACED: [(&str, u8, &str); 5] = [
    ("beta.kubernetes.io/arch", 14, "kubernetes.io/arch"),
    ("beta.kubernetes.io/instance-type", 17, "node.kubernetes.io/instance-type"),
    ("beta.kubernetes.io/os", 14, "kubernetes.io/os"),
    ("failure-domain.beta.kubernetes.io/region", 17, "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", 17, "topology.kubernetes.io/zone"),
];

pub(super) fn deprecation(label: &str) -> Option<String> {
    Some(match label {
        "app.kubernetes.io/created-by" => "deprecated since v1.9".into(),
        "node-role.kubernetes.io/master" => r#"use "node-role.kubernetes.io/control-plane" instead"#.into(),
        "scheduler.alpha.kubernetes.io/preferAvoidPods" => {
            "deprecated since v1.22; use Taints and Tolerations instead".into()
        }
        _ => {
            let (_, since, successor) = REPLACED.iter().find(|(old, ..)| *old == label)?;
            format!("deprecated since v1.{since}; use {successor:?} instead")
        }
    })
}
