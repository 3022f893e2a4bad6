//! Where a container sees volumes: as directories or as block devices.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    files::{descending_path, has_backstep},
    volumes::Volumes,
};
use crate::{object::Json, validation::Field};

pub(super) fn validate(container: Field<'_>, volumes: &Volumes<'_>) {
    let (mounts, devices) = (container.get("volumeMounts"), container.get("volumeDevices"));
    let mut paths = HashSet::new();
    for mount in mounts.each() {
        find_volume(mount.get("name"), volumes);
        let path = mount.get("mountPath");
        path.required();
        if !paths.insert(path.text().to_owned()) {
            path.invalid("must be unique");
        }
        // Kubernetes leaves the index out of most of these paths.
        let unindexed = mounts.holding(mount.value);
        unindexed.get("subPath").format(descending_path);
        if mount.get("subPath").is_set() && mount.get("subPathExpr").is_set() {
            mount.get("subPathExpr").invalid("subPathExpr and subPath are mutually exclusive");
        }
        unindexed.get("subPathExpr").format(descending_path);
        validate_propagation(unindexed, container.at("securityContext.privileged") == true);
    }
    if devices.is_set() {
        refuse_shared(mounts, "mountPath", &devices, "devicePath", "volumeDevices");
        validate_devices(devices, volumes);
        refuse_shared(devices, "devicePath", &mounts, "mountPath", "volumeMounts");
    }
}

fn find_volume<'a>(name: Field<'_>, volumes: &Volumes<'a>) -> Option<&'a Value> {
    name.required();
    let volume = volumes.get(name.text()).copied();
    if volume.is_none() {
        name.report(|path, name, problems| problems.not_found(path, name));
    }
    volume
}

fn validate_propagation(mount: Field<'_>, is_privileged: bool) {
    let (propagation, recursive) = (mount.get("mountPropagation"), mount.get("recursiveReadOnly"));
    propagation.one_of(&["Bidirectional", "HostToContainer", "None"]);
    if *propagation == "Bidirectional" && !is_privileged {
        propagation.forbidden("Bidirectional mount propagation is available only to privileged containers");
    }
    recursive.one_of(&["Disabled", "Enabled", "IfPossible"]);
    if matches!(recursive.text(), "Enabled" | "IfPossible") {
        if mount["readOnly"] != true {
            recursive.forbidden("may only be specified when readOnly is true");
        }
        if propagation.is_set() && *propagation != "None" {
            recursive.forbidden("may only be specified when mountPropagation is None or not specified");
        }
    }
}

fn validate_devices(devices: Field<'_>, volumes: &Volumes<'_>) {
    let (mut names, mut paths) = (HashSet::new(), HashSet::new());
    for device in devices.each() {
        let (name, path) = (device.get("name"), device.get("devicePath"));
        if !name.is_blank() && !names.insert(name.text().to_owned()) {
            name.invalid("must be unique");
        }
        let is_claim = |volume: &Value| volume["persistentVolumeClaim"].is_object() || volume["ephemeral"].is_object();
        if find_volume(name, volumes).is_some_and(|volume| !is_claim(volume)) {
            name.invalid("can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode");
        }
        path.required();
        if has_backstep(path.text()) {
            path.invalid("can not contain backsteps ('..')");
        } else if !paths.insert(path.text().to_owned()) {
            path.invalid("must be unique");
        }
    }
}

/// Nothing is both a mount and a device.
fn refuse_shared(own: Field<'_>, own_path: &str, others: &Value, other_path: &str, title: &str) {
    let all = |field: &str| others.items().iter().map(|other| other[field].text()).collect::<HashSet<_>>();
    let (names, paths) = (all("name"), all(other_path));
    for item in own.each() {
        if names.contains(item["name"].text()) {
            item.get("name").invalid(format_args!("must not already exist in {title}"));
        }
        if paths.contains(item[own_path].text()) {
            item.get(own_path).invalid(format_args!("must not already exist as a path in {title}"));
        }
    }
}
