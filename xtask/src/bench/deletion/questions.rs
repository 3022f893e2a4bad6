//! The wall time of `coracle tree` and `coracle why`, and of `kubectl get` over the kinds that they read.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    process::Stdio,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use super::{
    population::{FINALIZER, NAMESPACE, Population, STUCK_POD, STUCK_SET, ensure_same},
    report::{Measure, Report},
};
use crate::{
    bench::meter,
    programs::Program,
    server::{Coracle, Server, Side},
    workspace,
};

/// How `why` says that an object is held.
const HELD_STATUS: i32 = 4;

pub struct Questions<'a> {
    server: &'a Server,
    coracle: &'a Coracle,
    population: &'a Population<'a>,
    kubectl: PathBuf,
    kinds: Vec<String>,
    /// It holds kubectl's cache of discovery, which is warm by the time that kubectl is timed.
    home: TempDir,
}

impl<'a> Questions<'a> {
    pub async fn new(server: &'a Server, coracle: &'a Coracle, population: &'a Population<'a>) -> Result<Self> {
        let (kubectl, home) = (Program::Kubectl.path().await?, workspace::scratch("questions")?);
        let mut questions = Self { server, coracle, population, kubectl, kinds: Vec::new(), home };
        let arguments = ["api-resources", "--verbs=list,watch,delete", "--output=name"];
        let (kinds, _) = questions.time(&questions.kubectl, &arguments, 0).await?;
        let is_event = |kind: &str| matches!(kind, "events" | "events.events.k8s.io");
        questions.kinds = kinds.lines().filter(|kind| !is_event(kind)).map(String::from).collect();
        Ok(questions)
    }

    pub fn kinds(&self) -> usize {
        self.kinds.len()
    }

    pub async fn ask(&self, report: &mut Report) -> Result<()> {
        let expected = self.population.owners();
        let (table, get) = self.time(&self.kubectl, &["get", &self.kinds.join(",")], 0).await?;
        let listed: BTreeSet<_> = table.split_whitespace().filter_map(|word| word.strip_prefix("pod/")).collect();
        ensure!(listed.iter().eq(expected.keys()), "kubectl listed {} Pods of {}", listed.len(), expected.len());

        let (answer, tree) = self.time(self.coracle.path(), &["tree", "--output=json"], 0).await?;
        ensure_same(&owners_in_tree(&answer)?, &expected).context("in the tree")?;

        let stuck = format!("replicaset/{STUCK_SET}");
        let (answer, why) = self.time(self.coracle.path(), &["why", &stuck], HELD_STATUS).await?;
        let blamed = expected.keys().filter(|pod| answer.contains(*pod));
        ensure!(blamed.eq([STUCK_POD]) && answer.contains(FINALIZER), "`why` gave the wrong cause:\n{answer:.2000}");

        for (measure, ours) in [(Measure::Tree, tree), (Measure::Why, why)] {
            report.record(Side::Reference, measure, get);
            report.record(Side::Coracle, measure, ours);
        }
        Ok(())
    }

    /// Returns what it printed, and the seconds from its start to its exit.
    async fn time(&self, program: &Path, arguments: &[&str], status: i32) -> Result<(String, f64)> {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.home.path()).env("KUBECONFIG", self.server.kubeconfig());
        command.args(arguments).args(["--namespace", NAMESPACE]).stdin(Stdio::null()).kill_on_drop(true);
        meter::await_idle(self.server).await?;
        let started = Instant::now();
        let output = command.output().await.with_context(|| format!("cannot run {}", program.display()))?;
        let elapsed = started.elapsed();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(
            output.status.code() == Some(status),
            "`{} {}` ended with {}, not {status}:\n{stdout:.2000}{stderr}",
            program.display(),
            arguments[0],
            output.status
        );
        Ok((stdout.into_owned(), elapsed.as_secs_f64()))
    }
}

/// Each Pod, with the owner that the tree found for it.
fn owners_in_tree(answer: &str) -> Result<BTreeMap<String, String>> {
    let tree: Value = serde_json::from_str(answer)?;
    let objects = tree["objects"].as_array().context("the tree has no objects")?;
    let owned = |pod: &Value| {
        let owner = Some(&pod["owners"][0]).filter(|owner| owner["status"] == "found")?;
        Some((pod["name"].as_str()?.into(), owner["name"].as_str()?.into()))
    };
    Ok(objects.iter().filter(|object| object["kind"] == "Pod").filter_map(owned).collect())
}
