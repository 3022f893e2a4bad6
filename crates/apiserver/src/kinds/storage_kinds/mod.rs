//! Volumes, their claims, and the kinds of `storage.k8s.io`.

mod attachment;
mod capacity;
mod claim;
mod claim_spec;
mod classes;
mod csi_driver;
mod csi_node;
mod sources;
mod volume;

pub(crate) use claim_spec::validate_claim_spec;
use serde_json::Value;
pub(super) use sources::validate_driver_name;

use super::{Rules, cells};
use crate::{
    object::{Json, Object},
    table::Column,
};

const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

pub(super) fn rules(group: &str, plural: &str) -> Option<Box<dyn Rules>> {
    Some(match (group, plural) {
        ("", "persistentvolumeclaims") => Box::new(claim::Claim),
        ("", "persistentvolumes") => Box::new(volume::Volume),
        ("storage.k8s.io", "csidrivers") => Box::new(csi_driver::CsiDriver),
        ("storage.k8s.io", "csinodes") => Box::new(csi_node::CsiNode),
        ("storage.k8s.io", "csistoragecapacities") => Box::new(capacity::Capacity),
        ("storage.k8s.io", "storageclasses") => Box::new(classes::StorageClass),
        ("storage.k8s.io", "volumeattachments") => Box::new(attachment::Attachment),
        ("storage.k8s.io", "volumeattributesclasses") => Box::new(classes::AttributesClass),
        _ => return None,
    })
}

pub(super) fn defaults(name: &str, value: &mut Value) {
    match name {
        "PersistentVolume" => {
            value.child("spec").set_default("persistentVolumeReclaimPolicy", "Retain");
            value.child("spec").set_default("volumeMode", "Filesystem");
            value.child("status").set_default("phase", "Pending");
        }
        "PersistentVolumeClaim" => value.child("status").set_default("phase", "Pending"),
        "PersistentVolumeClaimSpec" => value.set_default("volumeMode", "Filesystem"),
        "StorageClass" => {
            value.set_default("reclaimPolicy", "Delete");
            value.set_default("volumeBindingMode", "Immediate");
        }
        "CSIDriverSpec" => csi_driver::defaults(value),
        _ => {}
    }
}

// The columns that volumes and claims share.
const STATUS: Column = Column::text("Status", |object, _| match object.is_marked() {
    true => "Terminating".into(),
    false => cells::text(object, "status.phase"),
});
const STORAGE_CLASS: Column = Column::text("StorageClass", |object, _| {
    cells::or(&object.meta()["annotations"][CLASS_ANNOTATION], object.at("spec.storageClassName").text())
});
const ATTRIBUTES_CLASS: Column = Column::text("VolumeAttributesClass", |object, _| {
    cells::or(object.at("spec.volumeAttributesClassName"), "<unset>")
});
const VOLUME_MODE: Column = Column::text("VolumeMode", |object, _| cells::text(object, "spec.volumeMode")).wide();

fn access_modes(modes: &Value) -> Value {
    let all =
        [("ReadWriteOnce", "RWO"), ("ReadOnlyMany", "ROX"), ("ReadWriteMany", "RWX"), ("ReadWriteOncePod", "RWOP")];
    let given = all.iter().filter(|(name, _)| modes.items().iter().any(|mode| mode == name));
    cells::joined(given.map(|(_, short)| short)).into()
}

fn class_annotation_warning(object: &Value) -> Option<String> {
    let advice = r#"deprecated since v1.8; use "storageClassName" attribute instead"#;
    object.meta()["annotations"]
        .get(CLASS_ANNOTATION)
        .map(|_| format!("metadata.annotations[{CLASS_ANNOTATION}]: {advice}"))
}
