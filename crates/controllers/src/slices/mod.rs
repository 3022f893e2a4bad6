//! Keeps the EndpointSlices of each Service that has a selector.
//!
//! `wanted` and `plan` decide, without I/O. Until there is such a Service, nothing but Services is watched.

mod caches;
mod objects;
mod plan;
#[cfg(test)]
mod simulation;
mod wanted;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use caches::{Caches, slice_resource};
use coracle_client::{Api, Patch, ResourceType};
use coracle_runtime::{BoxError, Context, Informer, Informers, Key, Manager, Next};
use k8s_openapi::api::core::v1::ObjectReference;
use objects::{Labels, Metadata, Service};
use plan::{Contents, Write};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use wanted::Shape;

const WORKERS: usize = 4;
const FIRST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

struct Keeper {
    informers: Informers,
    services: Informer<Service>,
    due: UnboundedSender<Key>,
    caches: OnceLock<Caches>,
}

pub(crate) fn register(manager: &mut Manager, name: &str) {
    let informers = manager.informers().clone();
    let services = informers.client().dynamic(&ResourceType::namespaced("v1", "Service", "services"));
    let services = informers.watch(&services.reading::<Service>()).start();
    let (due, mut keys) = unbounded_channel();
    let controller = manager
        .controller_of(name, &services)
        .when(|change| change.old != change.new && change.new.as_deref().is_some_and(Service::has_pods))
        .triggered_by(futures_util::stream::poll_fn(move |context| keys.poll_recv(context)))
        .workers(WORKERS)
        .backoff(FIRST_RETRY, LONGEST_RETRY);
    let keeper = Arc::new(Keeper { informers, services, due, caches: OnceLock::new() });
    controller.reconcile_key(move |key, context| keeper.clone().reconcile(key, context));
}

impl Keeper {
    async fn reconcile(self: Arc<Self>, key: Key, context: Context) -> Result<Next, BoxError> {
        let caches = self.caches.get_or_init(|| Caches::start(&self.informers, &self.services, &self.due));
        caches.caught_up().await?;
        // As in Kubernetes, a Service that loses its selector keeps its slices, and the collector takes a deleted one's.
        let Some(service) = self.services.get(key.namespace(), key.name()).filter(|service| service.has_pods()) else {
            return Ok(Next::Done);
        };
        let wanted = wanted::wanted(&service, &caches.pods_of(&service), |node| caches.zone_of(node));
        let existing = caches.slices_of(&key);
        let api = context.client().dynamic(&slice_resource()).within(key.namespace()).reading();
        for write in plan::plan(&service, &wanted, &existing) {
            match carry_out(&api, &service.metadata, &wanted.labels, write).await {
                Ok(()) => {}
                Err(error) if error.has_cause("NamespaceTerminating") => return Ok(Next::Done),
                // If the slice has gone, its event brings another round. If the namespace has, so has the Service.
                Err(error) if error.is_not_found() => return Ok(Next::Done),
                Err(error) if error.is_conflict() => return Err(error.into()),
                Err(error) => {
                    warn(&context, &service.metadata, &format!("Cannot write an EndpointSlice: {error}")).await;
                    return Err(error.into());
                }
            }
        }
        if let Some(pod) = wanted.stranded {
            let (name, node) = (&pod.name, pod.node.as_deref().unwrap_or_default());
            warn(&context, &service.metadata, &format!("Pod {name} is left out until its Node, {node}, exists")).await;
        }
        Ok(Next::Done)
    }
}

async fn carry_out(
    api: &Api<Value>,
    service: &Metadata,
    labels: &Labels,
    write: Write<'_>,
) -> coracle_client::Result<()> {
    let body = |metadata: Value, Contents { shape: Shape { family, ports }, endpoints }| -> Value {
        json!({"metadata": metadata, "addressType": family, "ports": ports, "endpoints": endpoints})
    };
    match write {
        Write::Create(contents) => {
            let owner = json!({
                "apiVersion": "v1", "kind": "Service", "name": service.name, "uid": service.uid,
                "controller": true, "blockOwnerDeletion": true,
            });
            let prefix = format!("{}-", service.name);
            let metadata = json!({"generateName": prefix, "labels": labels, "ownerReferences": [owner]});
            api.create(&body(metadata, contents)).await.map(drop)
        }
        // A patch keeps what the cache does not hold, such as others' annotations and finalizers.
        Write::Update(slice, contents) => {
            let mut metadata = json!({"resourceVersion": slice.metadata.resource_version, "labels": labels});
            for extra in slice.metadata.labels.keys().filter(|key| !labels.contains_key(*key)) {
                metadata["labels"][&**extra] = Value::Null;
            }
            let patch = Patch::merge(body(metadata, contents));
            api.reading::<IgnoredAny>().patch(&slice.metadata.name, patch).await.map(drop)
        }
        Write::Delete(slice) => {
            api.delete(&slice.metadata.name).if_resource_version(&slice.metadata.resource_version).await.map(drop)
        }
    }
}

async fn warn(context: &Context, service: &Metadata, message: &str) {
    let about = ObjectReference {
        api_version: Some("v1".into()),
        kind: Some("Service".into()),
        namespace: Some(service.namespace.to_string()),
        name: Some(service.name.to_string()),
        uid: Some(service.uid.to_string()),
        ..ObjectReference::default()
    };
    context.events().record(&about, "Warning", "FailedToUpdateEndpointSlices", message).await;
}
