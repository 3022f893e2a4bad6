//! A line on the terminal for a survey that takes a while.

use std::{
    cell::Cell,
    io::{self, Write},
    pin::pin,
    time::Duration,
};

use coracle_client::{Client, Result};
use coracle_controllers::inspect::{Progress, Scope, Survey};
use tokio::time::timeout;

const QUIET: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);
const ERASE: &str = "\r\x1b[K";

pub async fn read(client: &Client, scope: Scope) -> Result<Survey> {
    let progress = Cell::new(Progress::default());
    let mut reading = pin!(Survey::read(client, scope, |now| progress.set(now)));
    if !super::is_capable(&io::stderr()) {
        return reading.await;
    }
    if let Ok(survey) = timeout(QUIET, &mut reading).await {
        return survey;
    }
    loop {
        let _ = match progress.get() {
            Progress { kinds: 0, .. } => write!(io::stderr(), "{ERASE}Waiting for the server"),
            Progress { kinds, kinds_read, objects, .. } => {
                write!(io::stderr(), "{ERASE}Read {kinds_read} of {kinds} kinds, {objects} objects")
            }
        };
        if let Ok(survey) = timeout(REDRAW, &mut reading).await {
            let _ = write!(io::stderr(), "{ERASE}");
            return survey;
        }
    }
}
