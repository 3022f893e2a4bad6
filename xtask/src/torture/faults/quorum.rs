//! Without a quorum, writes and consistent reads must fail, and not hang.

use std::time::Duration;

use anyhow::{Result, bail};
use fastrand::Rng;
use futures_util::future::try_join_all;
use http::Method;
use serde_json::{Value, json};

use crate::torture::{
    client::Failure,
    cluster::{Cluster, Damage, Link},
    round::Round,
};

/// A quarter of the minute after which any request times out.
const PROMPTLY: Duration = Duration::from_secs(15);
const COLLECTION: &str = "/api/v1/namespaces/default/configmaps";

#[derive(Clone, Copy)]
enum Loss {
    Killed,
    Paused,
    Isolated,
}

pub async fn lose(round: &Round<'_>, rng: &mut Rng) -> Result<()> {
    let Cluster { members, network, .. } = round.cluster;
    let client = round.cluster.client()?.waiting(PROMPTLY);
    for replica in 0..client.replicas() {
        client.insist(replica, Method::GET, "/livez", &Value::Null).await?;
    }
    let spared = rng.usize(..members.len());
    let victims = (0..members.len()).filter(|member| *member != spared);
    let losses: Vec<_> =
        victims.map(|member| (member, [Loss::Killed, Loss::Paused, Loss::Isolated][rng.usize(..3)])).collect();
    for &(member, loss) in &losses {
        match loss {
            Loss::Killed => members[member].kill()?,
            Loss::Paused => members[member].pause()?,
            Loss::Isolated => network.damage(Link::Peers(member), Damage::Stall),
        }
    }

    let requests = [
        (Method::POST, COLLECTION, json!({"metadata": {"generateName": "no-quorum-"}})),
        (Method::GET, COLLECTION, Value::Null),
        (Method::GET, "/api/v1/namespaces/default", Value::Null),
    ];
    let must_fail = async |replica, (method, path, body): &(Method, &str, Value)| {
        match client.send(replica, method.clone(), path, body).await {
            Err(Failure::Server(..)) => round.tally.count("without quorum: failed promptly"),
            Err(failure) => bail!("without quorum, {method} {path} on replica {replica} got no 5xx: {failure}"),
            Ok(answer) => bail!("without quorum, {method} {path} on replica {replica} was served: {answer}"),
        }
        Ok(())
    };
    let everywhere = (0..client.replicas()).flat_map(|replica| requests.iter().map(move |request| (replica, request)));
    try_join_all(everywhere.map(|(replica, request)| must_fail(replica, request))).await?;

    for (member, loss) in losses {
        match loss {
            Loss::Killed => members[member].start()?,
            Loss::Paused => members[member].resume()?,
            Loss::Isolated => network.mend(Link::Peers(member)),
        }
    }
    Ok(())
}
