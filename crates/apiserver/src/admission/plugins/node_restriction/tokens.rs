//! A node gets only tokens that die with one of its Pods, for an audience that the Pod has a use for.

use serde_json::Value;

use super::{CLAIMS, Refusal, Restricted, Verdict, ensure};
use crate::{
    auth::{self, Access, node::references},
    object::{Json, Object},
};

/// The volume sources that a CSI driver has taken over.
const MIGRATED: [(&str, &str); 7] = [
    ("awsElasticBlockStore", "ebs.csi.aws.com"),
    ("azureDisk", "disk.csi.azure.com"),
    ("azureFile", "file.csi.azure.com"),
    ("cinder", "cinder.csi.openstack.org"),
    ("gcePersistentDisk", "pd.csi.storage.gke.io"),
    ("portworxVolume", "pxd.portworx.com"),
    ("vsphereVolume", "csi.vsphere.vmware.com"),
];

pub(super) fn check(write: &Restricted<'_>) -> Result<(), Refusal> {
    let bound = write.new.at("spec.boundObjectRef");
    let [api_version, kind, name, uid] = ["apiVersion", "kind", "name", "uid"].map(|field| bound[field].text());
    ensure((api_version, kind) == ("v1", "Pod") && !name.is_empty(), "node requested token not bound to a pod")?;
    ensure(!uid.is_empty(), "node requested token with a pod binding without a uid")?;
    let pod = write.pod(name)?;
    let replaced = format_args!(
        "the UID in the bound object reference ({uid}) does not match the UID in record. \
         The object might have been deleted and then recreated"
    );
    ensure(pod.meta()["uid"] == uid, replaced)?;
    ensure(write.hosts(&pod), "node requested token bound to a pod scheduled on a different node")?;
    Ok(check_audience(write, &pod)?)
}

fn check_audience(write: &Restricted<'_>, pod: &Value) -> Verdict {
    let audience = match write.new.at("spec.audiences").items() {
        [] => "",
        [only] => only.text(),
        _ => return Err("node may only request 0 or 1 audiences".into()),
    };
    let is_for_audience = |request: &Value| !request.is_null() && request["audience"].text() == audience;
    if references::projections(&pod["spec"]).any(|source| is_for_audience(&source["serviceAccountToken"])) {
        return Ok(());
    }
    let mut faults = Vec::new();
    for volume in pod.at("spec.volumes").items() {
        match driver_of(write, pod, volume) {
            Ok(driver) if driver.at("spec.tokenRequests").items().iter().any(is_for_audience) => return Ok(()),
            Err(fault) if !faults.contains(&fault) => faults.push(fault),
            _ => {}
        }
    }
    match &faults[..] {
        [] => {}
        [only] => return Err(format!("error validating audience {audience:?}: {only}")),
        all => return Err(format!("error validating audience {audience:?}: [{}]", all.join(", "))),
    }
    let attempt = write.admitting.attempt;
    let (verb, user) = ("request-serviceaccounts-token-audience", attempt.request.user);
    let access =
        Access { verb, resource: audience, namespace: attempt.namespace, name: attempt.name, ..Access::default() };
    let cause = format_args!(
        "audience {audience:?} not found in pod spec volume, {} is not authorized to request tokens for this audience",
        user.name
    );
    ensure(auth::allows(write.admitting.server, user, &access), cause)
}

/// The CSIDriver that mounts a Pod's volume, or null. The error names an object that is missing.
fn driver_of(write: &Restricted<'_>, pod: &Value, volume: &Value) -> Result<Value, String> {
    let missing = |kind: &str, name: &str| format!("{kind} {name:?} not found");
    let persistent;
    let source = match references::claim_name(pod, volume) {
        Some(name) => {
            let claim = write.neighbour(CLAIMS, &name).ok_or_else(|| missing("persistentvolumeclaim", &name))?;
            let name = claim.at("spec.volumeName").text();
            persistent =
                write.admitting.find("persistentvolumes", name).ok_or_else(|| missing("persistentvolume", name))?;
            &persistent["spec"]
        }
        None => volume,
    };
    let migrated = MIGRATED.into_iter().find(|(field, _)| !source[field].is_null()).map(|(_, driver)| driver);
    let Some(name) = source.at("csi.driver").as_str().or(migrated) else { return Ok(Value::Null) };
    write.admitting.find("csidrivers.storage.k8s.io", name).ok_or_else(|| missing("csidriver.storage.k8s.io", name))
}
