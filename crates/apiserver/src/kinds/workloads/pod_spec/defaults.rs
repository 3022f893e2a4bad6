use serde_json::{Value, json};

use super::{
    REGULAR_LISTS,
    image::pull_policy,
    resources::{COMPUTE, HUGE_PAGES, is_pod_level, peak},
};
use crate::object::Json;

const FILE_MODE: i32 = 0o644;
/// Init containers were once given in these annotations.
const RETIRED_ANNOTATIONS: [&str; 4] = [
    "pod.alpha.kubernetes.io/init-containers",
    "pod.alpha.kubernetes.io/init-container-statuses",
    "pod.beta.kubernetes.io/init-containers",
    "pod.beta.kubernetes.io/init-container-statuses",
];

pub(crate) fn defaults(type_name: &str, value: &mut Value) {
    match type_name {
        "Pod" => {
            drop_retired_annotations(value);
            pod(value.child("spec"));
        }
        "PodTemplateSpec" => drop_retired_annotations(value),
        "PodSpec" => pod_spec(value),
        "PodStatus" => pod_addresses(value),
        "Container" | "EphemeralContainer" => {
            if value["imagePullPolicy"].is_null() {
                value.set("imagePullPolicy", pull_policy(value["image"].text()));
            }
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
        "Volume" if value.entries().all(|(field, _)| field == "name") => value.set("emptyDir", json!({})),
        "SecretVolumeSource" | "ConfigMapVolumeSource" | "DownwardAPIVolumeSource" | "ProjectedVolumeSource" => {
            value.set_default("defaultMode", FILE_MODE);
        }
        "HostPathVolumeSource" => value.set_default("type", ""),
        "ServiceAccountTokenProjection" => value.set_default("expirationSeconds", 3600),
        "ObjectFieldSelector" => value.set_default("apiVersion", "v1"),
        _ => {}
    }
}

fn drop_retired_annotations(holder: &mut Value) {
    if let Some(Value::Object(annotations)) = holder.get_mut("metadata").and_then(|meta| meta.get_mut("annotations")) {
        annotations.retain(|key, _| !RETIRED_ANNOTATIONS.contains(&key.as_str()));
        if annotations.is_empty() {
            holder.set_at("metadata.annotations", Value::Null);
        }
    }
}

/// What a Pod gets and a template does not.
fn pod(spec: &mut Value) {
    spec.set_default("enableServiceLinks", true);
    if spec["terminationGracePeriodSeconds"].int() < 0 {
        spec.set("terminationGracePeriodSeconds", 1);
    }
    let host_network = spec["hostNetwork"] == true;
    for list in REGULAR_LISTS {
        for container in spec.items_mut(list) {
            let resources = container.child("resources");
            let unrequested = resources["limits"].entries().filter(|(name, _)| resources["requests"][name].is_null());
            for (name, limit) in Vec::from_iter(unrequested.map(|(name, limit)| (name.clone(), limit.clone()))) {
                resources.child("requests").set(&name, limit);
            }
            for port in container.items_mut("ports").iter_mut().filter(|_| host_network) {
                port.set_default("hostPort", port["containerPort"].as_i64().filter(|number| *number != 0));
            }
        }
    }
    if !spec.at("resources.limits").is_null() || !spec.at("resources.requests").is_null() {
        pod_level_resources(spec);
    }
}

/// What the Pod leaves unsaid follows from its containers, or else from its own limits.
fn pod_level_resources(spec: &mut Value) {
    let (limits, requests) = (peak(spec, "limits"), peak(spec, "requests"));
    let budget = spec.child("resources");
    for (name, total) in limits {
        if name.starts_with(HUGE_PAGES) && budget["requests"][&name].is_null() {
            budget.child("limits").set_default(&name, total.to_string());
        }
    }
    let Some(limits) = budget.get("limits").cloned() else { return };
    for (name, total) in requests.iter().filter(|(name, _)| COMPUTE.contains(&name.as_str())) {
        budget.child("requests").set_default(name, total.to_string());
    }
    for (name, limit) in limits.entries().filter(|(name, _)| is_pod_level(name)) {
        budget.child("requests").set_default(name, limit.clone());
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

/// `podIP` is the first of `podIPs`, and wins where they disagree.
fn pod_addresses(status: &mut Value) {
    match (&status["podIP"], &status["podIPs"][0]["ip"]) {
        (Value::Null, first) => status.set("podIP", Some(first.clone()).filter(|first| first != "")),
        (only, first) if only != first => status.set("podIPs", json!([{"ip": only}])),
        _ => {}
    }
}
