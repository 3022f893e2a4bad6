//! A line on the terminal for reads that take a while.

use std::{
    cell::Cell,
    io::{self, Write},
    pin::pin,
    time::Duration,
};

use coracle_controllers::inspect::Progress;
use tokio::time::timeout;

const QUIET: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);
const ERASE: &str = "\r\x1b[K";

pub async fn show<T>(progress: &Cell<Progress>, reading: impl Future<Output = T>) -> T {
    let mut reading = pin!(reading);
    if !super::is_capable(&io::stderr()) {
        return reading.await;
    }
    if let Ok(outcome) = timeout(QUIET, &mut reading).await {
        return outcome;
    }
    loop {
        let _ = match progress.get() {
            Progress { kinds, kinds_read, objects, .. } if kinds_read < kinds => {
                write!(io::stderr(), "{ERASE}Read {kinds_read} of {kinds} kinds, {objects} objects")
            }
            _ => write!(io::stderr(), "{ERASE}Waiting for the server"),
        };
        if let Ok(outcome) = timeout(REDRAW, &mut reading).await {
            let _ = write!(io::stderr(), "{ERASE}");
            return outcome;
        }
    }
}
