//! The life of a release under the real helm. The chart defines a custom resource and makes one.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{process::Command, time::timeout};

use super::{Lab, Outcome};
use crate::{
    command::Run,
    programs::Program,
    server::{Server, Side},
    wait::PATIENCE,
    workspace,
};

const DEFINITION: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gadgets.helm.example.com";

pub async fn run(lab: &Lab, side: Side) -> Result<Outcome> {
    let (program, server) = (Program::Helm.path().await?, lab.server(side).await?);
    // helm 4 applies on the server. helm 3 patched from the client, as helm 4 does for the releases that it inherits.
    for (namespace, server_side) in [("helm-server-side", true), ("helm-client-side", false)] {
        let helm = Helm { program: program.clone(), server, namespace, home: workspace::scratch("helm")? };
        helm.release(&format!("--server-side={server_side}")).await.with_context(|| format!("in {namespace}"))?;
    }
    Ok(Outcome::Passed { summary: String::new() })
}

struct Helm<'a> {
    program: PathBuf,
    server: &'a Server,
    namespace: &'static str,
    /// Holds its cache, and keeps the user's plugins and preferences out.
    home: TempDir,
}

impl Helm<'_> {
    async fn release(&self, mode: &str) -> Result<()> {
        let first = json!({"size": 1, "colour": "grey", "image": "shop:1", "extra": null});
        self.run(&format!("install shop chart --create-namespace {mode}")).await?;
        self.expect("install", &first).await?;
        let address = self.find("api/v1", "services").await?["spec"]["clusterIP"].take();
        ensure!(address.is_string(), "the Service has no cluster IP");

        self.run(&format!("upgrade shop chart --set size=3,colour=red,tag=2,extra=more {mode}")).await?;
        self.expect("upgrade", &json!({"size": 3, "colour": "red", "image": "shop:2", "extra": "more"})).await?;

        let refusal = self.run(&format!("upgrade shop chart --reuse-values --set size=11 {mode}")).await.err();
        let refusal = format!("{:#}", refusal.context("an upgrade that breaks the definition's rule succeeded")?);
        ensure!(refusal.contains("a gadget is at most 10 in size"), "the upgrade failed for another reason: {refusal}");

        self.run(&format!("rollback shop 1 {mode}")).await?;
        self.expect("rollback", &first).await?;
        ensure!(self.find("api/v1", "services").await?["spec"]["clusterIP"] == address, "the cluster IP changed");
        let history: Vec<Value> = serde_json::from_str(&self.run("history shop --output json").await?)?;
        let states: Vec<_> = history.iter().map(|revision| &revision["status"]).collect();
        ensure!(states == ["superseded", "superseded", "failed", "deployed"], "the history is {states:?}");

        self.run("uninstall shop --wait").await?;
        for (version, plural) in [
            ("apis/helm.example.com/v1", "gadgets"),
            ("apis/apps/v1", "deployments"),
            ("apis/rbac.authorization.k8s.io/v1", "rolebindings"),
            ("api/v1", "services"),
        ] {
            ensure!(self.find(version, plural).await?.is_null(), "uninstall left one of the {plural}");
        }
        ensure!(self.run("list --short").await?.trim().is_empty(), "uninstall left the release");
        ensure!(self.server.api.exists(DEFINITION).await?, "uninstall should leave the definition");
        Ok(())
    }

    async fn expect(&self, step: &str, expected: &Value) -> Result<()> {
        let gadget = self.find("apis/helm.example.com/v1", "gadgets").await?;
        let deployment = self.find("apis/apps/v1", "deployments").await?;
        let found = json!({
            "size": gadget["spec"]["size"],
            "colour": gadget["spec"]["colour"],
            "image": deployment["spec"]["template"]["spec"]["containers"][0]["image"],
            "extra": self.find("api/v1", "configmaps").await?["data"]["extra"],
        });
        ensure!(found == *expected, "after {step}: expected {expected}, found {found}");
        Ok(())
    }

    /// The release's object of this type, or null.
    async fn find(&self, version: &str, plural: &str) -> Result<Value> {
        let path = format!("/{version}/namespaces/{}/{plural}/shop", self.namespace);
        if self.server.api.exists(&path).await? { self.server.api.get(&path).await } else { Ok(Value::Null) }
    }

    /// `arguments` are split at spaces.
    async fn run(&self, arguments: &str) -> Result<String> {
        let mut helm = Command::new(&self.program);
        helm.env_clear().env("HOME", self.home.path()).env("KUBECONFIG", self.server.kubeconfig());
        helm.current_dir(workspace::root().join("xtask/src/interop/helm"));
        helm.args(arguments.split(' ')).args(["--namespace", self.namespace]);
        timeout(PATIENCE, helm.read()).await.with_context(|| format!("`helm {arguments}` did not finish"))?
    }
}
