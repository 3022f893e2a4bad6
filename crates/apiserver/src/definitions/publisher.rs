//! Keeps what is served, and each definition's status, in step with the stored definitions.

use std::{collections::BTreeMap, sync::Arc};

use coracle_store::{Key, Record, Revision, Transaction};
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{CLEANUP_FINALIZER, COLLECTION, CustomVersion, approval, cleanup, custom, naming, outline};
use crate::{
    Server,
    catalog::{Catalog, Resource},
    error::Result,
    fields::Tracker,
    kinds::Part,
    object::{Json, Object},
    storage,
    stored::Stored,
    verbs::{Collection, Request},
};

/// Publishes the stored definitions, and then follows their changes until the server stops.
pub(crate) async fn start(server: &Arc<Server>) {
    let mut publisher = Publisher { server: server.clone(), known: BTreeMap::new() };
    let mut revision = publisher.publish().await;
    let follow = async move {
        loop {
            // Publishing reads the present, so an expired history loses nothing.
            let mut changes = publisher.server.store.watch(&COLLECTION.into(), revision);
            tokio::select! {
                _ = changes.next() => {}
                () = tokio::time::sleep(storage::RETRY), if publisher.known.values().any(|known| known.lacks_status) => {}
            }
            revision = publisher.publish().await;
        }
    };
    tokio::spawn(server.stopping.clone().run_until_cancelled_owned(follow));
}

struct Publisher {
    server: Arc<Server>,
    known: BTreeMap<Arc<str>, Known>,
}

/// What is remembered of a definition, so that a change to one does not parse them all.
struct Known {
    revision: Revision,
    group: String,
    accepted_names: Value,
    /// It is looked at again whenever another definition changes.
    waits_for_names: bool,
    /// Its status could not be written, so it is looked at again shortly.
    lacks_status: bool,
    served: Option<Served>,
    cleanup: Option<(Value, DropGuard)>,
}

struct Served {
    /// Its UID, generation and accepted names. While these stay, so do the watches of its resources.
    identity: [Value; 3],
    resources: Vec<Arc<Resource>>,
    retire: DropGuard,
}

impl Publisher {
    /// Returns the revision that it published.
    async fn publish(&mut self) -> Revision {
        let (mut revision, wrote_statuses) = self.pass().await;
        if wrote_statuses {
            // Or what is served would change again just after a definition's writer has been answered.
            (revision, _) = self.pass().await;
        }
        self.server.published.send_replace(revision);
        revision
    }

    /// Returns the revision that it read, and whether any status has changed since.
    async fn pass(&mut self) -> (Revision, bool) {
        let snapshot = self.server.store.snapshot(COLLECTION);
        let mut previous = std::mem::take(&mut self.known);
        // Kept until the new catalog is in place: a client whose watch ends must not find the old one.
        let mut replaced = Vec::new();
        self.known = snapshot.range("").filter_map(|(name, _)| previous.remove_entry(name)).collect();
        let is_settled = |name: &str, stored: &Stored| {
            let known = self.known.get(name);
            known.is_some_and(|known| {
                known.revision == stored.revision() && !known.waits_for_names && !known.lacks_status
            })
        };
        let unsettled = snapshot.range("").filter(|(name, stored)| !is_settled(name, stored));
        let mut unsettled = Vec::from_iter(unsettled.map(|(name, stored)| (name, stored, outline::read(stored))));
        // Holders of names first, and then the earliest claim, so that a restart or another replica decides the same.
        unsettled.sort_by_key(|(_, stored, outline)| (!has_its_names(outline), stored.revision()));
        let mut statuses = Vec::new();
        for (name, stored, outline) in unsettled {
            let mut old = self.known.remove(name);
            let (known, status) = self.examine(stored, outline, old.as_mut());
            self.known.insert(name.clone(), known);
            replaced.extend(old);
            statuses.extend(status.map(|change| self.write_status(name, stored.clone(), change)));
        }
        let served = self.known.values().filter_map(|known| known.served.as_ref());
        *self.server.catalog.write() =
            Arc::new(Catalog::with_custom(served.flat_map(|served| served.resources.clone())));
        self.server.metrics.requests.forget_unserved(&self.server.catalog());
        drop((previous, replaced));
        let mut has_changed = false;
        for (name, outcome) in futures_util::future::join_all(statuses).await {
            has_changed |= outcome.is_ok();
            if let (Err(error), Some(known)) = (outcome, self.known.get_mut(&name)) {
                tracing::warn!("cannot write the status of the definition {name}: {error}");
                known.lacks_status = true;
            }
        }
        (snapshot.revision(), has_changed)
    }

