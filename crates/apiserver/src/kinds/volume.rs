use serde_json::Value;

use super::{Rules, Write};
use crate::object::{Json, Object};

/// PersistentVolumes and their claims.
pub(super) struct Volume;

impl Rules for Volume {
    fn prepare(&self, object: &mut Value, write: &Write<'_>) {
        object.child("status").set_default("phase", "Pending");
        if write.old.is_none() && object["kind"] == "PersistentVolume" {
            object.set_at("status.lastPhaseTransitionTime", object.meta()["creationTimestamp"].clone());
        }
    }
}
