//! A namespace of a test's own: in a Coracle of its own, or in the cluster that `CORACLE_TEST_KUBECONFIG` names.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use coracle_client::{Api, Client, Config, Patch, ResourceType, config::Loader};
use coracle_cluster::{Cluster, Options};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Lab {
    /// An administrator's, over TLS, with the test's namespace.
    pub config: Config,
    pub client: Client,
    pub namespace: String,
    pub maps: Api<ConfigMap>,
    /// What must be removed from a cluster that outlives the test.
    made: Vec<(ResourceType, String)>,
    folder: TempDir,
    own: Option<Cluster>,
}

impl Lab {
    pub async fn new() -> Self {
        match std::env::var_os("CORACLE_TEST_KUBECONFIG") {
            Some(path) => Self::at(path.into(), TempDir::new().unwrap(), None).await,
            None => Self::coracle(Options::default()).await,
        }
    }

    /// For a test that needs a server with settings of its own.
    pub async fn coracle(options: Options) -> Self {
        let (cluster, folder) = (Cluster::start(options).await.unwrap(), TempDir::new().unwrap());
        let path = folder.path().join("kubeconfig");
        std::fs::write(&path, cluster.kubeconfig()).unwrap();
        Self::at(path, folder, Some(cluster)).await
    }

    async fn at(kubeconfig: PathBuf, folder: TempDir, own: Option<Cluster>) -> Self {
        let namespace = unique_name();
        let config = Loader::new().kubeconfig(kubeconfig).namespace(&namespace).load().unwrap();
        let client = Client::new(config.clone()).unwrap();
        let maps = client.namespaced(&namespace);
        let mut lab = Self { config, client, namespace: namespace.clone(), maps, made: Vec::new(), folder, own };
        lab.make_namespace(&namespace).await;
        lab
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn another_namespace(&mut self) -> String {
        let name = unique_name();
        self.make_namespace(&name).await;
        name
    }

    /// Waits for the ConfigMap that every namespace gets, so that it cannot turn up in the middle of a test.
    async fn make_namespace(&mut self, name: &str) {
        self.client.all::<Namespace>().reading().create(&json!({"metadata": {"name": name}})).await.unwrap();
        self.remove_later(ResourceType::of::<Namespace>(), name);
        let maps = self.client.namespaced::<ConfigMap>(name);
        eventually("the namespace is furnished", async || maps.get("kube-root-ca.crt").await.is_ok()).await;
    }

    /// Defines a namespaced kind that takes any fields, and waits until it is served.
    pub async fn define(&mut self, group: &str, kind: &str) -> ResourceType {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let name = format!("{plural}.{group}");
        let definition = json!({"metadata": {"name": name}, "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        }});
        match self.client.dynamic(&definitions()).reading().create(&definition).await {
            Ok(_) => self.remove_later(definitions(), &name),
            Err(error) => assert!(error.is_already_exists(), "{error}"),
        }
        let resource = ResourceType::namespaced(&format!("{group}/v1"), kind, &plural);
        let objects = self.client.dynamic(&resource).within(&self.namespace);
        eventually("the kind is served", async || objects.list().await.is_ok()).await;
        resource
    }

    pub fn remove_later(&mut self, resource: ResourceType, name: &str) {
        self.made.push((resource, name.into()));
    }

    /// The test's namespace, for objects written as JSON.
    pub fn json(&self, resource: &ResourceType) -> Api<Value> {
        self.client.dynamic(resource).within(&self.namespace).reading()
    }

    /// Creates or changes the [`map`] of this name.
    pub async fn put(&self, name: &str, value: &str) -> ConfigMap {
        match self.maps.create(&map(name, value)).await {
            Err(error) if error.is_already_exists() => self.maps.patch(name, Patch::merge(map(name, value))).await,
            outcome => outcome,
        }
        .unwrap()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if self.own.is_some() {
            return;
        }
        let remove = async {
            let Ok(client) = Client::new(self.config.clone()) else { return };
            for (resource, name) in &self.made {
                let _ = client.dynamic(resource).delete(name).await;
            }
        };
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::scope(|scope| drop(scope.spawn(|| runtime().block_on(remove))));
    }
}

pub fn definitions() -> ResourceType {
    ResourceType::cluster_scoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
}

fn unique_name() -> String {
    format!("test-{:012x}", fastrand::u64(..1 << 48))
}

/// Selects every [`map`], and not the ConfigMap that a namespace comes with.
pub const OURS: &str = "test=yes";

pub fn map(name: &str, value: &str) -> ConfigMap {
    let object = json!({"metadata": {"name": name, "labels": {"test": "yes"}}, "data": {"value": value}});
    serde_json::from_value(object).unwrap()
}

pub fn value(map: &ConfigMap) -> &str {
    map.data.as_ref().and_then(|data| data.get("value")).map_or("", String::as_str)
}

/// Fails the test where it would otherwise hang.
pub async fn soon<F: IntoFuture>(future: F) -> F::Output {
    tokio::time::timeout(PATIENCE, future).await.expect("this should have happened by now")
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"));
}
