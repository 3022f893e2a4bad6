use coracle_schema::names;
use serde_json::Value;

use super::{claim_spec::validate_access_modes, sources};
use crate::{
    kinds::{Rules, Write, cells},
    object::Json,
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const ONE_SOURCE: &str = "must specify exactly one of inlineVolumeSpec and persistentVolumeName";
const INLINE: &str = "in the context of inline volumes";

pub(super) struct Attachment;

impl Rules for Attachment {
    fn prepare(&self, attachment: &mut Value, _: &Write<'_>) {
        // They are behind a feature gate.
        attachment.set_at("status.attachError.errorCode", Value::Null);
        attachment.set_at("status.detachError.errorCode", Value::Null);
    }

    fn validate(&self, attachment: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(attachment, |attachment| {
            let spec = attachment.get("spec");
            validate_source(spec.get("source"));
            spec.get("nodeName").format(names::dns_subdomain);
            if let Some(old) = write.old {
                spec.get("attacher").required();
                spec.immutable(&old["spec"]);
            } else {
                sources::validate_driver_name(spec.get("attacher"));
                spec.get("source.persistentVolumeName").format(names::dns_subdomain);
            }
            attachment.get("status.attachmentMetadata").max_total_bytes(256 << 10);
            attachment.get("status.attachError.message").max_bytes(1024);
            attachment.get("status.detachError.message").max_bytes(1024);
        });
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Attacher", |attachment, _| cells::text(attachment, "spec.attacher")),
                Column::text("PV", |attachment, _| cells::text(attachment, "spec.source.persistentVolumeName")),
                Column::text("Node", |attachment, _| cells::text(attachment, "spec.nodeName")),
                Column::text("Attached", |attachment, _| cells::flag(attachment, "status.attached")).typed("boolean"),
                AGE,
            ]
        }
    }
}

fn validate_source(source: Field<'_>) {
    match (source.get("inlineVolumeSpec").if_set(), source.get("persistentVolumeName").if_set()) {
        (None, None) => source.missing(ONE_SOURCE),
        (Some(_), Some(_)) => source.forbidden(ONE_SOURCE),
        (None, Some(name)) => _ = name.required(),
        (Some(spec), None) => validate_inline(spec),
    }
}

fn validate_inline(spec: Field<'_>) {
    for field in ["claimRef", "capacity", "nodeAffinity", "storageClassName"] {
        spec.get(field).must_be_unset(format_args!("may not be specified {INLINE}"));
    }
    if !spec.get("csi").is_set() {
        spec.get("csi").missing(&format!("has to be specified {INLINE}"));
    }
    validate_access_modes(spec.get("accessModes"), "");
    for (field, only) in [("persistentVolumeReclaimPolicy", "Retain"), ("volumeMode", "Filesystem")] {
        if spec[field] != only {
            spec.get(field).must_be_unset(format_args!("may only be {only} {INLINE}"));
        }
    }
    sources::validate(spec, "");
}
