//! Trying again, and waiting for an object.

use std::{sync::Arc, time::Duration};

use coracle_client::{Api, Error, Result};
use serde::de::DeserializeOwned;
use tokio::time::sleep;

use crate::{
    Informer,
    backoff::{Backoff, jittered},
};

const CONFLICT_RETRIES: u32 = 10;
const CONFLICT_BACKOFF: Backoff = Backoff { first: Duration::from_millis(2), longest: Duration::from_millis(500) };

/// Runs `attempt` again, up to ten times, while it ends in a conflict. It should read the object afresh each time.
///
/// ```no_run
/// # async fn example(maps: coracle_client::Api<k8s_openapi::api::core::v1::ConfigMap>) -> coracle_client::Result<()> {
/// coracle_runtime::retry_on_conflict(|| async {
///     let mut map = maps.get("settings").await?;
///     map.data.get_or_insert_default().insert("mode".into(), "fast".into());
///     maps.update(&map).await
/// })
/// .await?;
/// # Ok(()) }
/// ```
pub async fn retry_on_conflict<T, F: Future<Output = Result<T>>>(mut attempt: impl FnMut() -> F) -> Result<T> {
    for failures in 0..CONFLICT_RETRIES {
        match attempt().await {
            Err(error) if error.is_conflict() => {}
            outcome => return outcome,
        }
        sleep(jittered(CONFLICT_BACKOFF.after(failures))).await;
    }
    attempt().await
}

/// Watches one object until `is_reached`, and returns it. `None` stands for an object that does not exist.
///
/// It waits through outages for as long as it takes, so give it a `tokio::time::timeout`.
pub async fn wait_until<K: DeserializeOwned + Send + Sync + 'static>(
    api: &Api<K>,
    name: &str,
    mut is_reached: impl FnMut(Option<&K>) -> bool,
) -> Result<Option<Arc<K>>> {
    if api.resource().namespaced && api.namespace().is_empty() {
        return Err(Error::Request(format!("waiting for one of the {} needs a namespace", api.resource())));
    }
    let informer = Informer::private(api, name_selector(name));
    informer.synced().await?;
    let mut changes = informer.subscribe();
    // The subscription starts with the object as it is, so if it has nothing to say there is no object.
    let mut object = futures_util::FutureExt::now_or_never(changes.next()).transpose()?.and_then(|change| change.new);
    while !is_reached(object.as_deref()) {
        object = changes.next().await?.new;
    }
    Ok(object)
}

pub(crate) fn name_selector(name: &str) -> String {
    format!("metadata.name={}", name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\="))
}
