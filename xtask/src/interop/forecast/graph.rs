//! Seeded random graphs of owners, with no cycle.

use fastrand::Rng;
use serde_json::{Value, json};

const GROUP: &str = "forecast.example.com";
const HOLD: &str = "example.com/hold";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    api_version: String,
    pub name: String,
    pub is_namespaced: bool,
}

impl Kind {
    fn new(api_version: &str, name: &str, is_namespaced: bool) -> Self {
        Self { api_version: api_version.into(), name: name.into(), is_namespaced }
    }

    pub fn custom(name: &str, is_namespaced: bool) -> Self {
        Self::new(&format!("{GROUP}/v1"), name, is_namespaced)
    }

    pub fn namespace() -> Self {
        Self::new("v1", "Namespace", false)
    }

    pub fn definition() -> Self {
        Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", false)
    }

    /// The custom kinds that all graphs share.
    pub fn shared() -> [Self; 2] {
        [Self::custom("Widget", true), Self::custom("Gadget", false)]
    }

    fn plural(&self) -> String {
        format!("{}s", self.name.to_lowercase())
    }

    /// Such as `pods` or `widgets.forecast.example.com`.
    pub fn resource(&self) -> String {
        self.api_version.split_once('/').map_or(self.plural(), |(group, _)| format!("{}.{group}", self.plural()))
    }

    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let within = if self.is_namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        format!("/{root}/{}{within}/{}", self.api_version, self.plural())
    }

    pub fn object(&self, metadata: Value) -> Value {
        let mut object = json!({"apiVersion": self.api_version, "kind": self.name, "metadata": metadata});
        if self.name == "Pod" {
            object["spec"] = json!({"containers": [{"name": "main", "image": "main:1"}]});
        }
        object
    }

    pub fn defined(&self) -> Value {
        let mut definition = Self::definition().object(json!({"name": self.resource()}));
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        definition["spec"] = json!({
            "group": GROUP,
            "scope": if self.is_namespaced { "Namespaced" } else { "Cluster" },
            "names": {"plural": self.plural(), "kind": self.name},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        definition
    }
}

/// What the first node is. The first node is the one to be deleted, unless it is `Plain`.
#[derive(Clone, Copy, PartialEq)]
pub enum Head {
    Plain,
    Namespace,
    Definition,
}

impl Head {
    pub fn of(seed: u64) -> Self {
        match seed % 40 {
            0 | 10 | 20 | 30 => Self::Namespace,
            5 => Self::Definition,
            _ => Self::Plain,
        }
    }
}

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    /// Earlier nodes, and whether the reference blocks.
    pub owners: Vec<(usize, bool)>,
    pub finalizers: Vec<&'static str>,
}

pub struct Graph {
    pub nodes: Vec<Node>,
    pub target: usize,
}

impl Graph {
    /// `own` is the kind that the first node defines, if it is a definition.
    pub fn new(seed: u64, own: &Kind) -> Self {
        let (mut rng, head) = (Rng::with_seed(seed), Head::of(seed));
        let [widget, gadget] = Kind::shared();
        let cluster_scoped = [gadget, Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole", false)];
        let mut namespaced = Vec::from(["ConfigMap", "Secret", "Pod"].map(|name| Kind::new("v1", name, true)));
        namespaced.push(widget);
        let mut nodes = Vec::new();
        let first = |kind| Node { kind, owners: Vec::new(), finalizers: Vec::new() };
        match head {
            Head::Plain => {}
            Head::Namespace => nodes.push(first(Kind::namespace())),
            Head::Definition => {
                nodes.push(first(Kind::definition()));
                namespaced.extend([own.clone(), own.clone(), own.clone()]);
            }
        }
        let cluster_percent = if rng.u8(..4) == 0 { 50 } else { 5 };
        for _ in 0..rng.usize(4..=9) {
            let kinds = if rng.u8(..100) < cluster_percent { &cluster_scoped[..] } else { &namespaced };
            let kind = kinds[rng.usize(..kinds.len())].clone();
            let may_own = |place: &usize| kind.is_namespaced || !nodes[*place].kind.is_namespaced;
            let mut owners = Vec::from_iter((0..nodes.len()).filter(may_own));
            rng.shuffle(&mut owners);
            owners.truncate([0, 1, 1, 1, 1, 1, 1, 2, 2, 3][rng.usize(..10)]);
            let owners = owners.into_iter().map(|owner| (owner, rng.u8(..100) < 70)).collect();
            let policy = [Some("orphan"), Some("foregroundDeletion")].get(rng.usize(..25)).copied().flatten();
            let finalizers = (rng.u8(..100) < 12).then_some(HOLD).into_iter().chain(policy).collect();
            nodes.push(Node { kind, owners, finalizers });
        }
        let target = if head == Head::Plain && rng.u8(..4) == 0 { rng.usize(1..3) } else { 0 };
        Self { nodes, target }
    }
}
