use coracle_schema::{names, time};
use serde_json::Value;

use super::{
    ATTRIBUTES_CLASS, STATUS, STORAGE_CLASS, VOLUME_MODE, access_modes,
    claim_spec::{VOLUME_MODES, validate_access_modes, validate_size},
    class_annotation_warning, sources,
};
use crate::{
    kinds::{
        Part, Rules, Write, cells,
        workloads::{node_label_deprecation, validate_node_selector},
    },
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const TRANSITION: &str = "status.lastPhaseTransitionTime";
const RECLAIM_POLICY: &str = "persistentVolumeReclaimPolicy";
const MOUNT_OPTIONS: &str = "volume.beta.kubernetes.io/mount-options";
const RENAMED_LABELS: [(&str, &str); 5] = [
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
];
/// Each source that no longer works: its field, its name in the warning, and two minor versions.
const RETIRED: [(&str, &str, u8, u8); 6] = [
    ("cephfs", "cephfs", 28, 31),
    ("photonPersistentDisk", "photonPersistentDisk", 11, 16),
    ("scaleIO", "scaleIO", 16, 22),
    ("storageos", "storageOS", 22, 25),
    ("glusterfs", "glusterfs", 25, 26),
    ("rbd", "rbd", 28, 31),
];

pub(super) struct Volume;

impl Rules for Volume {
    fn prepare(&self, volume: &mut Value, write: &Write<'_>) {
        volume.child("status").set_default("phase", "Pending");
        let old = write.old.unwrap_or(&Value::Null);
        if volume.at(TRANSITION).is_null() || volume.at(TRANSITION) == old.at(TRANSITION) {
            let is_same_phase = volume.at("status.phase") == old.at("status.phase");
            let now = || time::format(write.now).into();
            volume.set_at(TRANSITION, if is_same_phase { old.at(TRANSITION).clone() } else { now() });
        }
    }

    fn validate(&self, volume: &Value, write: &Write<'_>, problems: &mut Problems) {
        if write.part == Part::Main {
            problems.of(volume, |volume| {
                validate_spec(volume.get("spec"), volume.name());
                if let Some(old) = write.old {
                    validate_update(volume, &old["spec"]);
                }
            });
        }
    }

    fn warn(&self, volume: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        if write.part == Part::Main {
            Field::read(volume, |volume| warn(volume, warnings));
        }
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Capacity", |volume, _| cells::text(volume, "spec.capacity.storage")),
                Column::text("Access Modes", |volume, _| access_modes(volume.at("spec.accessModes"))),
                Column::text("Reclaim Policy", |volume, _| cells::text(&volume["spec"], RECLAIM_POLICY)),
                STATUS,
                Column::text("Claim", |volume, _| match volume.at("spec.claimRef") {
                    Value::Null => "".into(),
                    claim => format!("{}/{}", claim["namespace"].text(), claim["name"].text()).into(),
                }),
                STORAGE_CLASS,
                ATTRIBUTES_CLASS,
                Column::text("Reason", |volume, _| cells::text(volume, "status.reason")),
                AGE,
                VOLUME_MODE,
            ]
        }
    }
}

fn validate_spec(spec: Field<'_>, name: &str) {
    validate_access_modes(spec.get("accessModes"), "");
    let capacity = spec.get("capacity");
    capacity.required();
    if !capacity.entries().map(|(name, _)| name).eq(["storage"]) {
        capacity.unsupported(&["storage"]);
    }
    capacity.each_entry().for_each(|(_, size)| validate_size(size));
    spec.get(RECLAIM_POLICY).one_of(&["Delete", "Recycle", "Retain"]);
    match spec.get("nodeAffinity.required") {
        required if required.is_set() => validate_node_selector(required),
        required if spec.get("nodeAffinity").is_set() => required.missing("must specify required node constraints"),
        _ => {}
    }
    sources::validate(spec, name);
    let path = spec.at("hostPath.path").text();
    if spec[RECLAIM_POLICY] == "Recycle"
        && path.starts_with('/')
        && path.split('/').all(|step| matches!(step, "" | "." | ".."))
    {
        spec.get(RECLAIM_POLICY).forbidden("may not be 'recycle' for a hostPath mount of '/'");
    }
    spec.get("storageClassName").format(names::dns_subdomain);
    spec.get("volumeMode").one_of(&VOLUME_MODES);
    if let Some(class) = spec.get("volumeAttributesClassName").if_set() {
        class.required_format(names::dns_subdomain);
        if !spec.get("csi").is_set() {
            spec.get("csi").missing("has to be specified when using volumeAttributesClassName");
        }
    }
}

fn validate_update(volume: Field<'_>, old: &Value) {
    const ADDED_LATER: &str = "csi.controllerExpandSecretRef";
    let mut spec = volume["spec"].clone();
    if old.at(ADDED_LATER).is_null() {
        spec.set_at(ADDED_LATER, Value::Null);
    }
    if sources::SOURCES.iter().any(|source| spec[source] != old[source]) {
        volume.get("spec.persistentvolumesource").forbidden("spec.persistentvolumesource is immutable after creation");
    }
    volume.get("volumeMode").holding(&spec["volumeMode"]).immutable(&old["volumeMode"]);
    let (affinity, old_affinity) = (&spec["nodeAffinity"], &old["nodeAffinity"]);
    if !old_affinity.is_null() && !is_same_but_for_labels(old_affinity, affinity) {
        let detail = "field is immutable, except for updating from beta label to GA";
        volume.get("nodeAffinity").holding(affinity).invalid(detail);
    }
    if spec["volumeAttributesClassName"].is_null() && !old["volumeAttributesClassName"].is_null() {
        volume.get("spec.volumeAttributesClassName").forbidden("update from non-nil value to nil is forbidden");
    }
}

/// Whether two parts of a node affinity differ at most in that a beta label has become its successor.
fn is_same_but_for_labels(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_same_but_for_labels(old, new))
        }
        (Value::Object(fields), Value::Object(new_fields)) => {
            let is_renamed = RENAMED_LABELS.contains(&(old["key"].text(), new["key"].text()));
            fields.len() == new_fields.len()
                && fields
                    .iter()
                    .all(|(name, old)| name == "key" && is_renamed || is_same_but_for_labels(old, &new[name]))
        }
        _ => old == new,
    }
}

fn warn(volume: Field<'_>, warnings: &mut Vec<String>) {
    warnings.extend(class_annotation_warning(&volume));
    if !volume.meta()["annotations"][MOUNT_OPTIONS].is_null() {
        let advice = r#"deprecated since v1.31; use "mountOptions" attribute instead"#;
        warnings.push(format!("metadata.annotations[{MOUNT_OPTIONS}]: {advice}"));
    }
    if volume["spec"][RECLAIM_POLICY] == "Recycle" {
        let advice = "Instead, the recommended approach is to use dynamic provisioning.";
        warnings.push(format!("spec.{RECLAIM_POLICY}: The Recycle reclaim policy is deprecated. {advice}"));
    }
    for term in volume.get("spec.nodeAffinity.required.nodeSelectorTerms").each() {
        warnings.extend(term.get("matchExpressions").each().filter_map(|expression| {
            let key = expression.get("key");
            Some(format!("{key}: {} is {}", key.text(), node_label_deprecation(key.text())?))
        }));
    }
    for (_, name, since, until) in RETIRED.into_iter().filter(|(field, ..)| !volume["spec"][field].is_null()) {
        warnings.push(format!("spec.{name}: deprecated in v1.{since}, non-functional in v1.{until}+"));
    }
}
