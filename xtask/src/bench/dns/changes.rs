//! How soon a change is answered.
//!
//! Only the server knows when its watch event came, so the clock starts earlier: before the write is sent.

use std::{ops::Range, time::Instant};

use anyhow::{Result, ensure};
use hickory_proto::rr::RecordType;

use super::population::Service;
use crate::{api::Api, dns::ask, server::NameServer, wait::PATIENCE};

/// Creates each Service and then its slice, and returns the seconds that each write took to show.
pub async fn time(api: &Api, server: &NameServer, services: Range<usize>) -> Result<Vec<f64>> {
    let mut samples = Vec::new();
    for service in services.map(Service) {
        samples.push(until_resolved(server, &service.domain(), service.create(api)).await?);
        samples.push(until_resolved(server, &service.first_host(), service.create_slice(api)).await?);
    }
    Ok(samples)
}

async fn until_resolved(server: &NameServer, name: &str, write: impl Future<Output = Result<()>>) -> Result<f64> {
    let resolves = async || anyhow::Ok(!ask(server.address, name, RecordType::A).await?.answers.is_empty());
    ensure!(!resolves().await?, "{name} resolves before it exists");
    let started = Instant::now();
    write.await?;
    // A timer's shortest pause is longer than what is measured.
    while !resolves().await? {
        ensure!(started.elapsed() < PATIENCE, "{name} does not resolve");
    }
    Ok(started.elapsed().as_secs_f64())
}
