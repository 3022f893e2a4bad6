//! Keeping a replica away until etcd can no longer tell it what it missed.

use anyhow::{Context, Result};
use http::Method;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{
    torture::{
        client::{Answer, Client, RETRY_PAUSE},
        cluster::{Cluster, Damage, Link},
    },
    wait::PATIENCE,
};

pub async fn strand(cluster: &Cluster, replica: usize) -> Result<()> {
    cluster.replicas[replica].pause()?;
    // Otherwise the changes would wait for it in its socket.
    cluster.network.damage(Link::Store(replica), Damage::Cut);
    timeout(PATIENCE, next_change_is_compacted(&cluster.etcd_client()?)).await.context("nobody compacts etcd")??;
    cluster.network.mend(Link::Store(replica));
    cluster.replicas[replica].resume()
}

async fn next_change_is_compacted(etcd: &Client) -> Result<()> {
    let mut member = 0;
    let present = read_at(etcd, &mut member, 0).await.expect(&[200])?;
    let next = present["header"]["revision"].as_str().context("etcd gave no revision")?.parse::<u64>()? + 1;
    while !read_at(etcd, &mut member, next).await.to_string().contains("has been compacted") {
        sleep(RETRY_PAUSE).await;
    }
    Ok(())
}

/// Moves on from a member that does not answer. Revision 0 is the present.
async fn read_at(etcd: &Client, member: &mut usize, revision: u64) -> Answer {
    let range = json!({"key": "AA==", "revision": revision});
    loop {
        if let Ok(answer) = etcd.send(*member, Method::POST, "/v3/kv/range", &range).await {
            return answer;
        }
        *member = etcd.other(*member);
        sleep(RETRY_PAUSE).await;
    }
}
