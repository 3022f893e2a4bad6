//! Coracle's informer for all Pods. Its argument is `typed`, `compact` or `protobuf`.

use anyhow::{Result, bail};
use coracle_client::{Client, Config};
use coracle_runtime::Informers;
use k8s_openapi::api::core::v1::Pod;

#[tokio::main]
async fn main() -> Result<()> {
    let (mut config, mut compact) = (Config::load()?, false);
    match std::env::args().nth(1).as_deref() {
        Some("typed") => {}
        Some("compact") => compact = true,
        Some("protobuf") => config.protobuf = true,
        _ => bail!("say typed, compact or protobuf"),
    }
    let client = Client::new(config)?;
    let builder = Informers::new(client.clone()).watch(&client.all::<Pod>());
    let pods = if compact { builder.compact() } else { builder }.start();
    pods.synced().await?;
    informers::answer(|| pods.list(), |namespace, name| pods.get(namespace, name))
}
