//! Keeps the routes in step with kube-dns's configuration.

mod routes;
mod upstreams;

use std::{collections::BTreeMap, convert::Infallible, io, path::Path, sync::Arc, time::Duration};

use coracle_client::ResourceType;
use coracle_runtime::Informers;
use routes::{FEDERATIONS, Routes, STUB_DOMAINS, UPSTREAMS};
use serde::Deserialize;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
pub use upstreams::{InvalidUpstream, upstreams};

use crate::{ConfigSource, Error, Shared, progress::Step, wire::Name};

/// A server's name that did not resolve may do so later.
const RETRY: Duration = Duration::from_secs(10);

type Keys = BTreeMap<String, String>;

#[derive(Clone, Deserialize)]
struct ConfigMap {
    data: Option<Keys>,
}

pub(crate) fn apply_defaults(shared: &Shared) -> Result<(), Error> {
    let routes = Routes::from([(Name::root(), shared.options.upstreams.clone())]);
    routes::check_loops(shared, &routes).map_err(Error::Options)?;
    shared.forwarder.set_routes(routes);
    Ok(())
}

pub(crate) async fn follow(informers: &Informers, shared: &Shared) -> Infallible {
    let mut applier = Applier { shared, applied: Keys::new(), complaint: None };
    match &shared.options.config {
        None => {
            applier.apply("", Ok(Keys::new())).await;
            std::future::pending().await
        }
        Some(ConfigSource::Folder { path, period }) => loop {
            applier.apply(&format!("{path:?}"), read_folder(path)).await;
            sleep(*period).await;
        },
        Some(ConfigSource::ConfigMap { namespace, name }) => {
            let maps = informers.client().dynamic(&ResourceType::namespaced("v1", "ConfigMap", "configmaps"));
            let maps = informers.watch(&maps.within(namespace).reading()).fields(&format!("metadata.name={name}"));
            let (maps, changed) = (maps.transform(|sent: ConfigMap| sent).start(), Arc::new(Notify::new()));
            let notifier = changed.clone();
            let _handler = maps.on_change(move |_| notifier.notify_one());
            loop {
                let keys = maps.synced().await.map(|()| maps.get(namespace, name).and_then(|map| map.data.clone()));
                let keys = keys.map(Option::unwrap_or_default).map_err(|cause| cause.to_string());
                applier.apply(&format!("the ConfigMap {namespace}/{name}"), keys).await;
                let _ = timeout(RETRY, changed.notified()).await;
            }
        }
    }
}

struct Applier<'a> {
    shared: &'a Shared,
    applied: Keys,
    complaint: Option<String>,
}

impl Applier<'_> {
    async fn apply(&mut self, source: &str, keys: Result<Keys, String>) {
        let complaint = self.try_to_apply(source, keys).await.err();
        if let Some(cause) = complaint.as_ref().filter(|_| complaint != self.complaint) {
            tracing::warn!("keeping the last good configuration, since {source} cannot be used: {cause}");
            self.shared.telemetry.refused_configurations.inc();
        }
        self.complaint = complaint;
        self.shared.progress.complete(Step::Configured);
    }

    async fn try_to_apply(&mut self, source: &str, keys: Result<Keys, String>) -> Result<(), String> {
        let keys = keys?;
        if keys != self.applied {
            self.shared.forwarder.set_routes(routes::read(self.shared, &keys).await?);
            tracing::info!("applied the configuration in {source}");
            for key in keys.keys().filter(|key| ![STUB_DOMAINS, UPSTREAMS].contains(&key.as_str())) {
                tracing::warn!("the key {key:?} in {source} has no effect; only {STUB_DOMAINS} and {UPSTREAMS} do");
            }
            self.applied = keys;
        }
        Ok(())
    }
}

/// The files are small and local, so reading them does not hold up the runtime.
fn read_folder(folder: &Path) -> Result<Keys, String> {
    std::fs::read_dir(folder).map_err(|cause| cause.to_string())?;
    let read = |key: &str| match upstreams::read_text(&folder.join(key)) {
        Ok(text) => Some(Ok((key.into(), text))),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        Err(cause) => Some(Err(format!("{key}: {cause}"))),
    };
    [STUB_DOMAINS, UPSTREAMS, FEDERATIONS].into_iter().filter_map(read).collect()
}
