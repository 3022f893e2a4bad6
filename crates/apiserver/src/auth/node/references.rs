//! The objects that a kubelet needs to run a Pod or to mount a volume.

use serde_json::Value;

use crate::object::{Json, Object};

pub(crate) const MIRROR: &str = "kubernetes.io/config.mirror";
/// The volume sources that have a `secretRef`.
const WITH_SECRET: [&str; 7] = ["cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Claim,
    ConfigMap,
    ResourceClaim,
    Secret,
    ServiceAccount,
}

pub(super) struct References {
    /// The name of a Pod's node, or the key of a volume's claim.
    pub(super) holder: String,
    /// Each with its key in the store.
    pub(super) objects: Vec<(Kind, String)>,
}

/// A mirror Pod has none, or a node could grant itself anything by making one.
pub(super) fn of_pod(pod: &Value) -> Option<References> {
    let (spec, namespace) = (&pod["spec"], pod.meta()["namespace"].text());
    let node = name(&spec["nodeName"]).filter(|_| !is_mirror(pod))?;
    let link = |kind| move |name: &str| (kind, format!("{namespace}/{name}"));
    let claims = spec["volumes"].items().iter().filter_map(|volume| claim_name(pod, volume));
    let objects = (secrets(spec).map(link(Kind::Secret)))
        .chain(config_maps(spec).map(link(Kind::ConfigMap)))
        .chain(claims.map(|claim| (Kind::Claim, format!("{namespace}/{claim}"))))
        .chain(resource_claims(pod).map(link(Kind::ResourceClaim)))
        .chain(name(&spec["serviceAccountName"]).map(link(Kind::ServiceAccount)));
    Some(References { holder: node.into(), objects: objects.collect() })
}

/// The Secrets of a CSI driver's controller are not for nodes.
pub(super) fn of_volume(volume: &Value) -> Option<References> {
    let (holder, spec) = (claim_of(volume)?, &volume["spec"]);
    let of_csi = ["nodeExpandSecretRef", "nodePublishSecretRef", "nodeStageSecretRef"].map(|field| &spec["csi"][field]);
    let references = WITH_SECRET.map(|source| &spec[source]["secretRef"]).into_iter().chain(of_csi);
    let objects = references
        .map(|reference| (&reference["namespace"], &reference["name"]))
        .chain([(spec.at("azureFile.secretNamespace"), spec.at("azureFile.secretName"))])
        .filter_map(|(namespace, secret)| {
            let namespace = name(namespace).unwrap_or(spec.at("claimRef.namespace").text());
            Some((Kind::Secret, format!("{namespace}/{}", name(secret)?)))
        });
    Some(References { holder, objects: objects.collect() })
}

/// The key of the claim that a PersistentVolume is bound to.
pub(super) fn claim_of(volume: &Value) -> Option<String> {
    let claim = volume.at("spec.claimRef");
    Some(format!("{}/{}", claim["namespace"].text(), name(&claim["name"])?))
}

pub(crate) fn is_mirror(pod: &Value) -> bool {
    !pod.meta()["annotations"][MIRROR].is_null()
}

/// The claim behind one of a Pod's volumes.
pub(crate) fn claim_name(pod: &Value, volume: &Value) -> Option<String> {
    match volume["ephemeral"] {
        Value::Null => name(volume.at("persistentVolumeClaim.claimName")).map(String::from),
        _ => Some(format!("{}-{}", pod.name(), volume["name"].text())),
    }
}

pub(crate) fn secrets(spec: &Value) -> impl Iterator<Item = &str> {
    let of_volumes = spec["volumes"].items().iter().flat_map(|volume| {
        let named = ["secret.secretName", "azureFile.secretName", "csi.nodePublishSecretRef.name"];
        let referred = WITH_SECRET.map(|source| &volume[source]["secretRef"]["name"]);
        named.map(|path| volume.at(path)).into_iter().chain(referred)
    });
    (spec["imagePullSecrets"].items().iter().map(|secret| &secret["name"]))
        .chain(of_volumes)
        .chain(projections(spec).map(|source| source.at("secret.name")))
        .chain(of_containers(spec, "env").map(|variable| variable.at("valueFrom.secretKeyRef.name")))
        .chain(of_containers(spec, "envFrom").map(|source| source.at("secretRef.name")))
        .filter_map(name)
}

pub(crate) fn config_maps(spec: &Value) -> impl Iterator<Item = &str> {
    (spec["volumes"].items().iter().chain(projections(spec)).map(|source| source.at("configMap.name")))
        .chain(of_containers(spec, "env").map(|variable| variable.at("valueFrom.configMapKeyRef.name")))
        .chain(of_containers(spec, "envFrom").map(|source| source.at("configMapRef.name")))
        .filter_map(name)
}

/// The sources of all projected volumes.
pub(crate) fn projections(spec: &Value) -> impl Iterator<Item = &Value> {
    spec["volumes"].items().iter().flat_map(|volume| volume.at("projected.sources").items())
}

/// The name of a claim that was made from a template is in the status.
fn resource_claims(pod: &Value) -> impl Iterator<Item = &str> {
    pod.at("spec.resourceClaims").items().iter().filter_map(|claim| {
        let made = pod.at("status.resourceClaimStatuses").items().iter().find(|made| made["name"] == claim["name"]);
        name(&claim["resourceClaimName"]).or_else(|| name(&made?["resourceClaimName"]))
    })
}

fn of_containers<'a>(spec: &'a Value, list: &'static str) -> impl Iterator<Item = &'a Value> {
    let containers = ["initContainers", "containers", "ephemeralContainers"].map(|containers| spec[containers].items());
    containers.into_iter().flatten().flat_map(move |container| container[list].items())
}

fn name(value: &Value) -> Option<&str> {
    value.as_str().filter(|name| !name.is_empty())
}
