//! A full disk must refuse writes and say why, serve reads, and recover with no restart.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    torture::{
        client::{Client, Failure, metadata},
        cluster::{DISK_BYTES, Disk},
        round::Round,
    },
    wait::PATIENCE,
};

/// The data file has free pages of its own, which the clients' small writes might never use up.
const FILLER_BYTES: usize = 200 << 10;
const COLLECTION: &str = "/api/v1/namespaces/default/configmaps";

pub async fn endure(round: &Round<'_>, length: Duration) -> Result<()> {
    let disk = round.cluster.disk.as_ref().context("there is no disk to fill")?;
    let client = round.cluster.client()?.waiting(PATIENCE);
    let fillers = format!("{COLLECTION}?labelSelector=filler");
    let acknowledged = write_until_refused(&client, disk).await?;
    round.tally.count("full disk: refused a write");
    let ensure_all_there = |listed: &Value| {
        let items = listed["items"].as_array().map_or(&[][..], Vec::as_slice);
        let is_there = |name: &String| items.iter().any(|item| item["metadata"]["name"] == *name);
        ensure!(acknowledged.iter().all(is_there), "a write that was acknowledged as the disk filled is lost");
        Ok(())
    };

    sleep(length).await;
    match client.get(0, &fillers).await {
        Ok(answer) => ensure_all_there(&answer.expect(&[200])?)?,
        Err(failure) => bail!("a full disk stopped a read: {failure}"),
    }
    round.tally.count("full disk: served a read");

    disk.free()?;
    client.insist(0, Method::POST, COLLECTION, &filler()).await?.expect(&[201])?;
    ensure_all_there(&client.insist(0, Method::GET, &fillers, &Value::Null).await?.expect(&[200])?)?;
    client.insist(0, Method::DELETE, &fillers, &Value::Null).await?.expect(&[200])?;
    round.tally.count("full disk: recovered");
    Ok(())
}

/// Returns the names that were written first.
async fn write_until_refused(client: &Client, disk: &Disk) -> Result<Vec<String>> {
    let mut acknowledged = Vec::new();
    for _ in 0..=DISK_BYTES / FILLER_BYTES {
        disk.fill()?;
        match client.send(0, Method::POST, COLLECTION, &filler()).await {
            Ok(answer) => acknowledged.push(metadata(&answer.expect(&[201])?, "name")?.to_owned()),
            Err(Failure::Server(_, cause)) if cause.contains("space") || cause.contains("full") => {
                return Ok(acknowledged);
            }
            Err(failure) => bail!("a write to a full disk failed without naming the cause: {failure}"),
        }
    }
    bail!("more was acknowledged than the disk can hold")
}

fn filler() -> Value {
    json!({"metadata": {"generateName": "filler-", "labels": {"filler": ""}}, "data": {"a": "x".repeat(FILLER_BYTES)}})
}
