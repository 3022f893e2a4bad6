//! One run of a collector: it starts, syncs, and does the same work as every other. It is measured from outside.

use std::{
    process::Command,
    slice,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    population::{FOREGROUND, GARBAGE, NAMESPACE, ORPHANED, Population, pod_names, pod_path, set_name, set_path},
    report::{Measure, Report},
};
use crate::{
    bench::meter,
    server::{Coracle, Process, RATE_LIMIT, Reference, Server, Side, while_running},
    wait::{self, PATIENCE},
    workspace,
};

/// A collector is quiet once it uses less than a fiftieth of a core over this long.
const QUIET_WINDOW: Duration = Duration::from_millis(250);
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const DEFINITION: &str = "novelties.bench.example.com";

/// Dropping it kills the collector.
pub struct Collector<'a> {
    side: Side,
    server: &'a Server,
    started: Instant,
    process: Process,
    _folder: TempDir,
}

impl<'a> Collector<'a> {
    pub async fn start(side: Side, server: &'a Server, coracle: &Coracle, reference: &Reference) -> Result<Self> {
        let folder = workspace::scratch("collector")?;
        meter::await_idle(server).await?;
        let started = Instant::now();
        let process = match side {
            Side::Reference => reference.start_manager(server, &["garbage-collector-controller"])?,
            Side::Coracle => {
                let mut gc = Command::new(coracle.path());
                gc.env_clear().args(["gc", "--leader-elect=false", "--qps", RATE_LIMIT, "--burst", RATE_LIMIT]);
                Process::spawn("coracle-gc", gc.arg("--kubeconfig").arg(server.kubeconfig()), folder.path())?
            }
        };
        Ok(Self { side, server, started, process, _folder: folder })
    }

    pub async fn work(&mut self, population: &Population<'_>, report: &mut Report) -> Result<()> {
        let side = self.side;
        self.await_gone(&pod_path(GARBAGE)).await?;
        report.record(side, Measure::TimeToSync, self.started.elapsed().as_secs_f64());
        let synced = self.cpu_once_quiet().await?;
        report.record(side, Measure::SyncedMemory, self.process.resident_bytes()? as f64);

        for group in population.background() {
            population.delete_set(&set_name(group), "Background").await?;
        }
        for pod in population.background().flat_map(pod_names) {
            self.await_gone(&pod_path(&pod)).await?;
        }
        let collected = self.cpu_once_quiet().await?;

        let started = Instant::now();
        for (group, policy) in [(FOREGROUND, "Foreground"), (ORPHANED, "Orphan")] {
            population.delete_set(&set_name(group), policy).await?;
            self.await_gone(&set_path(&set_name(group))).await?;
        }
        report.record(side, Measure::TimeToRelease, started.elapsed().as_secs_f64());
        let released = self.cpu_once_quiet().await?;
        report.record(side, Measure::FinalMemory, self.process.resident_bytes()? as f64);

        report.record(side, Measure::SyncCpu, synced);
        report.record(side, Measure::BackgroundCpu, collected - synced);
        report.record(side, Measure::ReleaseCpu, released - collected);
        report.record(side, Measure::TotalCpu, released);
        population.check_survivors().await
    }

    /// Defines a kind, and returns the seconds from deleting one object of it until another, its dependent, goes.
    pub async fn meet_new_kind(&mut self) -> Result<f64> {
        let api = &self.server.api;
        let (kind_wide, collection) = (
            "/apis/bench.example.com/v1/novelties",
            format!("/apis/bench.example.com/v1/namespaces/{NAMESPACE}/novelties"),
        );
        api.create::<IgnoredAny>(DEFINITIONS, &definition()).await?;
        // Kubernetes answers 404 and then 429 until its cache for the new resource is ready.
        let is_served = async || Ok(api.get::<IgnoredAny>(kind_wide).await.is_ok());
        wait::until("the definition is served", PATIENCE, is_served).await?;
        let novelty = |metadata| json!({"apiVersion": "bench.example.com/v1", "kind": "Novelty", "metadata": metadata});
        let owner: Value = api.create(&collection, &novelty(json!({"name": "owner"}))).await?;
        let uid = &owner["metadata"]["uid"];
        let owners = json!([{"apiVersion": owner["apiVersion"], "kind": "Novelty", "name": "owner", "uid": uid}]);
        api.create::<IgnoredAny>(&collection, &novelty(json!({"name": "dependent", "ownerReferences": owners})))
            .await?;

        let started = Instant::now();
        api.delete(&format!("{collection}/owner")).await?;
        self.await_gone(&format!("{collection}/dependent")).await?;
        let elapsed = started.elapsed();

        let definition = format!("{DEFINITIONS}/{DEFINITION}");
        api.delete(&definition).await?;
        self.await_gone(&definition).await?;
        Ok(elapsed.as_secs_f64())
    }

    async fn await_gone(&mut self, path: &str) -> Result<()> {
        let api = &self.server.api;
        let is_gone = async || Ok(!api.exists(path).await?);
        while_running(slice::from_mut(&mut self.process), &format!("{path} is gone"), is_gone).await
    }

    /// In seconds since it started.
    async fn cpu_once_quiet(&self) -> Result<f64> {
        wait::until("the collector is quiet", PATIENCE, async || {
            let before = self.process.cpu_time()?;
            tokio::time::sleep(QUIET_WINDOW).await;
            Ok(self.process.cpu_time()? - before < QUIET_WINDOW / 50)
        })
        .await?;
        Ok(self.process.cpu_time()?.as_secs_f64())
    }
}

fn definition() -> Value {
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"plural": "novelties", "kind": "Novelty"});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": DEFINITION},
        "spec": {"group": "bench.example.com", "scope": "Namespaced", "names": names, "versions": [version]},
    })
}
