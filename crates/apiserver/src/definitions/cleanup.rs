//! Deleting the objects of a definition that is being deleted, and then letting it go.
//!
//! Every replica does this, and one may be far behind. So each write names the UID that it is meant for.

use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{CLEANUP_FINALIZER, COLLECTION, CustomVersion, custom, naming};
use crate::{
    Server,
    catalog::{self, Resource},
    error::Result,
    kinds::Part,
    object::Object,
    storage,
    stored::Stored,
    verbs::{Collection, Edit, Request},
};

/// The work stops when the guard is dropped.
pub(super) fn start(server: &Arc<Server>, stored: &Arc<Stored>, definition: &Value) -> DropGuard {
    let cancelled = CancellationToken::new();
    let skipped = match () {
        () if catalog::is_builtin(definition.name()) => Some("OverlappingBuiltInResource"),
        () if !naming::is_established(definition) => Some("NeverEstablished"),
        () => None,
    };
    let storage = CustomVersion::all(stored, definition).find(|version| version.entry(definition)["storage"] == true);
    let Some(resource) = storage.map(|version| custom::resource(&version, definition, &cancelled)) else {
        return cancelled.drop_guard();
    };
    let (server, uid) = (server.clone(), definition.meta()["uid"].clone());
    tokio::spawn(cancelled.clone().run_until_cancelled_owned(async move {
        while let Err(error) = clean_up(&server, &resource, &uid, skipped).await {
            tracing::warn!("cannot clean up after the definition {}: {error}", resource.collection);
            tokio::time::sleep(storage::RETRY).await;
        }
    }));
    cancelled.drop_guard()
}

async fn clean_up(server: &Server, resource: &Resource, uid: &Value, skipped: Option<&str>) -> Result<()> {
    let name = &resource.collection;
    if let Some(reason) = skipped {
        return report(server, name, uid, (false, reason, "no instances were ever served")).await;
    }
    report(server, name, uid, (true, "InstanceDeletionInProgress", "CustomResource deletion is in progress")).await?;
    // No create can commit once the definition is marked, so one pass reaches them all.
    let objects: Vec<_> = server.store.snapshot(name).range("").map(|(_, stored)| stored.clone()).collect();
    // Checked after the objects were read, so that none is of a later definition with this name.
    if awaiting_cleanup(server, name, uid).is_none() {
        return Ok(());
    }
    Collection { server, resource, namespace: "" }.delete_exactly(&objects, &Request::internal()).await?;
    loop {
        let left = server.store.snapshot(name);
        if left.range("").next().is_none() {
            return report(server, name, uid, (false, "InstanceDeletionCompleted", "removed all instances")).await;
        }
        let _ = server.store.watch(name, left.revision()).next().await;
    }
}

fn awaiting_cleanup(server: &Server, name: &str, uid: &Value) -> Option<Value> {
    let definition = server.store.get(COLLECTION, name)?.value();
    (definition.meta()["uid"] == *uid && definition.has_finalizer(CLEANUP_FINALIZER)).then_some(definition)
}

/// Sets the `Terminating` condition. When that no longer holds, the finalizer goes too.
async fn report(
    server: &Server,
    name: &str,
    uid: &Value,
    (terminating, reason, message): (bool, &str, &str),
) -> Result<()> {
    let catalog = server.catalog();
    let definitions = Collection { server, resource: catalog.definitions(), namespace: "" };
    loop {
        let Some(mut definition) = awaiting_cleanup(server, name, uid) else { return Ok(()) };
        naming::set_condition(&mut definition, ("Terminating", terminating, reason, message), server.now());
        if !terminating {
            definition.set_finalizer(CLEANUP_FINALIZER, false);
        }
        match definitions
            .update(name, Part::Status, &Edit::Replace(definition), &Request::internal(), &mut Vec::new())
            .await
        {
            Err(error) if error.status()["reason"] == "Conflict" => {}
            outcome => return outcome.map(drop),
        }
    }
}