    /// Also returns the definition's old and new outlines, if its status must change.
    fn examine(&self, stored: &Arc<Stored>, before: Value, mut old: Option<&mut Known>) -> (Known, Option<[Value; 2]>) {
        let mut definition = before.clone();
        let group = definition.at("spec.group").text().to_owned();
        let taken: Vec<_> =
            self.known.values().filter(|other| other.group == group).map(|other| &other.accepted_names).collect();
        naming::settle(&mut definition, &taken, self.server.now());
        approval::set_condition(&mut definition, self.server.now());
        let (uid, accepted_names) = (definition.meta()["uid"].clone(), definition.at("status.acceptedNames").clone());
        let identity = [uid.clone(), definition.meta()["generation"].clone(), accepted_names.clone()];
        let served = match old.as_mut().and_then(|old| old.served.take_if(|served| served.identity == identity)) {
            // Watches outlive the marking, so that they see the cleanup. The resources let go of the older bytes.
            Some(served) => Some(Served { resources: resources(stored, &definition, served.retire.token()), ..served }),
            None => naming::is_established(&definition).then(|| {
                let retired = CancellationToken::new();
                Served { identity, resources: resources(stored, &definition, &retired), retire: retired.drop_guard() }
            }),
        };
        let cleanup = (definition.is_marked() && definition.has_finalizer(CLEANUP_FINALIZER)).then(|| {
            let running = old.and_then(|old| old.cleanup.take_if(|(of, _)| *of == uid));
            running.unwrap_or_else(|| (uid, cleanup::start(&self.server, stored, &definition)))
        });
        let waits_for_names = !has_its_names(&definition);
        let known = Known {
            revision: stored.revision(),
            group,
            accepted_names,
            waits_for_names,
            lacks_status: false,
            served,
            cleanup,
        };
        (known, (definition["status"] != before["status"]).then_some([before, definition]))
    }

    /// After a lost race there is nothing to do: the write that won brings the definition back here.
    fn write_status(
        &self,
        name: &Arc<str>,
        stored: Arc<Stored>,
        [before, mut after]: [Value; 2],
    ) -> impl Future<Output = (Arc<str>, Result<()>)> + use<> {
        let (server, key) = (self.server.clone(), Key { collection: COLLECTION.into(), name: name.clone() });
        async move {
            let catalog = server.catalog();
            let definitions = Collection { server: &server, resource: catalog.definitions(), namespace: "" };
            Tracker::new(definitions, Part::Status, Request::internal().manager)
                .update(Some(&before), &mut after)
                .await;
            let transaction = Transaction::default().when(key.clone(), Some(stored.revision()));
            let transaction = transaction.put(key.clone(), outline::encode(&stored, after).into());
            (key.name, server.commit(transaction).await.map(drop))
        }
    }
}

fn has_its_names(definition: &Value) -> bool {
    definition.condition("NamesAccepted")["status"] == "True"
}

fn resources(stored: &Arc<Stored>, definition: &Value, retired: &CancellationToken) -> Vec<Arc<Resource>> {
    let versions = CustomVersion::all(stored, definition).filter(|version| version.entry(definition)["served"] == true);
    versions.map(|version| Arc::new(custom::resource(&version, definition, retired))).collect()
}
