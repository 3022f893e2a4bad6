//! Scenarios that drive a server with the real kubectl, each in a namespace of its own.

mod deletion;
mod everyday;

use std::{fmt::Debug, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{process::Command, time::timeout};

use super::{Lab, Outcome};
use crate::{command::Run, programs::Program, server::Side, wait::PATIENCE, workspace};

pub type Scenario = fn(&Kubectl) -> LocalBoxFuture<'_, Result<()>>;

pub const SCENARIOS: &[(&str, Scenario)] = &[
    ("create-configmap", |kubectl| Box::pin(everyday::create_configmap(kubectl))),
    ("apply", |kubectl| Box::pin(everyday::apply(kubectl))),
    ("get-watch", |kubectl| Box::pin(everyday::get_watch(kubectl))),
    ("api-resources", |kubectl| Box::pin(everyday::api_resources(kubectl))),
    ("delete-background", |kubectl| Box::pin(deletion::background(kubectl))),
    ("delete-foreground", |kubectl| Box::pin(deletion::foreground(kubectl))),
    ("delete-orphan", |kubectl| Box::pin(deletion::orphan(kubectl))),
];

pub async fn run(lab: &Lab, side: Side, scenario: Scenario) -> Result<Outcome> {
    let (program, server) = (Program::Kubectl.path().await?, lab.server(side).await?);
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "kubectl-"}});
    let namespace: Value = server.api.create("/api/v1/namespaces", &namespace).await?;
    let namespace = namespace["metadata"]["name"].as_str().context("the new namespace has no name")?.into();
    let home = workspace::scratch("kubectl")?;
    scenario(&Kubectl { program, kubeconfig: server.kubeconfig(), namespace, home }).await?;
    Ok(Outcome::Passed { summary: String::new() })
}

pub struct Kubectl {
    program: PathBuf,
    kubeconfig: PathBuf,
    namespace: String,
    /// Holds its manifests and its cache, and keeps the user's preferences out.
    home: TempDir,
}

impl Kubectl {
    /// `arguments` are split at spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().env("HOME", self.home.path()).env("KUBECONFIG", &self.kubeconfig).current_dir(&self.home);
        command.args(arguments.split(' ')).args(["--namespace", &self.namespace]);
        command
    }

    /// Returns what it printed, less the last line break.
    async fn run(&self, arguments: &str) -> Result<String> {
        let output = timeout(PATIENCE, self.command(arguments).read()).await;
        Ok(output.with_context(|| format!("`kubectl {arguments}` did not finish"))??.trim_end().into())
    }

    async fn run_with_file(&self, verb: &str, manifest: &str) -> Result<String> {
        fs::write(self.home.path().join("manifest.yaml"), manifest)?;
        self.run(&format!("{verb} -f manifest.yaml")).await
    }

    /// The object named as `kind/name`, if it exists.
    async fn find(&self, object: &str) -> Result<Option<Value>> {
        let json = self.run(&format!("get {object} --ignore-not-found -o json")).await?;
        Ok(if json.is_empty() { None } else { Some(serde_json::from_str(&json)?) })
    }

    async fn get(&self, object: &str) -> Result<Value> {
        self.find(object).await?.with_context(|| format!("{object} should exist"))
    }
}

fn expect<T: PartialEq<U> + Debug, U: Debug>(what: &str, found: T, expected: U) -> Result<()> {
    ensure!(found == expected, "{what}: expected {expected:?}, found {found:?}");
    Ok(())
}
