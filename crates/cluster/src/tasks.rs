//! The end of the tasks that run beside the API.

use std::{fmt, time::Duration};

use tokio_util::task::AbortOnDropHandle;

use crate::Error;

/// As long as requests to the API get.
const SERVICE_GRACE: Duration = Duration::from_millis(500);

/// Why a task that should run for ever has ended. It says so once.
pub(crate) async fn end_of<E: fmt::Display>(name: &str, task: &mut Option<AbortOnDropHandle<Result<(), E>>>) -> Error {
    let Some(running) = task else { return std::future::pending().await };
    let cause = running.await.map_or_else(|panic| Some(panic.to_string()), |ended| Some(ended.err()?.to_string()));
    *task = None;
    Error(format!("{name} stopped: {}", cause.unwrap_or_default()))
}

/// Waits for a task that has been told to stop, and ends it if it lingers.
pub(crate) async fn finish<T>(task: Option<AbortOnDropHandle<T>>) {
    let Some(mut task) = task else { return };
    if tokio::time::timeout(SERVICE_GRACE, &mut task).await.is_err() {
        task.abort();
        let _ = task.await;
    }
}
