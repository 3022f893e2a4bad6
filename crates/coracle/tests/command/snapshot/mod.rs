//! `coracle snapshot`, from one real server to another.

mod cloning;
mod files;
mod stores;

use std::{collections::BTreeMap, path::Path, process::Command};

use coracle_client::Patch;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    deletion::{create, widgets},
    support::{Server, coracle, eventually, exists, folder},
};

/// A server in memory, and a folder for it and its snapshots.
struct Source {
    server: Server,
    folder: TempDir,
}

impl Source {
    fn start(flags: &[&str]) -> Self {
        let folder = folder();
        Self { server: Server::start(folder.path(), &[&["--store", "memory"], flags].concat()), folder }
    }

    /// It has a custom resource with a dependent, a Service, a Secret, and an object that is being deleted.
    async fn furnished() -> Self {
        let source = Self::start(&[]);
        let server = &source.server;
        server.api("crd", "").await.create(&widgets()).await.unwrap();
        let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "owner"}});
        let widget = server.api("widgets", "default").await.create(&widget).await.unwrap();
        let maps = server.api("configmaps", "default").await;
        create(&maps, "dependent", Some(&widget)).await;
        maps.create(&json!({"metadata": {"name": "held", "finalizers": ["example.com/hold"]}})).await.unwrap();
        maps.delete("held").await.unwrap();
        let services = server.api("services", "default").await;
        services.create(&service("web", "10.96.0.77", 30077)).await.unwrap();
        let condition = json!({"type": "Seen", "status": "True", "reason": "Seen", "message": "", "lastTransitionTime": "2025-01-01T00:00:00Z"});
        services.status().patch("web", Patch::merge(json!({"status": {"conditions": [condition]}}))).await.unwrap();
        let secret = json!({"metadata": {"name": "password"}, "stringData": {"password": "hunter2"}});
        server.api("secrets", "default").await.create(&secret).await.unwrap();
        eventually("the namespace is furnished", async || exists(&maps, "kube-root-ca.crt").await).await;
        source
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    fn save(&self, file: &str, flags: &[&str]) -> Command {
        let mut command = coracle(&["snapshot", "save", file, "--kubeconfig", &self.path("kubeconfig")]);
        command.args(flags);
        command
    }

    /// The file, and what was said of it.
    fn saved(&self, flags: &[&str]) -> (String, String) {
        let file = self.path("snapshot");
        let said = finishes(self.save(&file, flags).arg("--force"), 0);
        (file, said)
    }
}

fn service(name: &str, address: &str, node_port: u16) -> Value {
    let ports = json!([{"port": 80, "nodePort": node_port}]);
    json!({"metadata": {"name": name}, "spec": {"type": "NodePort", "clusterIP": address, "ports": ports}})
}

fn restore(file: &str, folder: &Path) -> Command {
    let mut command = coracle(&["snapshot", "restore", file, "--dir"]);
    command.arg(folder);
    command
}

/// Its standard error.
fn finishes(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{said}");
    assert!(!said.contains('\x1b'), "progress is for terminals: {said:?}");
    said
}

/// The objects that a test made, without their resourceVersions. The others name the server's port or authority.
async fn contents(server: &Server) -> BTreeMap<String, Value> {
    let mut all = BTreeMap::new();
    for resource in ["crd", "widgets", "configmaps", "services", "ipaddresses", "secrets", "namespaces"] {
        for mut object in server.api(resource, "").await.list().await.unwrap() {
            let metadata = object["metadata"].as_object_mut().unwrap();
            metadata.remove("resourceVersion");
            let name = metadata["name"].as_str().unwrap();
            if !["kubernetes", "kube-root-ca.crt", "extension-apiserver-authentication"].contains(&name) {
                all.insert(format!("{resource}/{name}"), object);
            }
        }
    }
    all
}

/// What [`Source::furnished`] made still works as it did.
async fn assert_alive(server: &Server) {
    let services = server.api("services", "default").await;
    // Without its IPAddress, only the claim protects an address.
    server.api("ipaddresses", "").await.delete("10.96.0.77").await.unwrap();
    for rival in [service("rival", "10.96.0.77", 30078), service("rival", "10.96.0.78", 30077)] {
        let refusal = services.create(&rival).await.unwrap_err().to_string();
        assert!(refusal.contains("already allocated"), "{refusal}");
    }
    services.delete("web").await.unwrap();
    services.create(&service("heir", "10.96.0.77", 30077)).await.unwrap();

    let maps = server.api("configmaps", "default").await;
    assert!(maps.get("held").await.unwrap()["metadata"]["deletionTimestamp"].is_string());
    assert!(exists(&maps, "dependent").await);
    server.api("widgets", "default").await.delete("owner").await.unwrap();
    eventually("the dependent is collected", async || !exists(&maps, "dependent").await).await;
}
