//! One graph on a cluster, deleted with one policy.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    eventually,
    graph::{Graph, Head, Kind},
};
use crate::{api::Api, command::Run, server::Server};

const FOREGROUND: &str = "foregroundDeletion";

pub struct Case {
    pub policy: &'static str,
    name: String,
    pub namespace: String,
    pub head: Head,
    /// The kind that it defines, if its head is a definition.
    pub own: Kind,
    pub graph: Graph,
    /// The nodes, as they were created.
    created: Vec<Value>,
    forecast: Vec<Predicted>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Remains {
    terminating: bool,
    finalizers: BTreeSet<String>,
    owners: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Predicted {
    uid: String,
    remains: Option<Remains>,
    #[serde(default)]
    otherwise: Vec<Option<Remains>>,
}

/// How a forecast came true.
#[derive(Clone, Copy, PartialEq)]
pub enum Agreement {
    /// It named one result for every object.
    Certain,
    /// It named several for some, and the first came about.
    Likeliest,
    Otherwise,
}

impl Case {
    pub fn new(seed: u64, policy: &'static str) -> Self {
        let (name, head) = (format!("g{seed}-{}", policy.to_lowercase()), Head::of(seed));
        let namespace = if head == Head::Namespace { name.clone() } else { format!("g{seed}") };
        let own = Kind::custom(&format!("G{seed}{policy}"), true);
        let graph = Graph::new(seed, &own);
        Self { policy, name, namespace, head, own, graph, created: Vec::new(), forecast: Vec::new() }
    }

    fn name_of(&self, place: usize) -> String {
        match (place, self.head) {
            (0, Head::Namespace) => self.namespace.clone(),
            (0, Head::Definition) => self.own.resource(),
            _ => format!("{}-{place}", self.name),
        }
    }

    fn path(&self, place: usize) -> String {
        format!("{}/{}", self.graph.nodes[place].kind.collection(&self.namespace), self.name_of(place))
    }

    /// Its namespace and its definition exist already.
    pub async fn create(&mut self, api: &Api) -> Result<()> {
        for (place, node) in self.graph.nodes.iter().enumerate() {
            let owners = Vec::from_iter(node.owners.iter().map(|&(owner, blocks)| {
                let (owner, metadata) = (&self.created[owner], &self.created[owner]["metadata"]);
                json!({
                    "apiVersion": owner["apiVersion"], "kind": owner["kind"],
                    "name": metadata["name"], "uid": metadata["uid"], "blockOwnerDeletion": blocks,
                })
            }));
            let metadata =
                json!({"name": self.name_of(place), "ownerReferences": owners, "finalizers": node.finalizers});
            self.created.push(if place == 0 && self.head != Head::Plain {
                api.get(&self.path(place)).await?
            } else {
                api.create(&node.kind.collection(&self.namespace), &node.kind.object(metadata)).await?
            });
        }
        Ok(())
    }

    pub async fn predict(&mut self, coracle: &Path, server: &Server) -> Result<()> {
        let target = self.graph.target;
        let mut tree = Command::new(coracle);
        tree.arg("tree").arg(format!("{}/{}", self.graph.nodes[target].kind.resource(), self.name_of(target)));
        tree.args(["-n", &self.namespace, "-o", "json", "--if-deleted", "--cascade", &self.policy.to_lowercase()]);
        let mut answer: Value = serde_json::from_str(&tree.arg("--kubeconfig").arg(server.kubeconfig()).read().await?)?;
        self.forecast = serde_json::from_value(answer["forecast"]["objects"].take())?;
        Ok(())
    }

    pub async fn delete_and_compare(&self, api: &Api) -> Result<Agreement> {
        let options = json!({"propagationPolicy": self.policy}).to_string();
        let (status, reply) = api.attempt(Method::DELETE, &self.path(self.graph.target), options).await?;
        ensure!(status.is_success(), "{}: {reply}", self.name);
        // The objects are read one by one, so only two equal readings show a state that there really was.
        let mut state = Vec::new();
        let rest = eventually("the cluster is at rest", async || {
            state = self.read(api).await?;
            Ok(self.is_at_rest(&state) && state == self.read(api).await?)
        });
        let agreement = rest.await.and_then(|()| self.compare(&state));
        self.clear(api, &state).await;
        agreement.with_context(|| self.describe())
    }

    async fn read(&self, api: &Api) -> Result<Vec<Option<Remains>>> {
        let read = async |path: String| match api.get::<Value>(&path).await {
            Ok(object) => Ok(Some(remains(&object))),
            Err(error) if api.exists(&path).await? => Err(error),
            Err(_) => Ok(None),
        };
        try_join_all((0..self.created.len()).map(|place| read(self.path(place)))).await
    }

    /// Whether no controller has anything left to do. This knows nothing of the forecast.
    fn is_at_rest(&self, state: &[Option<Remains>]) -> bool {
        let holds = |remains: &Remains, name: &str| remains.terminating && remains.finalizers.contains(name);
        let present = || state.iter().zip(&self.graph.nodes).filter_map(|(left, node)| Some((left.as_ref()?, node)));
        let is_blocked = |place: usize| {
            present().any(|(left, node)| node.owners.contains(&(place, true)) && left.owners.contains(self.uid(place)))
        };
        let is_collected = state.iter().zip(&self.graph.nodes).enumerate().all(|(place, (left, node))| match left {
            None => true,
            Some(left) if left.terminating => !holds(left, "orphan") && (!holds(left, FOREGROUND) || is_blocked(place)),
            Some(left) => node
                .owners
                .iter()
                .filter(|(owner, _)| left.owners.contains(self.uid(*owner)))
                .all(|(owner, _)| state[*owner].as_ref().is_some_and(|owner| !holds(owner, FOREGROUND))),
        });
        let has_pods = present().any(|(_, node)| node.kind.name == "Pod");
        let due = present().filter(|(_, node)| match self.head {
            Head::Plain => false,
            Head::Namespace => node.kind.is_namespaced && (node.kind.name == "Pod" || !has_pods),
            Head::Definition => node.kind == self.own,
        });
        let due = Vec::from_iter(due.map(|(left, _)| left));
        let is_swept = |left: &&Remains| left.terminating && !(self.head == Head::Namespace && holds(left, FOREGROUND));
        let is_emptied = match &state[0] {
            // All that can keep an empty holder is a blocking dependent.
            Some(head) if self.head != Head::Plain && due.is_empty() => head.finalizers.iter().eq([FOREGROUND]),
            _ => due.iter().all(is_swept),
        };
        is_collected && is_emptied
    }

    /// An object that the forecast leaves out must be as it was created.
    fn compare(&self, state: &[Option<Remains>]) -> Result<Agreement> {
        let mut agreement = Agreement::Certain;
        for (place, actual) in state.iter().enumerate() {
            let (likeliest, otherwise) = match self.forecast.iter().find(|object| object.uid == self.uid(place)) {
                Some(predicted) => (predicted.remains.clone(), &predicted.otherwise[..]),
                None => (Some(remains(&self.created[place])), &[][..]),
            };
            if *actual != likeliest {
                ensure!(otherwise.contains(actual), "node {place} is {actual:?}, not {likeliest:?} or {otherwise:?}");
                agreement = Agreement::Otherwise;
            } else if !otherwise.is_empty() && agreement == Agreement::Certain {
                agreement = Agreement::Likeliest;
            }
        }
        Ok(agreement)
    }

    /// Every later survey would read what belongs to no namespace, and a stuck instance keeps a worker of the server.
    async fn clear(&self, api: &Api, state: &[Option<Remains>]) {
        for (place, node) in self.graph.nodes.iter().enumerate().skip(usize::from(self.head != Head::Plain)) {
            let is_in_the_way = !node.kind.is_namespaced || self.head != Head::Plain;
            if state.get(place).is_some_and(Option::is_some) && is_in_the_way {
                // Either may find that it has gone meanwhile.
                let release = json!({"metadata": {"finalizers": null}}).to_string();
                _ = api.attempt(Method::PATCH, &self.path(place), release).await;
                _ = api.attempt(Method::DELETE, &self.path(place), String::new()).await;
            }
        }
    }

    fn uid(&self, place: usize) -> &str {
        self.created[place]["metadata"]["uid"].as_str().unwrap_or_default()
    }

    fn describe(&self) -> String {
        let nodes = self.graph.nodes.iter().enumerate().map(|(place, node)| {
            format!("\n  {place} {} {} {:?} {:?}", self.uid(place), node.kind.name, node.owners, node.finalizers)
        });
        format!("{}, deleting node {} of{}\n", self.name, self.graph.target, String::from_iter(nodes))
    }
}

fn remains(object: &Value) -> Remains {
    let list = |field: &str| object["metadata"][field].as_array().into_iter().flatten();
    Remains {
        terminating: object["metadata"]["deletionTimestamp"].is_string(),
        finalizers: list("finalizers").filter_map(Value::as_str).map(String::from).collect(),
        owners: list("ownerReferences").filter_map(|owner| owner["uid"].as_str()).map(String::from).collect(),
    }
}
