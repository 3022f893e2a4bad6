//! Waiting for a condition that can only be polled.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Long enough for the reference to do any one thing on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `holds` says yes or fails.
///
/// The pause is a fiftieth of the time waited so far, so that a wait can be timed to about 2% whether it takes
/// milliseconds or seconds, and a long one does not load the server.
pub async fn until(what: &str, limit: Duration, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !holds().await? {
        ensure!(started.elapsed() < limit, "gave up after {limit:?} of waiting until {what}");
        tokio::time::sleep(started.elapsed() / 50).await;
    }
    Ok(())
}
