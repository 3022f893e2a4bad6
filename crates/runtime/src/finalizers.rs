//! Finalizers keep an object until its controller has cleaned up after it.
//!
//! Both changes are conditional on the object's version, so they never undo another controller's. A conflict means that
//! a newer version is on its way to be reconciled.

use coracle_client::{Api, Patch, Resource, ResourceExt, Result};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::{Key, within};

/// Whether the object has this finalizer.
pub fn has(object: &impl Resource, finalizer: &str) -> bool {
    object.finalizers().iter().any(|name| name == finalizer)
}

/// Adds a finalizer, unless the object has it, and returns the object as it then is.
pub async fn add<K>(api: &Api<K>, object: &K, finalizer: &str) -> Result<K>
where
    K: Resource + Clone + DeserializeOwned + 'static,
{
    if has(object, finalizer) {
        return Ok(object.clone());
    }
    set(api, object, object.finalizers().iter().map(String::as_str).chain([finalizer])).await
}

/// Removes a finalizer, if the object has it. An object that is gone already is no error.
pub async fn remove<K: Resource + DeserializeOwned>(api: &Api<K>, object: &K, finalizer: &str) -> Result<()> {
    if !has(object, finalizer) {
        return Ok(());
    }
    let others = object.finalizers().iter().map(String::as_str).filter(|name| *name != finalizer);
    match set(api, object, others).reply().await {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

fn set<'a, K: Resource>(
    api: &Api<K>,
    object: &K,
    names: impl Iterator<Item = &'a str>,
) -> coracle_client::call::Write<K> {
    let (key, version) = (Key::of(object), &object.meta().resource_version);
    let patch = json!({"metadata": {"resourceVersion": version, "finalizers": Vec::from_iter(names)}});
    within(api, key.namespace()).patch(key.name(), Patch::merge(patch))
}
