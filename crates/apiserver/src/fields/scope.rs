//! The fields that each path can write, and so own. Kubernetes publishes none of this.

use coracle_patch::managed::Scope;

use crate::{catalog::Resource, kinds::Part};

pub(super) fn scope(resource: &Resource, part: Part) -> Scope<'static> {
    let builtin = if resource.message.is_some() { resource.plural.as_str() } else { "" };
    Scope::AllBut(match (part, builtin) {
        (Part::Scale | Part::Resize | Part::EphemeralContainers, _) | (_, "servicecidrs") => &[],
        (Part::Main, "certificatesigningrequests") => &["spec", "status"],
        (Part::Main | Part::Finalize, _) if resource.subresource("status").is_some() => &["status"],
        (Part::Main | Part::Finalize, _) => &[],
        (Part::Approval, _) => &["spec", "status.certificate"],
        (Part::Status, "certificatesigningrequests") => &["spec", "status.conditions"],
        (Part::Status, "deployments") => &["spec", "metadata.labels"],
        (Part::Status, "pods") => &["spec", "metadata.deletionTimestamp", "metadata.ownerReferences"],
        (
            Part::Status,
            "apiservices"
            | "customresourcedefinitions"
            | "flowschemas"
            | "prioritylevelconfigurations"
            | "validatingadmissionpolicies"
            | "volumeattachments",
        ) => &["spec", "metadata"],
        (Part::Status, _) => &["spec"],
    })
}
