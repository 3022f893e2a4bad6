//! `kubectl delete` with each `--cascade`.
//!
//! Every object is a ConfigMap, so one watch brings them all to the collector in order: it knows an owner's dependents
//! by the time it learns of the deletion.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Kubectl, expect};
use crate::wait::{self, PATIENCE};

const FINALIZER: &str = "example.com/hold";

pub async fn background(kubectl: &Kubectl) -> Result<()> {
    let owner = ConfigMap::named("owner").create(kubectl).await?;
    let other_owner = ConfigMap::named("other-owner").create(kubectl).await?;
    let child = ConfigMap::named("child").owned_by(&owner).create(kubectl).await?;
    ConfigMap::named("grandchild").owned_by(&child).create(kubectl).await?;
    ConfigMap::named("held").blocking(&owner).with_finalizer().create(kubectl).await?;
    ConfigMap::named("shared").owned_by(&owner).owned_by(&other_owner).create(kubectl).await?;

    // This returns once the owner is gone, which even a blocking dependent does not delay.
    kubectl.run("delete configmap owner --cascade=background").await?;
    expect_gone(kubectl, "owner").await?;
    await_gone(kubectl, "child").await?;
    await_gone(kubectl, "grandchild").await?;
    await_marked(kubectl, "held").await?;
    wait::until("`shared` has only its other owner", PATIENCE, async || {
        Ok(metadata(kubectl, "shared").await?["ownerReferences"] == json!([other_owner]))
    })
    .await
}

pub async fn foreground(kubectl: &Kubectl) -> Result<()> {
    let owner = ConfigMap::named("owner").create(kubectl).await?;
    ConfigMap::named("child").blocking(&owner).create(kubectl).await?;
    ConfigMap::named("blocker").blocking(&owner).with_finalizer().create(kubectl).await?;
    ConfigMap::named("straggler").owned_by(&owner).with_finalizer().create(kubectl).await?;

    let release_blocker = async {
        await_gone(kubectl, "child").await?;
        await_marked(kubectl, "blocker").await?;
        await_marked(kubectl, "straggler").await?;
        await_collector(kubectl).await?;
        let waiting = metadata(kubectl, "owner").await?;
        expect("the owner's finalizers", &waiting["finalizers"], &json!(["foregroundDeletion"]))?;
        ensure!(waiting["deletionTimestamp"].is_string(), "the waiting owner has no deletion timestamp");
        kubectl.run(r#"patch configmap blocker --type=merge -p {"metadata":{"finalizers":null}}"#).await
    };
    tokio::try_join!(kubectl.run("delete configmap owner --cascade=foreground"), release_blocker)?;
    expect_gone(kubectl, "owner").await?;
    expect_gone(kubectl, "blocker").await?;
    expect("the straggler's finalizers", &metadata(kubectl, "straggler").await?["finalizers"], &json!([FINALIZER]))
}

pub async fn orphan(kubectl: &Kubectl) -> Result<()> {
    let owner = ConfigMap::named("owner").create(kubectl).await?;
    let child = ConfigMap::named("child").blocking(&owner).create(kubectl).await?;
    ConfigMap::named("grandchild").owned_by(&child).create(kubectl).await?;

    kubectl.run("delete configmap owner --cascade=orphan").await?;
    expect_gone(kubectl, "owner").await?;
    await_collector(kubectl).await?;
    expect("the child's owners", metadata(kubectl, "child").await?.get("ownerReferences"), None)?;
    expect("the grandchild's owners", &metadata(kubectl, "grandchild").await?["ownerReferences"], &json!([child]))
}

struct ConfigMap {
    name: &'static str,
    owners: Vec<Value>,
    finalizers: Vec<&'static str>,
}

impl ConfigMap {
    fn named(name: &'static str) -> Self {
        Self { name, owners: Vec::new(), finalizers: Vec::new() }
    }

    fn owned_by(mut self, owner: &Value) -> Self {
        self.owners.push(owner.clone());
        self
    }

    fn blocking(self, owner: &Value) -> Self {
        let mut owner = owner.clone();
        owner["blockOwnerDeletion"] = true.into();
        self.owned_by(&owner)
    }

    fn with_finalizer(mut self) -> Self {
        self.finalizers.push(FINALIZER);
        self
    }

    /// Returns an owner reference to it.
    async fn create(self, kubectl: &Kubectl) -> Result<Value> {
        let metadata = json!({"name": self.name, "ownerReferences": self.owners, "finalizers": self.finalizers});
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let uid = kubectl.run_with_file("create -o jsonpath={.metadata.uid}", &manifest.to_string()).await?;
        Ok(json!({"apiVersion": "v1", "kind": "ConfigMap", "name": self.name, "uid": uid}))
    }
}

async fn metadata(kubectl: &Kubectl, name: &str) -> Result<Value> {
    Ok(kubectl.get(&format!("configmap/{name}")).await?["metadata"].take())
}

async fn is_gone(kubectl: &Kubectl, name: &str) -> Result<bool> {
    Ok(kubectl.find(&format!("configmap/{name}")).await?.is_none())
}

async fn expect_gone(kubectl: &Kubectl, name: &str) -> Result<()> {
    ensure!(is_gone(kubectl, name).await?, "`{name}` should be gone");
    Ok(())
}

async fn await_gone(kubectl: &Kubectl, name: &str) -> Result<()> {
    wait::until(&format!("`{name}` is gone"), PATIENCE, async || is_gone(kubectl, name).await).await
}

async fn await_marked(kubectl: &Kubectl, name: &str) -> Result<()> {
    let is_marked = async || Ok(metadata(kubectl, name).await?["deletionTimestamp"].is_string());
    wait::until(&format!("`{name}` has a deletion timestamp"), PATIENCE, is_marked).await
}

/// Waits for a later collection, so that what has not been deleted by then is no mere matter of time.
async fn await_collector(kubectl: &Kubectl) -> Result<()> {
    let owner = ConfigMap::named("barrier-owner").create(kubectl).await?;
    ConfigMap::named("barrier").owned_by(&owner).create(kubectl).await?;
    kubectl.run("delete configmap barrier-owner").await?;
    await_gone(kubectl, "barrier").await
}
