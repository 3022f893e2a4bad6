//! What the Rust sides share: the allocator, and the dialogue that `xtask/src/bench/informers/peer.rs` describes.

use std::{
    hint::black_box,
    io::{self, Write},
    sync::Arc,
};

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Speaks for a cache that has just synced. `get` takes a namespace and a name.
pub fn answer(list: impl Fn() -> Vec<Arc<Pod>>, get: impl Fn(&str, &str) -> Option<Arc<Pod>>) -> Result<()> {
    let (mut out, mut keys) = (io::stdout().lock(), Vec::new());
    writeln!(out, "synced")?;
    for request in io::stdin().lines() {
        match request?.as_str() {
            "list" => {
                let pods = list();
                keys = pods.iter().map(|pod| key(pod)).collect();
                writeln!(out, "{}", pods.iter().map(|pod| describe(pod)).collect::<Vec<_>>().join(" "))?;
            }
            reads => {
                let asked = keys.iter().cycle().take(reads.parse()?);
                let found = asked.filter(|(namespace, name)| black_box(get(namespace, name)).is_some());
                writeln!(out, "{}", found.count())?;
            }
        }
    }
    Ok(())
}

fn key(pod: &Pod) -> (String, String) {
    (pod.metadata.namespace.clone().unwrap_or_default(), pod.metadata.name.clone().unwrap_or_default())
}

fn describe(pod: &Pod) -> String {
    let uid = pod.metadata.uid.as_deref().unwrap_or_default();
    let containers = pod.spec.as_ref().map_or(0, |spec| spec.containers.len());
    format!("{uid},{containers},{}", pod.metadata.managed_fields.as_ref().map_or(0, Vec::len))
}
