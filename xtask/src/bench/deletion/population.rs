//! One namespace of ReplicaSets and their Pods, what is deleted from it, and what must then be left.

use std::{collections::BTreeMap, num::NonZeroUsize, ops::Range};

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    api::Api,
    bench::load::{POD, concurrently, pod_name},
};

pub const NAMESPACE: &str = "owned";
pub const GROUP_SIZE: usize = 50;
/// The group whose ReplicaSet is deleted in the foreground.
pub const FOREGROUND: usize = 0;
/// The group whose ReplicaSet orphans its Pods.
pub const ORPHANED: usize = 1;
/// A ReplicaSet that waits in the foreground for one Pod, which waits for a finalizer.
pub const STUCK_SET: &str = "stuck";
pub const STUCK_POD: &str = "stuck-pod";
pub const FINALIZER: &str = "bench.example.com/hold";
/// A Pod whose owner never was. It is the last of any list, so a collector that deletes it has read them all.
pub const GARBAGE: &str = "zz-garbage";

const PODS: &str = "/api/v1/namespaces/owned/pods";
const SETS: &str = "/apis/apps/v1/namespaces/owned/replicasets";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

pub struct Population<'a> {
    pub api: &'a Api,
    pub groups: usize,
}

impl Population<'_> {
    pub fn pods(&self) -> usize {
        self.groups * GROUP_SIZE
    }

    /// The groups whose ReplicaSets are deleted in the background: a tenth.
    pub fn background(&self) -> Range<usize> {
        ORPHANED + 1..ORPHANED + 1 + self.groups.div_ceil(10)
    }

    /// The name of each Pod, with that of its owner.
    pub fn owners(&self) -> BTreeMap<String, String> {
        let owned = (0..self.groups).flat_map(|group| pod_names(group).map(move |pod| (pod, set_name(group))));
        owned.chain([(STUCK_POD.into(), STUCK_SET.into())]).collect()
    }

    pub async fn create(&self) -> Result<()> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}});
        self.api.create::<IgnoredAny>("/api/v1/namespaces", &namespace).await?;
        self.create_groups(0..self.groups).await?;

        let template = serde_json::from_str(POD)?;
        let mut held = pod(&template, STUCK_POD, &self.create_set(&template, STUCK_SET).await?);
        held["metadata"]["finalizers"] = json!([FINALIZER]);
        self.api.create::<IgnoredAny>(PODS, &held).await?;
        self.api.delete(&pod_path(STUCK_POD)).await?;
        self.delete_set(STUCK_SET, "Foreground").await
    }

    pub async fn plant_garbage(&self) -> Result<()> {
        let garbage = pod(&serde_json::from_str(POD)?, GARBAGE, &reference("absent", &json!("absent")));
        self.api.create::<IgnoredAny>(PODS, &garbage).await.map(drop)
    }

    pub async fn delete_set(&self, name: &str, policy: &str) -> Result<()> {
        self.api.delete(&format!("{}?propagationPolicy={policy}", set_path(name))).await
    }

    /// Fails unless exactly the Pods that should have outlived the deletions did, each with the right owner.
    pub async fn check_survivors(&self) -> Result<()> {
        let mut expected = self.owners();
        for pod in self.background().chain([FOREGROUND]).flat_map(pod_names) {
            expected.remove(&pod);
        }
        expected.extend(pod_names(ORPHANED).map(|pod| (pod, String::new())));
        let list: Value = serde_json::from_slice(&self.api.download(PODS, METADATA_LIST).await?)?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let pods = list["items"].as_array().context("the list has no items")?.iter().map(|pod| &pod["metadata"]);
        let found = pods.map(|pod| (text(&pod["name"]), text(&pod["ownerReferences"][0]["name"]))).collect();
        ensure_same(&found, &expected)?;
        ensure!(self.api.exists(&set_path(STUCK_SET)).await?, "a ReplicaSet went before the Pod that blocks it");
        Ok(())
    }

    /// Puts back what was deleted, so that each collector meets the same cluster.
    pub async fn restore(&self) -> Result<()> {
        for orphan in pod_names(ORPHANED) {
            self.api.delete(&pod_path(&orphan)).await?;
        }
        self.create_groups(0..self.background().end).await
    }

    async fn create_groups(&self, groups: Range<usize>) -> Result<()> {
        let template = serde_json::from_str(POD)?;
        concurrently(NonZeroUsize::try_from(groups.len())?, async |index| {
            let group = groups.start + index;
            let owner = self.create_set(&template, &set_name(group)).await?;
            for name in pod_names(group) {
                self.api.create::<IgnoredAny>(PODS, &pod(&template, &name, &owner)).await?;
            }
            Ok(())
        })
        .await
    }

    /// Returns a reference to it.
    async fn create_set(&self, pod: &Value, name: &str) -> Result<Value> {
        let spec = json!({
            "replicas": GROUP_SIZE,
            "selector": {"matchLabels": pod["metadata"]["labels"]},
            "template": {"metadata": pod["metadata"], "spec": pod["spec"]},
        });
        let set = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": name}, "spec": spec});
        Ok(reference(name, &self.api.create::<Value>(SETS, &set).await?["metadata"]["uid"]))
    }
}

/// Compares two maps from a Pod to its owner.
pub fn ensure_same(found: &BTreeMap<String, String>, expected: &BTreeMap<String, String>) -> Result<()> {
    for pod in expected.keys().chain(found.keys()) {
        let (found, expected) = (found.get(pod), expected.get(pod));
        ensure!(found == expected, "the owner of the Pod {pod} is {found:?}, not {expected:?}");
    }
    Ok(())
}

pub fn set_name(group: usize) -> String {
    format!("set-{group:04}")
}

pub fn pod_names(group: usize) -> impl Iterator<Item = String> {
    (group * GROUP_SIZE..(group + 1) * GROUP_SIZE).map(pod_name)
}

pub fn set_path(name: &str) -> String {
    format!("{SETS}/{name}")
}

pub fn pod_path(name: &str) -> String {
    format!("{PODS}/{name}")
}

fn reference(set: &str, uid: &Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": set, "uid": uid,
        "controller": true, "blockOwnerDeletion": true,
    })
}

fn pod(template: &Value, name: &str, owner: &Value) -> Value {
    let mut pod = template.clone();
    pod["metadata"]["name"] = name.into();
    pod["metadata"]["ownerReferences"] = json!([owner]);
    pod
}
