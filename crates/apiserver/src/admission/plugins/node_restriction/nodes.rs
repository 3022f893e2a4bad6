//! A node may not draw Pods to itself with labels or taints that others trust, nor get itself collected.

use super::{Operation, Restricted, Verdict, changed_labels, ensure};
use crate::object::Json;

/// The labels of Kubernetes that a kubelet sets, besides those in [`KUBELET_DOMAINS`].
const KUBELET_LABELS: [&str; 10] = [
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];
const KUBELET_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const RESERVED_DOMAINS: [&str; 2] = ["k8s.io", "kubernetes.io"];

pub(super) fn check(write: &Restricted<'_>) -> Verdict {
    let (node, attempt) = (write.node, write.admitting.attempt);
    let may = |holds, what: &str| ensure(holds, format_args!("node {node:?} is not allowed to {what}"));
    may(attempt.name == node, &format!("modify node {:?}", attempt.name))?;
    let source = write.new.at("spec.configSource");
    let reserved = changed_labels(write).filter(|label| is_reserved(label)).collect::<Vec<_>>().join(", ");
    match attempt.operation {
        Operation::Create => {
            may(source.is_null(), "create pods with a non-nil configSource")?;
            may(reserved.is_empty(), &format!("set the following labels: {reserved}"))
        }
        Operation::Update => {
            let is_known = source.is_null() || source == write.old.at("spec.configSource");
            may(is_known, "update configSource to a new non-nil configSource")?;
            may(write.keeps_list("spec.taints"), "modify taints")?;
            may(write.keeps_list("metadata.ownerReferences"), "modify ownerReferences")?;
            ensure(reserved.is_empty(), format_args!("is not allowed to modify labels: {reserved}"))
        }
        Operation::Delete => Ok(()),
    }
}

fn is_reserved(label: &str) -> bool {
    let Some((domain, _)) = label.split_once('/') else { return false };
    let is_under =
        |parent: &str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    RESERVED_DOMAINS.into_iter().any(is_under)
        && !KUBELET_DOMAINS.into_iter().any(is_under)
        && !KUBELET_LABELS.contains(&label)
}
