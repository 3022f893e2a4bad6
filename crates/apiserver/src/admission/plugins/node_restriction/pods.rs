//! A node makes only mirror Pods, and reports on, evicts and deletes only its own Pods.

use serde_json::Value;

use super::{Operation, Refusal, Restricted, Verdict, changed_labels, ensure};
use crate::{
    auth::node::references::{self, MIRROR},
    object::{Json, Object},
};

/// Sources of volumes that refer to objects other than by a Secret's or a ConfigMap's name, and what they refer to.
const VOLUME_SOURCES: [(&str, &str); 7] = [
    ("azureFile", "secrets (via azureFile volumes)"),
    ("configMap", "configmaps (via configmap volumes)"),
    ("csi", "csidrivers (via CSI volumes)"),
    ("ephemeral", "persistentvolumeclaims (via ephemeral volumes)"),
    ("glusterfs", "endpoints (via glusterFS volumes)"),
    ("persistentVolumeClaim", "persistentvolumeclaims"),
    ("secret", "secrets (via secret volumes)"),
];
const PROJECTED_SOURCES: [(&str, &str); 5] = [
    ("clusterTrustBundle", "clustertrustbundles"),
    ("configMap", "configmaps (via projected volumes)"),
    ("podCertificate", "podcertificates"),
    ("secret", "secrets (via projected volumes)"),
    ("serviceAccountToken", "serviceaccounts (via projected volumes)"),
];

pub(super) fn check(write: &Restricted<'_>) -> Result<(), Refusal> {
    let (node, attempt) = (write.node, write.admitting.attempt);
    let verdict = match (attempt.subresource, attempt.operation) {
        ("", Operation::Create) => return create(write),
        ("", Operation::Update) => {
            Err(format!(r#"unexpected operation "UPDATE", node {node:?} can only create and delete mirror pods"#))
        }
        ("", Operation::Delete) => ensure(
            write.hosts(write.old),
            format_args!("node {node:?} can only delete pods with spec.nodeName set to itself"),
        ),
        ("status", _) => status(write),
        ("eviction", _) => ensure(
            write.hosts(&write.pod(attempt.name)?),
            format_args!("node {node} can only evict pods with spec.nodeName set to itself"),
        ),
        (other, _) => Err(format!("unexpected pod subresource {other:?}, only 'status' and 'eviction' are allowed")),
    };
    Ok(verdict?)
}

fn create(write: &Restricted<'_>) -> Result<(), Refusal> {
    let Restricted { node, new: pod, .. } = *write;
    let not_mirror = format_args!("pod does not have {MIRROR:?} annotation, node {node:?} can only create mirror pods");
    ensure(references::is_mirror(pod), not_mirror)?;
    let needs =
        |holds, what: &str| ensure(holds, format_args!("node {node:?} can only create pods with {what} set to itself"));
    needs(write.hosts(pod), "spec.nodeName")?;

    let owners = pod.meta()["ownerReferences"].items();
    needs(owners.len() <= 1, "a single owner reference")?;
    let owner = owners.first().unwrap_or(&Value::Null);
    needs(owner["apiVersion"] == "v1" && owner["kind"] == "Node" && owner["name"] == node, "an owner reference")?;
    needs(owner["controller"] == true, "a controller owner reference")?;
    let blocking = format_args!("node {node:?} must not set blockOwnerDeletion on an owner reference");
    ensure(owner["blockOwnerDeletion"] != true, blocking)?;
    let registered = write.admitting.find("nodes", node).ok_or_else(|| Refusal::Missing("node", node.into()))?;
    let (given, actual) = (owner["uid"].text(), registered.meta()["uid"].text());
    ensure(given == actual, format_args!("node {node} UID mismatch: expected {given} got {actual}"))?;

    match first_reference(&pod["spec"]) {
        Some(what) => Err(format!("node {node:?} can not create pods that reference {what}").into()),
        None => Ok(()),
    }
}

fn first_reference(spec: &Value) -> Option<&'static str> {
    let among = |sources: &[(&str, &'static str)], holder: &Value| {
        sources.iter().find(|(field, _)| !holder[field].is_null()).map(|(_, what)| *what)
    };
    match () {
        () if !spec["serviceAccountName"].text().is_empty() => Some("serviceaccounts"),
        () if references::secrets(spec).next().is_some() => Some("secrets"),
        () if references::config_maps(spec).next().is_some() => Some("configmaps"),
        () if !spec["resourceClaims"].items().is_empty() => Some("resourceclaims"),
        () => spec["volumes"].items().iter().find_map(|volume| {
            let mut projected = volume.at("projected.sources").items().iter();
            among(&VOLUME_SOURCES, volume).or_else(|| projected.find_map(|source| among(&PROJECTED_SOURCES, source)))
        }),
    }
}

/// Labels would put the Pod behind a Service, and the status of a claim would let the node read that claim.
fn status(write: &Restricted<'_>) -> Verdict {
    const EXTENDED: &str = "status.extendedResourceClaimStatus";
    let must = |holds, rule: &str| ensure(holds, format_args!("node {:?} {rule}", write.node));
    must(write.hosts(write.old), "can only update pod status for pods with spec.nodeName set to itself")?;
    must(changed_labels(write).next().is_none(), "cannot update labels through pod status")?;
    // The spelling is that of Kubernetes.
    must(write.keeps_list("status.resourceClaimStatuses"), "cannot update resource claim statues")?;
    must(write.new.at(EXTENDED) == write.old.at(EXTENDED), "cannot update extended resource claim status")
}
