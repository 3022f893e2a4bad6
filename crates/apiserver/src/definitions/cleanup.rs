//! Deleting the objects of a definition that is being deleted, and then letting it go.

use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{CLEANUP_FINALIZER, CustomVersion, custom, naming};
use crate::{
    Server,
    catalog::{self, Resource},
    error::Result,
    kinds::Part,
    object::Object,
    stored::Stored,
    verbs::{Collection, DeleteOptions, Edit, Request},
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
    let server = server.clone();
    tokio::spawn(cancelled.clone().run_until_cancelled_owned(async move {
        if let Err(error) = clean_up(&server, &resource, skipped).await {
            tracing::error!("cannot clean up after the definition {}: {error}", resource.collection);
        }
    }));
    cancelled.drop_guard()
}

async fn clean_up(server: &Server, resource: &Resource, skipped: Option<&str>) -> Result<()> {
    let name = &resource.collection;
    if let Some(reason) = skipped {
        return report(server, name, (false, reason, "no instances were ever served")).await;
    }
    report(server, name, (true, "InstanceDeletionInProgress", "CustomResource deletion is in progress")).await?;
    // No create can commit once the definition is marked, so one pass reaches them all.
    let objects: Vec<_> = server.store.snapshot(name).range("").map(|(_, stored)| stored.clone()).collect();
    Collection { server, resource, namespace: "" }
        .delete_all(&objects, &DeleteOptions::default(), &Request::internal(), &mut Vec::new())
        .await?;
    loop {
        let left = server.store.snapshot(name);
        if left.range("").next().is_none() {
            return report(server, name, (false, "InstanceDeletionCompleted", "removed all instances")).await;
        }
        let _ = server.store.watch(name, left.revision()).next().await;
    }
}

/// Sets the `Terminating` condition. When that no longer holds, the finalizer goes too.
async fn report(server: &Server, name: &str, (terminating, reason, message): (bool, &str, &str)) -> Result<()> {
    let catalog = server.catalog();
    let definitions = Collection { server, resource: catalog.definitions(), namespace: "" };
    loop {
        let Ok(mut definition) = definitions.get(name, 0).map(|stored| stored.value()) else { return Ok(()) };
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
