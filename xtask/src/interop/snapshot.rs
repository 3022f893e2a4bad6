//! `coracle snapshot`: a cluster is cloned into a sandbox, where a deletion is rehearsed.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Lab, Outcome};
use crate::{
    api::Api,
    server::{Reference, Side, Store},
    wait, workspace,
};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const NAMESPACE: &str = "/api/v1/namespaces/shop";
const WIDGETS: &str = "/apis/example.com/v1/namespaces/shop/widgets";
const MAPS: &str = "/api/v1/namespaces/shop/configmaps";
const SECRETS: &str = "/api/v1/namespaces/shop/secrets";
const SERVICES: &str = "/api/v1/namespaces/shop/services";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/shop/deployments";
const SCALERS: &str = "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers";
const COMPARED: [&str; 6] = [DEFINITIONS, WIDGETS, MAPS, SERVICES, DEPLOYMENTS, SCALERS];

pub async fn run(lab: &Lab, side: Side) -> Result<Outcome> {
    let coracle = lab.binary().await?;
    let mut source = match side {
        Side::Coracle => coracle.start(Store::File).await?,
        Side::Reference => Reference::install().await?.start().await?,
    };
    source.await_controllers().await?;
    furnish(&source.api).await?;
    let folder = workspace::scratch("snapshot")?;
    let file = folder.path().join("snapshot");
    let said = save(coracle.path(), &source.kubeconfig(), &file).await?;
    let is_whole = side == Side::Coracle;
    let mode = if is_whole { "from the whole store" } else { "through the API" };
    ensure!(said.contains(mode) && !said.contains("one moment"), "it should be saved {mode}, at one moment: {said}");

    let path = file.to_str().context("the path is not text")?;
    let ranges: &[&str] = if is_whole { &[] } else { &["--service-cluster-ip-range", "172.31.0.0/24"] };
    let sandbox = coracle.start_with(Store::Memory, &[&["--snapshot", path], ranges].concat()).await?;
    let api = &sandbox.api;
    // Once this has gone, the collector has seen everything older.
    let absent = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "absent", "uid": "absent"}});
    api.create::<Value>(MAPS, &owned("canary", &absent, json!({}))).await?;
    await_gone(api, &format!("{MAPS}/canary")).await?;
    let withheld: &[&str] = if is_whole { &[SECRETS, WEBHOOKS] } else { &[] };
    for collection in COMPARED.iter().chain(withheld) {
        let (original, copy) = (objects(&source.api, collection).await?, objects(api, collection).await?);
        ensure!(original == copy, "{collection} differs:\n{}\n{}", json!(original), json!(copy));
    }
    let secret: Value = api.get(&format!("{SECRETS}/key")).await?;
    ensure!(secret["data"].is_null() != is_whole, "the Secret is {secret}");
    ensure!(api.exists(&format!("{WEBHOOKS}/guard")).await? == is_whole, "the webhook's fate is wrong");

    let rival = json!({"metadata": {"name": "rival"}, "spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}});
    let refusal = api.create::<Value>(SERVICES, &rival).await.err().context("a node port was given twice")?;
    ensure!(format!("{refusal:#}").contains("already allocated"), "{refusal:#}");

    api.delete(&format!("{WIDGETS}/root")).await?;
    let doomed = [(MAPS, "of-key"), (SECRETS, "key"), (SERVICES, "web"), (DEPLOYMENTS, "web"), (SCALERS, "web")];
    for path in doomed.map(|(collection, name)| format!("{collection}/{name}")) {
        await_gone(api, &path).await?;
        ensure!(source.api.exists(&path).await?, "the rehearsal reached the source's {path}");
    }
    ensure!(api.exists(&format!("{MAPS}/bystander")).await?, "the rehearsal took too much");
    api.create::<Value>(SERVICES, &rival).await?;
    api.delete(NAMESPACE).await?;
    await_gone(api, NAMESPACE).await?;
    Ok(Outcome::Passed { summary: said.lines().next().unwrap_or_default().into() })
}

async fn save(coracle: &Path, kubeconfig: &Path, file: &Path) -> Result<String> {
    let mut save = Command::new(coracle);
    let output = save.env_clear().args(["snapshot", "save", "--kubeconfig"]).args([kubeconfig, file]).output().await?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    ensure!(output.status.success(), "saving ended with {}: {said}", output.status);
    Ok(said)
}

async fn await_gone(api: &Api, path: &str) -> Result<()> {
    wait::until(&format!("{path} goes"), wait::PATIENCE, async || Ok(!api.exists(path).await?)).await
}

/// Without resourceVersions, and without the ConfigMap that names a cluster's own authority.
async fn objects(api: &Api, collection: &str) -> Result<BTreeMap<String, Value>> {
    let list: Value = api.get(collection).await?;
    let mut all = BTreeMap::new();
    for mut object in list["items"].as_array().into_iter().flatten().cloned() {
        object["metadata"]["resourceVersion"].take();
        all.insert(object["metadata"]["name"].as_str().unwrap_or_default().to_owned(), object);
    }
    all.remove("kube-root-ca.crt");
    Ok(all)
}

fn owned(name: &str, owner: &Value, mut object: Value) -> Value {
    let (kind, of) = (&owner["kind"], &owner["metadata"]);
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": kind, "name": of["name"], "uid": of["uid"]});
    object["metadata"] = json!({"name": name, "ownerReferences": [reference]});
    object
}

async fn furnish(api: &Api) -> Result<()> {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name, storage| json!({"name": name, "served": true, "storage": storage, "schema": schema});
    let spec = json!({
        "group": "example.com", "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [version("v1", false), version("v1beta1", true)],
    });
    api.create::<Value>(DEFINITIONS, &json!({"metadata": {"name": "widgets.example.com"}, "spec": spec})).await?;
    api.create::<Value>("/api/v1/namespaces", &json!({"metadata": {"name": "shop"}})).await?;
    wait::until("widgets are served", wait::PATIENCE, async || Ok(api.exists(WIDGETS).await.unwrap_or(false))).await?;
    let root =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "root"}, "spec": {"size": 1.5}});
    let root: Value = api.create(WIDGETS, &root).await?;
    let key: Value = api.create(SECRETS, &owned("key", &root, json!({"stringData": {"key": "private"}}))).await?;
    api.create::<Value>(MAPS, &owned("of-key", &key, json!({}))).await?;
    api.create::<Value>(MAPS, &json!({"metadata": {"name": "bystander"}})).await?;
    let service = json!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}});
    api.create::<Value>(SERVICES, &owned("web", &root, service)).await?;
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}});
    let deployment = json!({"spec": {"selector": {"matchLabels": labels}, "template": template}});
    let deployment: Value = api.create(DEPLOYMENTS, &owned("web", &root, deployment)).await?;
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let scaler = json!({"spec": {"maxReplicas": 3, "scaleTargetRef": target}});
    api.create::<Value>(SCALERS, &owned("web", &deployment, scaler)).await?;
    // It has no rules, so nothing calls it.
    let webhook = json!({
        "name": "guard.example.com", "clientConfig": {"url": "https://127.0.0.1:1/"},
        "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    api.create::<Value>(WEBHOOKS, &json!({"metadata": {"name": "guard"}, "webhooks": [webhook]})).await.map(drop)
}
