use coracle_schema::Quantity;
use serde_json::{Value, json};

use crate::{kinds::workloads::pod_spec::CONTAINER_LISTS, object::Json};

const FILE_MODE: i32 = 0o644;

pub(super) fn defaults(type_name: &str, value: &mut Value) {
    match type_name {
        "Pod" => pod(value.child("spec")),
        "PodSpec" => pod_spec(value),
        "Container" | "EphemeralContainer" => {
            value.set_default("imagePullPolicy", pull_policy(value["image"].text()));
            value.set_default("terminationMessagePath", "/dev/termination-log");
            value.set_default("terminationMessagePolicy", "File");
        }
        "Probe" => {
            for (field, default) in
                [("timeoutSeconds", 1), ("periodSeconds", 10), ("successThreshold", 1), ("failureThreshold", 3)]
            {
                value.set_default(field, default);
            }
        }
        "HTTPGetAction" => {
            value.set_default("path", "/");
            value.set_default("scheme", "HTTP");
        }
        "ResourceRequirements" | "VolumeResourceRequirements" => round_to_thousandths(value),
        "Volume" if value.entries().all(|(field, _)| field == "name") => value.set("emptyDir", json!({})),
        "SecretVolumeSource" | "ConfigMapVolumeSource" | "DownwardAPIVolumeSource" | "ProjectedVolumeSource" => {
            value.set_default("defaultMode", FILE_MODE);
        }
        "HostPathVolumeSource" => value.set_default("type", ""),
        "ServiceAccountTokenProjection" => value.set_default("expirationSeconds", 3600),
        "ObjectFieldSelector" => value.set_default("apiVersion", "v1"),
        "PersistentVolumeClaimSpec" => value.set_default("volumeMode", "Filesystem"),
        _ => {}
    }
}

/// What a Pod gets and a template does not.
fn pod(spec: &mut Value) {
    spec.set_default("enableServiceLinks", true);
    let host_network = spec["hostNetwork"] == true;
    for list in CONTAINER_LISTS {
        for container in spec.items_mut(list) {
            let resources = container.child("resources");
            for (name, limit) in resources["limits"].clone().entries() {
                resources.child("requests").set_default(name, limit.clone());
            }
            for port in container.items_mut("ports").iter_mut().filter(|_| host_network) {
                port.set_default("hostPort", port["containerPort"].clone());
            }
        }
    }
}

fn pod_spec(spec: &mut Value) {
    spec.set_default("dnsPolicy", "ClusterFirst");
    spec.set_default("restartPolicy", "Always");
    spec.set_default("schedulerName", "default-scheduler");
    spec.set_default("terminationGracePeriodSeconds", 30);
    spec.child("securityContext");
    // The old name is an alias, which always shows what the new one says.
    spec.set_default("serviceAccountName", spec["serviceAccount"].clone());
    spec.set("serviceAccount", spec["serviceAccountName"].clone());
}

/// An image that can change under its name is pulled every time.
fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() && !name.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

fn round_to_thousandths(resources: &mut Value) {
    let lists = resources.as_object_mut().into_iter().flatten().filter_map(|(_, list)| list.as_object_mut());
    // In canonical form, only these suffixes and an exponent can be finer than a thousandth.
    let fine = |amount: &&mut Value| amount.text().ends_with(['u', 'n']) || amount.text().contains("e-");
    for amount in lists.flat_map(|list| list.values_mut()).filter(fine) {
        if let Ok(quantity) = amount.text().parse::<Quantity>() {
            *amount = quantity.rounded_up(-3).to_string().into();
        }
    }
}
