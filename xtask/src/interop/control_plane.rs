//! The stock kube-controller-manager and kube-scheduler, with their default controllers and their default roles.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use coracle_schema::yaml;
use serde_json::{Value, json};

use super::{Lab, Outcome};
use crate::{
    api::Api,
    programs::Program,
    server::{Process, Reference, Server, Side, Store, while_running},
    workspace,
};

const NODE: &str = "worker";
const REPLICAS: usize = 2;
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

pub async fn run(lab: &Lab, side: Side) -> Result<Outcome> {
    let (manager, scheduler) = (Program::KubeControllerManager.path().await?, Program::KubeScheduler.path().await?);
    // They act on the whole cluster, so no other check can share it.
    let server = match side {
        Side::Coracle => lab.binary().await?.start(Store::File).await?,
        Side::Reference => Reference::install().await?.start().await?,
    };
    let (api, folder) = (&server.api, workspace::scratch("control-plane")?);
    let mut manager = Command::new(manager);
    // It makes the plugin folder, by default under /usr. The rate limit would only slow its start.
    manager.args(["--use-service-account-credentials", "--flex-volume-plugin-dir=plugins", "--kube-api-qps=500"]);
    let processes = &mut [
        start("kube-controller-manager", manager, &server, folder.path())?,
        start("kube-scheduler", Command::new(scheduler), &server, folder.path())?,
    ];
    api.create::<Value>("/api/v1/nodes", &node()).await?;
    api.create::<Value>(DEPLOYMENTS, &deployment()).await?;

    while_running(processes, "the Deployment's Pods are bound to the Node", async || {
        Ok(list(api, &format!("pods?fieldSelector=spec.nodeName={NODE}")).await?.len() == REPLICAS)
    })
    .await?;
    for pod in list(api, "pods").await? {
        let scheduled = |condition: &Value| condition["type"] == "PodScheduled" && condition["status"] == "True";
        let conditions = pod["status"]["conditions"].as_array();
        ensure!(conditions.is_some_and(|all| all.iter().any(scheduled)), "a Pod is not marked as scheduled: {pod}");
    }
    while_running(processes, "the Deployment's status and the scheduler's Events tell of them", async || {
        let deployment: Value = api.get(&format!("{DEPLOYMENTS}/web")).await?;
        let events = list(api, "events?fieldSelector=reason=Scheduled").await?;
        Ok(deployment["status"]["updatedReplicas"] == REPLICAS && events.len() == REPLICAS)
    })
    .await?;

    // With no kubelet to confirm that they have stopped, bound Pods stay.
    api.delete(&format!("{DEPLOYMENTS}/web")).await?;
    while_running(processes, "the Pods are terminating", async || {
        let pods = list(api, "pods").await?;
        Ok(pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_string()).count() == REPLICAS)
    })
    .await?;
    Ok(Outcome::Passed { summary: format!("{REPLICAS} Pods bound") })
}

/// Runs it as the user that the default roles know it by, with no port of its own.
fn start(name: &'static str, mut command: Command, server: &Server, folder: &Path) -> Result<Process> {
    let mut config = yaml::parse(&fs::read(server.kubeconfig())?)?.value;
    config["users"][0]["user"]["as"] = format!("system:{name}").into();
    let path = folder.join(format!("{name}.kubeconfig"));
    fs::write(&path, yaml::to_string(&config))?;
    Process::spawn(name, command.env_clear().arg("--secure-port=0").arg("--kubeconfig").arg(path), folder)
}

async fn list(api: &Api, query: &str) -> Result<Vec<Value>> {
    let mut list: Value = api.get(&format!("/api/v1/namespaces/default/{query}")).await?;
    Ok(serde_json::from_value(list["items"].take())?)
}

/// As a kubelet would register it, but with no address.
fn node() -> Value {
    let room = json!({"cpu": "4", "memory": "8Gi", "pods": "110"});
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn deployment() -> Value {
    let container = json!({"name": "web", "image": "web:1", "resources": {"requests": {"cpu": "100m"}}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {
            "replicas": REPLICAS,
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}},
        },
    })
}
