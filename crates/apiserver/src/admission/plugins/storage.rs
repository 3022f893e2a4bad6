//! StorageObjectInUseProtection and PersistentVolumeClaimResize.

use serde_json::Value;

use super::{
    Admitting, Verdict,
    amounts::Amount,
    classes::{BETA_STORAGE_CLASS, STORAGE_CLASSES},
};
use crate::object::{Json, Object};

pub(super) fn protect(admitting: &Admitting<'_>, object: &mut Value) -> Verdict {
    let finalizer = match object["kind"].text() {
        "PersistentVolumeClaim" => "kubernetes.io/pvc-protection",
        "PersistentVolume" => "kubernetes.io/pv-protection",
        _ => "kubernetes.io/vac-protection",
    };
    if admitting.is_create() && !object.has_finalizer(finalizer) {
        object.set_finalizer(finalizer, true);
    }
    Ok(())
}

pub(super) fn class_of(claim: &Value) -> &str {
    claim.meta()["annotations"][BETA_STORAGE_CLASS].as_str().unwrap_or_else(|| claim.at("spec.storageClassName").text())
}

pub(super) fn check_resize(admitting: &Admitting<'_>, claim: &Value) -> Verdict {
    let size = |claim: &Value| Amount::of(claim.at("spec.resources.requests.storage")).map_or(0, |size| size.milli);
    let Some(old) = admitting.attempt.old.filter(|old| admitting.is_whole() && size(claim) > size(old)) else {
        return Ok(());
    };
    let class = admitting.find(STORAGE_CLASSES, class_of(claim)).filter(|_| class_of(claim) == class_of(old));
    if old.at("status.phase") != "Bound" {
        Err("Only bound persistent volume claims can be expanded".into())
    } else if class.is_none_or(|class| class["allowVolumeExpansion"] != true) {
        Err("only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize".into())
    } else {
        Ok(())
    }
}
