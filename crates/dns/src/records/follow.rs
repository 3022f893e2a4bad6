//! Keeps the records in step with the cluster.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use arc_swap::ArcSwap;
use coracle_client::{Api, Client, ResourceType, Result};
use coracle_runtime::{Change, Index, Informer, Informers, Key};
use tokio::sync::mpsc;

use super::{
    Records, Zone,
    objects::{self, Namespace, Pod, SERVICE_LABEL, Slice},
    service::Service,
};
use crate::PodNames;

enum Update {
    Service(Key),
    Namespace(Change<Namespace>),
    Pod(Change<Pod>),
}

/// Publishes complete records, calls `on_complete`, and goes on publishing.
///
/// It waits through outages, and fails only if the server refuses a first list.
pub(crate) async fn follow(
    informers: &Informers,
    zone: &Zone,
    published: &ArcSwap<Records>,
    on_complete: impl FnOnce(),
) -> Result<Infallible> {
    let client = informers.client();
    let services =
        informers.watch(&api(client, "v1", "Service", "services")).transform(|sent: objects::Service| sent).start();
    let slices = api(client, "discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
    let slices = informers.watch(&slices).labels(SERVICE_LABEL).transform(|sent: Slice| sent).start();
    let namespaces =
        client.dynamic(&ResourceType::cluster_scoped("v1", "Namespace", "namespaces")).metadata().reading();
    let namespaces = informers.watch(&namespaces).transform(|sent: Namespace| sent).start();
    let pods = (zone.pods == PodNames::Verified)
        .then(|| informers.watch(&api(client, "v1", "Pod", "pods")).transform(|sent: Pod| sent).start());
    let pods_synced = async { if let Some(pods) = &pods { pods.synced().await } else { Ok(()) } };
    tokio::try_join!(services.synced(), slices.synced(), namespaces.synced(), pods_synced)?;

    let by_service = slices.index(Slice::service);
    // A handler is first called with all that its cache holds, so the first batch is the whole cluster.
    let (updates, mut received) = mpsc::unbounded_channel();
    let _handlers = (
        services.on_change(send(&updates, |change: &Change<_>| {
            (change.old != change.new).then(|| Update::Service(change.key.clone()))
        })),
        slices.on_change(send(&updates, |Change { old, new, .. }: &Change<Slice>| {
            let changed = [old, new].into_iter().flatten().filter(|_| old != new);
            Vec::from_iter(changed.filter_map(|slice| slice.service().map(Update::Service)))
        })),
        namespaces.on_change(send(&updates, |change| Some(Update::Namespace(change.clone())))),
        pods.map(|pods| {
            pods.on_change(send(&updates, |change: &Change<_>| {
                (change.old != change.new).then(|| Update::Pod(change.clone()))
            }))
        }),
    );
    let (mut records, mut on_complete) = (Records::default(), Some(on_complete));
    let mut batch = Vec::from_iter(std::iter::from_fn(|| received.try_recv().ok()));
    loop {
        for key in apply(&mut records, std::mem::take(&mut batch)) {
            rebuild(&mut records, zone, &key, &services, &by_service);
            tokio::task::consume_budget().await;
        }
        records.serial = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as u32);
        published.store(Arc::new(records.clone()));
        on_complete.take().into_iter().for_each(|call| call());
        received.recv_many(&mut batch, usize::MAX).await;
    }
}

fn api<K>(client: &Client, api_version: &str, kind: &str, plural: &str) -> Api<K> {
    client.dynamic(&ResourceType::namespaced(api_version, kind, plural)).within("").reading()
}

fn send<K, I: IntoIterator<Item = Update>, F: Fn(&Change<K>) -> I>(
    updates: &mpsc::UnboundedSender<Update>,
    updates_of: F,
) -> impl Fn(&Change<K>) + use<K, I, F> {
    let updates = updates.clone();
    move |change| updates_of(change).into_iter().for_each(|update| _ = updates.send(update))
}

/// Returns the Services that must be worked out again.
fn apply(records: &mut Records, batch: Vec<Update>) -> BTreeSet<Key> {
    let mut stale = BTreeSet::new();
    for update in batch {
        match update {
            Update::Service(key) => _ = stale.insert(key),
            Update::Namespace(Change { old, new, .. }) if old.is_some() == new.is_some() => {}
            Update::Namespace(Change { key, new, .. }) => records.count_namespace(key.name(), new.is_some()),
            Update::Pod(Change { key, old, new, .. }) => {
                for (pod, is_added) in [(old, false), (new, true)] {
                    let addresses = pod.iter().flat_map(|pod| pod.addresses());
                    addresses.for_each(|address| records.count_pod(key.namespace(), address, is_added));
                }
            }
        }
    }
    stale
}

fn rebuild(
    records: &mut Records,
    zone: &Zone,
    key: &Key,
    services: &Informer<objects::Service>,
    slices: &Index<Slice, Key>,
) {
    let mut complain =
        |complaint: String| tracing::warn!("skipping records of the Service {:?}: {complaint}", key.to_string());
    let object = services.get(key.namespace(), key.name());
    let Some(name) = zone.services.below([key.name(), key.namespace()]) else {
        return object.into_iter().for_each(|_| complain("its name is too long".into()));
    };
    let service = object.and_then(|object| Service::new(&name, &object.spec, &slices.get(key), &mut complain));
    records.set_service(&name, key.namespace(), service);
}
