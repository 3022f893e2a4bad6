//! What the benchmarks fill a server with, and how fast.

use std::num::NonZeroUsize;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

pub const POD: &str = include_str!("../../../fixtures/pod.json");
pub const IN_FLIGHT: usize = 16;

pub fn pod_name(index: usize) -> String {
    format!("storefront-{index:06}")
}

pub async fn concurrently(count: NonZeroUsize, request: impl AsyncFn(usize) -> Result<()>) -> Result<()> {
    stream::iter(0..count.get()).map(|index| request(index)).buffer_unordered(IN_FLIGHT).try_collect().await
}
