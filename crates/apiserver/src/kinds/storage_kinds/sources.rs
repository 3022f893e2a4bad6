//! What a PersistentVolume is made of. Most sources are checked as they are in a Pod.

use coracle_schema::names;

use crate::{kinds::workloads::validate_volume_source, object::Json, validation::Field};

/// Where a volume has several, the first is the one that is checked.
pub(super) const SOURCES: [&str; 22] = [
    "hostPath",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "glusterfs",
    "flocker",
    "nfs",
    "rbd",
    "quobyte",
    "cephfs",
    "iscsi",
    "cinder",
    "fc",
    "flexVolume",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "scaleIO",
    "local",
    "storageos",
    "csi",
];

pub(super) fn validate(spec: Field<'_>, volume_name: &str) {
    let mut given = SOURCES.into_iter().filter(|name| spec.get(name).is_set()).peekable();
    if given.peek().is_none() {
        spec.missing("must specify a volume type");
    }
    for (index, name) in given.enumerate() {
        if index > 0 && name != "flexVolume" {
            spec.get(if name == "cephfs" { "cephFS" } else { name })
                .forbidden("may not specify more than 1 volume type");
            continue;
        }
        let source = spec.get(if name == "gcePersistentDisk" { "persistentDisk" } else { name }).holding(&spec[name]);
        match name {
            "csi" => validate_csi(source),
            "local" => validate_volume_source("hostPath", source),
            _ => validate_volume_source(name, source),
        }
        let has_secret = source.get("secretRef").is_set();
        match name {
            "azureFile" if source["secretNamespace"] == "" => source.get("secretNamespace").missing(""),
            "cinder" | "storageos" if has_secret => source.requires(&["secretRef.namespace"]),
            "glusterfs" => source.get("endpointsNamespace").format(names::dns_label),
            "iscsi" => validate_iscsi(source, volume_name),
            "local" if !spec.get("nodeAffinity").is_set() => {
                spec.get("nodeAffinity").missing("Local volume requires node affinity");
            }
            _ => {}
        }
    }
}

fn validate_iscsi(iscsi: Field<'_>, volume_name: &str) {
    let portal = &iscsi["targetPortal"];
    if iscsi.get("initiatorName").is_set() && volume_name.len() + portal.text().len() >= 64 {
        iscsi.get("targetportal").holding(portal).invalid(
            "Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName \
             is specified.",
        );
    }
    if iscsi.get("secretRef").is_set() {
        iscsi.requires(&["secretRef.name"]);
    }
}

pub(crate) fn validate_driver_name(driver: Field<'_>) {
    driver.required();
    driver.max_bytes(63);
    driver.format_of(driver.text(), |name| names::dns_subdomain(&name.to_lowercase()));
}

fn validate_csi(csi: Field<'_>) {
    validate_driver_name(csi.get("driver"));
    csi.get("volumeHandle").required();
    let secrets =
        ["controllerPublishSecretRef", "controllerExpandSecretRef", "nodePublishSecretRef", "nodeExpandSecretRef"];
    for secret in secrets.iter().filter_map(|field| csi.get(field).if_set()) {
        secret.get("name").required_format(names::dns_subdomain);
        secret.get("namespace").required_format(names::dns_label);
    }
}
