//! Clears the finalizers that admission puts on storage objects, once nothing uses them.
//!
//! These controllers cache only metadata, and ask the server about users when an object is being deleted. That is rare,
//! and a cache of every Pod would cost more than all the rest.

use std::time::Duration;

use coracle_client::{Client, DynamicObject, PartialObjectMeta, ResourceExt, ResourceType, Result};
use coracle_runtime::{Key, Manager, Next, finalizers};
use futures_util::{FutureExt, TryStreamExt, future::BoxFuture};
use serde_json::Value;

use crate::patience;

const PAGE: u32 = 500;
const WORKERS: usize = 4;

type Protected = PartialObjectMeta<DynamicObject>;
type IsUsed = for<'a> fn(&'a Client, &'a Key) -> BoxFuture<'a, Result<bool>>;

fn claims() -> ResourceType {
    ResourceType::namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
}

fn volumes() -> ResourceType {
    ResourceType::cluster_scoped("v1", "PersistentVolume", "persistentvolumes")
}

pub(crate) fn register_claims(manager: &mut Manager, name: &str) {
    register(manager, name, &claims(), "kubernetes.io/pvc-protection", |client, key| {
        let pods = ResourceType::namespaced("v1", "Pod", "pods");
        async move { any(client, &pods, key.namespace(), |pod| mounts(pod, key.name())).await }.boxed()
    });
}

pub(crate) fn register_volumes(manager: &mut Manager, name: &str) {
    register(manager, name, &volumes(), "kubernetes.io/pv-protection", |client, key| {
        let volume = client.dynamic(&volumes()).reading::<Value>().get(key.name()).optional();
        volume.map(|volume| Ok(volume?.is_some_and(|volume| volume["status"]["phase"] == "Bound"))).boxed()
    });
}

pub(crate) fn register_attributes_classes(manager: &mut Manager, name: &str) {
    let classes = ResourceType::cluster_scoped("storage.k8s.io/v1", "VolumeAttributesClass", "volumeattributesclasses");
    register(manager, name, &classes, "kubernetes.io/vac-protection", |client, key| {
        let places = [
            "/spec/volumeAttributesClassName",
            "/status/currentVolumeAttributesClassName",
            "/status/modifyVolumeStatus/targetVolumeAttributesClassName",
        ];
        let names_it = move |object: &Value| {
            places.iter().any(|place| object.pointer(place).is_some_and(|class| class == key.name()))
        };
        async move { Ok(any(client, &volumes(), "", names_it).await? || any(client, &claims(), "", names_it).await?) }
            .boxed()
    });
}

fn register(manager: &mut Manager, name: &str, resource: &ResourceType, finalizer: &'static str, is_used: IsUsed) {
    let api = manager.informers().client().dynamic(resource).metadata();
    let informer = manager.informers().watch(&api).start();
    let is_waiting = move |object: &Protected| {
        object.metadata.deletion_timestamp.is_some() && object.finalizers().iter().any(|name| name == finalizer)
    };
    let controller =
        manager.controller_of(name, &informer).when(move |change| change.new.as_deref().is_some_and(is_waiting));
    controller.workers(WORKERS).reconcile(move |object, context| {
        let api = api.clone();
        async move {
            let Some(marked) = object.metadata.deletion_timestamp.as_ref().filter(|_| is_waiting(&object)) else {
                return Ok(Next::Done);
            };
            if is_used(context.client(), &Key::of(&*object)).await? {
                return Ok(Next::After(patience(marked.0, Duration::from_secs(5))));
            }
            finalizers::remove(&api, &*object, finalizer).await?;
            Ok(Next::Done)
        }
    });
}

async fn any(
    client: &Client,
    resource: &ResourceType,
    namespace: &str,
    holds: impl Fn(&Value) -> bool,
) -> Result<bool> {
    let pages = client.dynamic(resource).within(namespace).reading::<Value>().list().pages(PAGE);
    pages.try_any(|page| std::future::ready(page.items.iter().any(&holds))).await
}

/// Only a Pod that has a Node can have the volume in use.
pub(crate) fn mounts(pod: &Value, claim: &str) -> bool {
    let generated =
        |volume: &Value| Some(format!("{}-{}", pod["metadata"]["name"].as_str()?, volume["name"].as_str()?));
    // A Pod owns its ephemeral claims, and may be waiting for them to go.
    let is_running = pod["metadata"]["deletionGracePeriodSeconds"] != 0;
    let is_claim = |volume: &Value| {
        volume["persistentVolumeClaim"]["claimName"] == claim
            || is_running && volume["ephemeral"].is_object() && generated(volume).as_deref() == Some(claim)
    };
    pod["spec"]["nodeName"].is_string() && pod["spec"]["volumes"].as_array().into_iter().flatten().any(is_claim)
}
