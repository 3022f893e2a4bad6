//! The list of a Pod's volumes.

use std::collections::{HashMap, HashSet};

use coracle_schema::names;
use serde_json::Value;

use super::volume_sources::validate_volume_source;
use crate::{
    kinds::workloads::passes,
    object::{Json, Object},
    validation::Field,
};

/// The valid volumes, by name. Only these can be mounted.
pub(super) type Volumes<'a> = HashMap<&'a str, &'a Value>;

/// In the order in which Kubernetes looks for them: it checks the first, and refuses the rest.
const SOURCES: [&str; 29] = [
    "emptyDir",
    "hostPath",
    "gitRepo",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "secret",
    "nfs",
    "iscsi",
    "glusterfs",
    "flocker",
    "persistentVolumeClaim",
    "rbd",
    "cinder",
    "cephfs",
    "quobyte",
    "downwardAPI",
    "fc",
    "flexVolume",
    "configMap",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "storageos",
    "projected",
    "scaleIO",
    "csi",
    "ephemeral",
];

pub(super) fn validate<'a>(volumes: Field<'a>, pod: Option<&Value>) -> Volumes<'a> {
    // A longer name is refused anyway, and would be copied for each volume.
    let pod_name = pod.map(Object::name).filter(|name| (1..=253).contains(&name.len()));
    let ephemeral = volumes.value.items().iter().filter(|volume| volume["ephemeral"].is_object());
    let own_claims: HashSet<_> = ephemeral.filter_map(|volume| claim_name(pod_name, volume)).collect();
    let mut valid = Volumes::new();
    for (volume, value) in volumes.each().zip(volumes.value.items()) {
        let (name, is_valid) = (value["name"].text(), passes(value, |volume| validate_volume(volume, pod_name)));
        if !is_valid {
            validate_volume(volume, pod_name);
        }
        if valid.contains_key(name) {
            volume.get("name").duplicate();
        } else if is_valid {
            valid.insert(name, value);
        }
        let claim = volume.get("persistentVolumeClaim.claimName");
        if own_claims.contains(claim.text()) {
            claim.invalid("must not reference a PVC that gets created for an ephemeral volume");
        }
    }
    valid
}

/// The name of the claim that is made for an ephemeral volume.
fn claim_name(pod_name: Option<&str>, volume: &Value) -> Option<String> {
    Some(format!("{}-{}", pod_name?, volume["name"].text()))
}

fn validate_volume(volume: Field<'_>, pod_name: Option<&str>) {
    let name = volume.get("name");
    let given: Vec<_> = volume.entries().filter(|(_, source)| !source.is_null()).map(|(name, _)| &**name).collect();
    let mut sources = SOURCES.into_iter().filter(|source| given.contains(source));
    match sources.next() {
        None => volume.missing("must specify a volume type"),
        Some(source) => {
            let blamed = if source == "gcePersistentDisk" { "persistentDisk" } else { source };
            validate_volume_source(source, volume.get(blamed).holding(&volume[source]));
            if let Some(claim) = claim_name(pod_name.filter(|_| source == "ephemeral" && !name.is_blank()), &volume) {
                for complaint in names::dns_subdomain(&claim) {
                    name.invalid(format_args!("PVC name {claim:?}: {complaint}"));
                }
            }
        }
    }
    for extra in sources {
        // The spellings that Kubernetes reports.
        let blamed = match extra {
            "cephfs" => "cephFS",
            "downwardAPI" => "downwarAPI",
            other => other,
        };
        volume.get(blamed).forbidden("may not specify more than 1 volume type");
    }
    if volume.get("iscsi.initiatorName").is_set()
        && name.text().len() + volume.at("iscsi.targetPortal").text().len() > 63
    {
        name.invalid(
            "Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is \
             specified.",
        );
    }
    name.required_format(names::dns_label);
}
