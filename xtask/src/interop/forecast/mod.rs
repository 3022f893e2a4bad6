//! `coracle tree --if-deleted` against what a cluster then does, on random graphs with each policy.
//!
//! Where the forecast names one result for an object, that must come about. Where it says that timing decides, one of
//! the results that it names must, and the graph does not count towards the number that are to be predicted exactly.

mod case;
mod graph;

use std::{collections::BTreeSet, path::Path, time::Duration};

use anyhow::{Result, ensure};
use futures_util::{
    StreamExt, TryStreamExt,
    future::{join_all, try_join_all},
    stream,
};
use serde_json::{Value, json};

use self::{
    case::{Agreement, Case},
    graph::{Head, Kind},
};
use super::{Lab, Outcome};
use crate::{
    api::Api,
    server::{Reference, Server, Side, Store},
    wait,
};

const POLICIES: [&str; 3] = ["Background", "Foreground", "Orphan"];
const GRAPHS_IN_A_BATCH: usize = 30;
const CONCURRENT_CREATES: usize = 16;
const CONCURRENT_FORECASTS: usize = 4;

#[derive(Default)]
struct Tally {
    agreements: Vec<(&'static str, Agreement)>,
    faults: usize,
}

pub async fn run(lab: &Lab, side: Side) -> Result<Outcome> {
    let coracle = lab.binary().await?;
    // A survey reads the whole cluster, and would find another check's kinds coming and going.
    let (server, graphs) = match side {
        Side::Coracle => (coracle.start(Store::Memory).await?, 12),
        Side::Reference => (Reference::install().await?.start().await?, 200),
    };
    define(&server.api, &Kind::shared()).await?;
    let is_definition = |seed: &u64| Head::of(*seed) == Head::Definition;
    let cases = |seeds: &[u64], policies: &[&'static str]| {
        Vec::from_iter(seeds.iter().flat_map(|&seed| policies.iter().map(move |policy| Case::new(seed, policy))))
    };
    let mut tally = Tally::default();
    let (defining, others): (Vec<_>, Vec<_>) = (0..graphs).partition(is_definition);
    for seeds in others.chunks(GRAPHS_IN_A_BATCH) {
        tally.play(cases(seeds, &POLICIES), coracle.path(), &server).await?;
    }
    // More graphs make up for those with a race.
    let spare = Vec::from_iter((graphs..2 * graphs).filter(|seed| !is_definition(seed)));
    let is_short = |tally: &Tally, policy: &str| tally.exact(policy) < graphs as usize;
    for seeds in spare.chunks(GRAPHS_IN_A_BATCH) {
        let policies = Vec::from_iter(POLICIES.into_iter().filter(|policy| is_short(&tally, policy)));
        tally.play(cases(seeds, &policies), coracle.path(), &server).await?;
    }
    tally.play(cases(&defining, &POLICIES), coracle.path(), &server).await?;

    let (summary, faults) = (tally.summary(), tally.faults);
    ensure!(faults == 0, "{faults} forecasts were wrong, as shown above; {summary}");
    ensure!(!POLICIES.iter().any(|policy| is_short(&tally, policy)), "too few forecasts name one result: {summary}");
    Ok(Outcome::Passed { summary })
}

impl Tally {
    async fn play(&mut self, mut batch: Vec<Case>, coracle: &Path, server: &Server) -> Result<()> {
        prepare(&mut batch, coracle, server).await?;
        let agreements = join_all(batch.iter().map(|case| case.delete_and_compare(&server.api))).await;
        for (case, agreement) in batch.iter().zip(agreements) {
            match agreement {
                Ok(agreement) => self.agreements.push((case.policy, agreement)),
                Err(fault) => {
                    eprintln!("{fault:#}");
                    self.faults += 1;
                }
            }
        }
        if !batch.is_empty() {
            eprintln!("{} wrong; {}", self.faults, self.summary());
        }
        Ok(())
    }

    fn exact(&self, policy: &str) -> usize {
        self.agreements.iter().filter(|one| **one == (policy, Agreement::Certain)).count()
    }

    fn summary(&self) -> String {
        let [background, foreground, orphan] = POLICIES.map(|policy| self.exact(policy));
        let [likeliest, otherwise] = [Agreement::Likeliest, Agreement::Otherwise]
            .map(|wanted| self.agreements.iter().filter(|(_, agreement)| *agreement == wanted).count());
        format!(
            "exact for {background} background, {foreground} foreground and {orphan} orphan deletes; \
             {likeliest} races ended as first named, and {otherwise} as also named"
        )
    }
}

/// Makes the graphs and their forecasts, and returns once the collector has seen every object.
async fn prepare(batch: &mut [Case], coracle: &Path, server: &Server) -> Result<()> {
    let api = &server.api;
    let own = batch.iter().filter(|case| case.head == Head::Definition).map(|case| case.own.clone());
    define(api, &Vec::from_iter(own)).await?;
    for name in BTreeSet::from_iter(batch.iter().map(|case| &case.namespace)) {
        let kind = Kind::namespace();
        api.create::<Value>(&kind.collection(""), &kind.object(json!({"name": name}))).await?;
    }
    let cases = stream::iter(batch.iter_mut()).map(Ok);
    cases.try_for_each_concurrent(CONCURRENT_CREATES, |case| case.create(api)).await?;
    let cases = stream::iter(batch.iter_mut()).map(Ok);
    cases.try_for_each_concurrent(CONCURRENT_FORECASTS, |case| case.predict(coracle, server)).await?;

    let kinds = BTreeSet::from_iter(batch.iter().flat_map(|case| &case.graph.nodes).map(|node| &node.kind));
    try_join_all(kinds.into_iter().map(|kind| await_collector(api, kind))).await.map(drop)
}

async fn define(api: &Api, kinds: &[Kind]) -> Result<()> {
    for kind in kinds {
        api.create::<Value>(&Kind::definition().collection(""), &kind.defined()).await?;
    }
    for kind in kinds {
        // It is 404 at first, and then 429 until the server's cache has filled.
        let is_served = async || Ok(api.get::<Value>(&kind.collection("default")).await.is_ok());
        eventually("a new kind is served", is_served).await?;
    }
    Ok(())
}

/// A watch keeps its order, so a collector that deletes a new piece of garbage has seen all before it of that kind.
async fn await_collector(api: &Api, kind: &Kind) -> Result<()> {
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "absent", "uid": "absent"});
    let mut garbage = match *kind == Kind::definition() {
        true => Kind::custom("Garbage", true).defined(),
        false => kind.object(json!({"generateName": "garbage-"})),
    };
    garbage["metadata"]["ownerReferences"] = json!([owner]);
    let collection = kind.collection("default");
    let garbage: Value = api.create(&collection, &garbage).await?;
    let path = format!("{collection}/{}", garbage["metadata"]["name"].as_str().unwrap_or_default());
    eventually(&format!("{path} is collected"), async || {
        let (status, object) = api.attempt(http::Method::GET, &path, String::new()).await?;
        Ok(status == http::StatusCode::NOT_FOUND || object["metadata"]["deletionTimestamp"].is_string())
    })
    .await
}

/// The stock collector takes up to 30 s to find a new kind. The pause keeps a batch of pollers from starving it.
async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    wait::until(what, 2 * wait::PATIENCE, async || {
        let held = holds().await?;
        if !held {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Ok(held)
    })
    .await
}
