//! The controller that keeps each quota's status. It runs in the server, so that it counts exactly as admission does.
//!
//! Every replica runs it. Each write is conditional, and a replica that counted too early counts again as it catches up.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use coracle_store::{Revision, Watch};
use futures_util::{FutureExt, future::select_all};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::{QUOTAS, usage};
use crate::{
    Server,
    admission::plugins::amounts::{self, Amounts},
    error::Result,
    kinds::Part,
    object::{Json, Object},
    storage,
    stored::Stored,
    verbs::{Collection, Edit, Request},
};

/// A Pod stops counting when its grace runs out, which no write announces.
const RECOUNT: Duration = Duration::from_secs(300);
/// Counting reads every object of a namespace, so under a stream of writes it rests this many times as long as it took.
const REST: u32 = 9;

pub(crate) fn start(server: &Arc<Server>) {
    tokio::spawn(server.stopping.clone().run_until_cancelled_owned(keep(server.clone())));
}

async fn keep(server: Arc<Server>) {
    let (mut watches, mut advances) = (BTreeMap::new(), server.clock.advances());
    // `None` is all namespaces.
    let (mut stale, mut followed_at): (Option<BTreeSet<String>>, Option<Revision>) = (None, None);
    loop {
        let started = Instant::now();
        let changed_at = server.store.last_change(QUOTAS);
        let quotas = server.store.snapshot(QUOTAS);
        if followed_at.replace(changed_at) != Some(changed_at) {
            follow(&server, &mut watches, quotas.range("").map(|(_, quota)| quota), quotas.revision());
        }
        let mut has_failed = false;
        for (key, quota) in quotas.range("") {
            let namespace = key.split_once('/').unwrap_or_default().0;
            // After a lost race, the write that won brings the quota back here.
            if stale.as_ref().is_none_or(|stale| stale.contains(namespace))
                && let Err(error) = recount(&server, namespace, quota).await
            {
                tracing::debug!("cannot write the status of the quota {key}: {error}");
                has_failed |= error.code.is_server_error();
            }
        }
        sleep(started.elapsed().saturating_mul(REST).min(Duration::from_secs(1))).await;
        stale = tokio::select! {
            changed = timeout(RECOUNT, changed_namespaces(&mut watches)) => changed.ok().flatten(),
            _ = advances.changed() => None,
            () = sleep(storage::RETRY), if has_failed => None,
        };
        if stale.is_none() {
            (watches, followed_at) = Default::default();
        }
    }
}

/// Watches the quotas, and each collection that one of them counts.
fn follow<'a>(
    server: &Server,
    watches: &mut BTreeMap<Arc<str>, Watch<Stored>>,
    quotas: impl Iterator<Item = &'a Arc<Stored>>,
    after: Revision,
) {
    let mut wanted = BTreeSet::from([Arc::from(QUOTAS)]);
    for quota in quotas.map(|quota| quota.value()) {
        wanted
            .extend(quota.at("spec.hard").entries().filter_map(|(name, _)| usage::collection_of(name)).map(Arc::from));
    }
    watches.retain(|collection, _| wanted.contains(collection));
    for collection in wanted {
        watches.entry(collection).or_insert_with_key(|collection| server.store.watch(collection, after));
    }
}

/// `None` if history has run out, and so any may have changed.
async fn changed_namespaces(watches: &mut BTreeMap<Arc<str>, Watch<Stored>>) -> Option<BTreeSet<String>> {
    let mut changes = select_all(watches.values_mut().map(|watch| watch.next().boxed())).await.0.ok()?;
    for watch in watches.values_mut() {
        let newest = watch.newest();
        while watch.revision() < newest {
            changes.extend(watch.ready().ok()?);
        }
    }
    Some(changes.iter().filter_map(|change| Some(change.name.split_once('/')?.0.into())).collect())
}

/// The objects are read after the quota, and written only if that has not changed, so no admitted use is lost.
async fn recount(server: &Server, namespace: &str, stored: &Stored) -> Result<()> {
    let (mut quota, prefix) = (stored.value(), format!("{namespace}/"));
    let hard = quota.at("spec.hard").clone();
    let mut used = Amounts::new();
    for collection in BTreeSet::from_iter(hard.entries().filter_map(|(name, _)| usage::collection_of(name))) {
        let objects = server.store.snapshot(collection);
        for (_, object) in objects.range(&prefix).take_while(|(key, _)| key.starts_with(&prefix)) {
            amounts::add(&mut used, &usage::of(&quota, collection, &object.value(), server.now()));
        }
        tokio::task::consume_budget().await;
    }
    let counted = hard.entries().filter(|(name, _)| usage::collection_of(name).is_some());
    let used: Value =
        counted.map(|(name, _)| (name, used.get(name).copied().unwrap_or_default().to_string())).collect();
    let before = quota["status"].clone();
    quota.child("status").set("hard", hard);
    quota.child("status").set("used", Some(used).filter(|used| used.entries().next().is_some()));
    if quota["status"] == before {
        return Ok(());
    }
    let catalog = server.catalog();
    let Some(resource) = catalog.resource("", "v1", QUOTAS) else { return Ok(()) };
    let (name, request) =
        (quota.name().to_owned(), Request { manager: "kube-controller-manager", ..Request::internal() });
    Collection { server, resource, namespace }
        .update(&name, Part::Status, &Edit::Replace(quota), &request, &mut Vec::new())
        .await
        .map(drop)
}
