//! Empties a namespace that is being deleted, and then removes its `kubernetes` finalizer.
//!
//! Kubernetes first waits 5 s for creates that were admitted before the mark. Coracle's server commits none after it,
//! so there is nothing to wait for.

use std::{sync::Arc, time::Duration};

use coracle_client::{Client, Discovered, Propagation, Result};
use coracle_runtime::{BoxError, Context, Manager, Next};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{conditions::Remains, marked_at, name_of};
use crate::patience;

const FINALIZER: &str = "kubernetes";
const WORKERS: usize = 10;
const CONCURRENT_RESOURCES: usize = 8;
const PAGE: u32 = 1000;

pub(crate) fn register(manager: &mut Manager, name: &str) {
    let namespaces = super::informer(manager);
    let controller = manager.controller_of(name, &namespaces).workers(WORKERS);
    let controller = controller.when(|change| change.new.as_deref().and_then(marked_at).is_some());
    controller.backoff(Duration::from_millis(5), Duration::from_secs(60)).reconcile(reconcile);
}

async fn reconcile(cached: Arc<Value>, context: Context) -> Result<Next, BoxError> {
    let (name, namespaces) = (name_of(&cached), super::api(context.client()));
    // The cache may be behind, and the name may be a new namespace's by now.
    let Some(mut namespace) = namespaces.get(name).optional().await? else { return Ok(Next::Done) };
    let finalizers = namespace["spec"]["finalizers"].as_array().cloned().unwrap_or_default();
    let Some(marked_at) = marked_at(&namespace).filter(|_| !finalizers.is_empty()) else { return Ok(Next::Done) };
    let marked_at = marked_at.parse()?;

    let (remains, has_pods) = sweep(context.client(), name).await?;
    let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let conditions = json!(remains.conditions(&namespace["status"]["conditions"], &now));
    if namespace["status"]["conditions"] != conditions {
        namespace["status"]["conditions"] = conditions;
        namespace = namespaces.status().update(&namespace).await?;
    }
    if let Some(error) = remains.errors.first() {
        return Err(error.as_str().into());
    }
    if has_pods || !remains.is_empty() {
        return Ok(Next::After(patience(marked_at, Duration::from_secs(8))));
    }
    let finalizers = namespace["spec"]["finalizers"].as_array().cloned().unwrap_or_default();
    if finalizers.contains(&json!(FINALIZER)) {
        namespace["spec"]["finalizers"] = finalizers.into_iter().filter(|name| name != FINALIZER).collect();
        namespaces.subresource::<Value>("finalize").update(&namespace).reply().await?;
    }
    Ok(Next::Done)
}

/// Pods go first, so that none outlives the policies that confine it. While any remains, which is also returned,
/// nothing else is touched or counted.
async fn sweep(client: &Client, namespace: &str) -> Result<(Remains, bool)> {
    let discovery = client.rediscover().await?;
    let deletable =
        discovery.preferred().filter(|found| found.resource.namespaced && found.supports(&["delete", "list"]));
    let (pods, others): (Vec<_>, Vec<_>) = deletable.cloned().partition(|found| found.resource.to_string() == "pods");
    let mut remains = Remains { undiscovered: discovery.failures().into(), ..Remains::default() };
    for found in &pods {
        match empty(client, namespace, found).await {
            Ok(left) if left.is_empty() => continue,
            Ok(_) => {}
            Err(error) => remains.errors.push(error.to_string()),
        }
        return Ok((remains, true));
    }
    let emptying =
        stream::iter(others).map(|found| async move { (empty(client, namespace, &found).await, found.resource) });
    let mut outcomes = emptying.buffer_unordered(CONCURRENT_RESOURCES);
    while let Some((outcome, resource)) = outcomes.next().await {
        for Leftover { metadata } in
            outcome.inspect_err(|error| remains.errors.push(error.to_string())).unwrap_or_default()
        {
            *remains.objects.entry(format!("{}.{}", resource.plural, resource.group())).or_default() += 1;
            for finalizer in metadata.finalizers.into_iter().flatten() {
                *remains.finalizers.entry(finalizer).or_default() += 1;
            }
        }
    }
    Ok((remains, false))
}

#[derive(Deserialize)]
struct Leftover {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    finalizers: Option<Vec<String>>,
}

/// Deletes the objects of one resource, and returns those that stay.
async fn empty(client: &Client, namespace: &str, found: &Discovered) -> Result<Vec<Leftover>> {
    let api = client.dynamic(&found.resource).within(namespace).metadata().reading::<Leftover>();
    let list = || api.list().pages(PAGE).map_ok(|page| page.items).try_concat();
    let emptied = async {
        if api.list().limit(1).await?.items.is_empty() {
            return Ok(Vec::new());
        }
        if found.supports(&["deletecollection"]) {
            api.delete_all().propagation(Propagation::Background).await?;
        } else {
            for Leftover { metadata } in list().await? {
                match api.delete(&metadata.name).propagation(Propagation::Background).await {
                    Err(error) if !error.is_not_found() => return Err(error),
                    _ => {}
                }
            }
        }
        list().await
    };
    // A resource that has gone since it was discovered took its objects with it.
    emptied.await.or_else(|error| if error.is_not_found() { Ok(Vec::new()) } else { Err(error) })
}
