//! The requests behind the machine's effects.

use coracle_client::{Api, Client, Error, Patch, Result};
use coracle_runtime::Recorder;
use k8s_openapi::api::core::v1::ObjectReference;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    decision::Write,
    graph::Finding,
    item::{Address, Item, Reference, Sent},
};

const ATTEMPTS: usize = 4;

fn api(client: &Client, address: &Address) -> Api<Sent> {
    client.dynamic(&address.resource).within(&address.namespace).metadata().reading()
}

/// `None` only if the server says that the name is free, or is another object's. A 404 for the whole resource, or from
/// a proxy, proves nothing.
async fn read(client: &Client, address: &Address) -> Result<Option<Item>> {
    let sent = api(client, address).get(&address.name).optional().await?;
    Ok(sent.map(|sent| Item::new(&address.resource, sent)).filter(|item| *item.uid() == address.uid))
}

pub(super) async fn look_up(client: &Client, address: &Address) -> Result<Finding> {
    Ok(if read(client, address).await?.is_some() { Finding::Present } else { Finding::Absent })
}

/// Succeeds also if the write no longer applies, because the item has gone or changed. Returns whether it was made on
/// the very version given.
///
/// An object whose status changes faster than a watch reports it would always conflict. So after a conflict the write
/// is repeated on the present version, provided that the decision would have been the same.
pub(super) async fn write(client: &Client, item: &Item, write: &Write) -> Result<bool> {
    let mut version = item.version.clone();
    for _ in 0..ATTEMPTS {
        let error = match send(client, item, &version, write).await {
            Ok(()) => return Ok(version == item.version),
            Err(error) if error.is_conflict() || error.is_not_found() => error,
            Err(error) => return Err(error),
        };
        match read(client, &item.address).await?.filter(|present| present.is_alike(item)) {
            None => return Ok(false),
            Some(present) if present.version == version => return Err(error),
            Some(present) => version = present.version,
        }
    }
    Err(Error::Request("it keeps changing".into()))
}

async fn send(client: &Client, item: &Item, version: &str, write: &Write) -> Result<()> {
    let (api, Address { name, uid, .. }) = (api(client, &item.address).reading::<IgnoredAny>(), &item.address);
    let (field, list) = match write {
        Write::Delete(propagation) => {
            return api.delete(name).propagation(*propagation).if_uid(uid).if_resource_version(version).await.map(drop);
        }
        Write::SetOwners(owners) => ("ownerReferences", json!(owners)),
        Write::RemoveFinalizer(finalizer) => {
            ("finalizers", json!(Vec::from_iter(item.finalizers.iter().filter(|name| ***name != **finalizer))))
        }
    };
    let list = Some(list).filter(|list| *list != json!([]));
    let patch = json!({"metadata": {"uid": uid, "resourceVersion": version, field: list}});
    api.patch(name, Patch::merge(patch)).reply().await.map(drop)
}

pub(super) async fn warn(recorder: &Recorder, about: &Address, reason: &str, message: &str) {
    let Address { resource, namespace, name, uid } = about;
    let about = ObjectReference {
        api_version: Some(resource.api_version.clone()),
        kind: Some(resource.kind.clone()),
        namespace: Some(namespace.to_string()),
        name: Some(name.to_string()),
        uid: Some(uid.to_string()),
        ..ObjectReference::default()
    };
    recorder.record(&about, "Warning", reason, message).await;
}

pub(super) async fn report_misplaced(recorder: &Recorder, item: &Item, owner: &Reference) {
    let namespace = &item.address.namespace;
    let Reference { api_version, kind, name, uid, .. } = owner;
    let message = format!(
        "ownerRef [{api_version}/{kind}, namespace: {namespace}, name: {name}, uid: {uid}] does not exist in namespace {namespace:?}"
    );
    warn(recorder, &item.address, "OwnerRefInvalidNamespace", &message).await;
}
