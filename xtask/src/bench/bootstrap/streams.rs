//! How soon a changed record reaches every node. The clock starts before the write is sent.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    num::NonZeroUsize,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use prost::Message;

use super::{
    joins::{Fleet, Node},
    report::Delays,
    watch::{Record, Update, Watch},
};
use crate::{
    bench::{
        load::{IN_FLIGHT, concurrently},
        meter,
    },
    server::Bootstrap,
};

pub const CHANGES: u8 = 20;
/// More than a stream's window, the server's send buffer and its journal hold together.
const STALLING_BYTES: usize = 4 << 20;
/// As many as a record holds.
const BULKY_ADDRESSES: u16 = 16;

pub async fn time(server: &Bootstrap, Fleet(nodes): &Fleet) -> Result<Delays> {
    eprintln!("timing changes on {} streams", nodes.len());
    let count = NonZeroUsize::new(nodes.len()).context("no node has joined")?;
    let address = |index: usize| Ipv4Addr::from_bits((10 << 24) + index as u32 + 1).to_string();
    concurrently(count, async |index| server.register(&nodes[index].name, &[address(index)]).await).await?;

    let (all_reading, _) = time_changes(server, nodes).await?;
    let mut stalled = stall(server, &nodes[0]).await?;
    let (one_stalled, last) = time_changes(server, nodes).await?;

    // A snapshot in place of the changes shows that the server was held up, and did not keep them all.
    let mut update = stalled.next().await?;
    while !update.snapshot {
        update = stalled.next().await.context("the stalled stream never fell behind")?;
    }
    ensure!(update.records.contains(&last), "the stalled stream did not catch up");
    Ok(Delays { all_reading, one_stalled })
}

/// Returns the seconds until the last stream had each change, and the record as it was left.
async fn time_changes(server: &Bootstrap, nodes: &[Node]) -> Result<(Vec<f64>, Record)> {
    meter::await_idle(&server.cluster).await?;
    let mut streams = try_join_all(nodes.iter().map(async |node| {
        let mut stream = Watch::open(&node.dialer).await?;
        let Update { snapshot, records, .. } = stream.next().await?;
        let names = records.iter().filter(|record| !record.control_plane).map(|record| &record.name);
        ensure!(snapshot && names.eq(nodes.iter().map(|node| &node.name)), "{} got a wrong snapshot", node.name);
        Ok(stream)
    }))
    .await?;
    meter::await_idle(&server.cluster).await?;

    let (mut samples, mut record) = (Vec::new(), Record { name: nodes[0].name.clone(), ..Record::default() });
    for change in 1..=CHANGES {
        record.addresses = vec![Ipv4Addr::new(192, 0, 2, change).to_string()];
        let started = Instant::now();
        server.readdress(&record.name, &record.addresses).await?;
        let updates = try_join_all(streams.iter_mut().map(Watch::next)).await?;
        samples.push(started.elapsed().as_secs_f64());
        for update in updates {
            let is_change = !update.snapshot && update.removed.is_empty() && update.records == [record.clone()];
            ensure!(is_change, "{record:?} arrived as {update:?}");
        }
    }
    Ok((samples, record))
}

/// Opens a stream, and changes large records of passing Nodes until the server can send no more on it.
async fn stall(server: &Bootstrap, node: &Node) -> Result<Watch> {
    let (mut stalled, mut witness) = (Watch::open(&node.dialer).await?, Watch::open(&node.dialer).await?);
    tokio::try_join!(stalled.next(), witness.next())?;
    let names = Vec::from_iter((0..IN_FLIGHT).map(|index| format!("{index:060}.").repeat(4) + "bulky"));
    try_join_all(names.iter().map(|name| server.register(name, &[]))).await?;
    let (mut sent, mut round) = (0, 0);
    while sent < STALLING_BYTES {
        round += 1;
        let address = |index| Ipv6Addr::new(0x2001, 0xdb8, round, index, !0, !0, !0, !0).to_string();
        let addresses = Vec::from_iter((0..BULKY_ADDRESSES).map(address));
        try_join_all(names.iter().map(|name| server.readdress(name, &addresses))).await?;
        let mut seen = 0;
        while seen < names.len() {
            let update = witness.next().await?;
            ensure!(update.records.iter().all(|record| record.addresses == addresses), "a wrong change: {update:?}");
            (seen, sent) = (seen + update.records.len(), sent + update.encoded_len());
        }
    }
    for name in names {
        server.cluster.api.delete(&format!("/api/v1/nodes/{name}")).await?;
        ensure!(witness.next().await?.removed == [name], "a deleted Node kept its record");
    }
    Ok(stalled)
}
