//! A kube-rs reflector for all Pods. Its argument is `pages` or `streaming`.

use anyhow::{Result, bail};
use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, Config,
    config::KubeConfigOptions,
    runtime::{
        WatchStreamExt,
        reflector::{self, ObjectRef},
        watcher,
    },
};

#[tokio::main]
async fn main() -> Result<()> {
    let listing = match std::env::args().nth(1).as_deref() {
        Some("pages") => watcher::Config::default(),
        Some("streaming") => watcher::Config::default().streaming_lists(),
        _ => bail!("say pages or streaming"),
    };
    let client = Client::try_from(Config::from_kubeconfig(&KubeConfigOptions::default()).await?)?;
    let (pods, writer) = reflector::store();
    let events = watcher(Api::<Pod>::all(client), listing).modify(|pod| pod.metadata.managed_fields = None);
    let watching = tokio::spawn(events.reflect(writer).try_for_each(async |_| Ok(())));
    if pods.wait_until_ready().await.is_err() {
        watching.await??;
        bail!("the watch ended before the list did");
    }
    informers::answer(|| pods.state(), |namespace, name| pods.get(&ObjectRef::new(name).within(namespace)))
}
