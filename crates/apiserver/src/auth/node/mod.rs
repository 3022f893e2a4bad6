//! The Node authorizer: what a kubelet may do by being one. NodeRestriction then limits the content of its writes.

mod index;
pub(crate) mod references;

use index::Index;
use references::Kind;
use serde_json::Value;

use super::{Access, User};
use crate::{Server, object::Json};

const NODES: &str = "system:nodes";
const NODE_PREFIX: &str = "system:node:";
pub(crate) const LEASE_NAMESPACE: &str = "kube-node-lease";
const READ: &[&str] = &["get", "list", "watch"];
const VOLUMES: &str = "persistentvolumes";

/// What every node may do, to any object: a group, a resource and verbs.
const COMMON: &[(&str, &str, &[&str])] = &[
    ("", "endpoints", &["get"]),
    ("", "events", &["create", "update", "patch"]),
    ("", "services", READ),
    ("authentication.k8s.io", "tokenreviews", &["create"]),
    ("authorization.k8s.io", "localsubjectaccessreviews", &["create"]),
    ("authorization.k8s.io", "subjectaccessreviews", &["create"]),
    ("certificates.k8s.io", "certificatesigningrequests", &["create", "get", "list", "watch"]),
    ("node.k8s.io", "runtimeclasses", READ),
    ("storage.k8s.io", "csidrivers", READ),
];

/// The error is the reason, which may be empty. It is no veto: another authorizer may still allow the request.
type Verdict = Result<(), String>;

pub(super) struct State {
    /// By node, what its Pods refer to.
    pods: Index,
    /// By claim, the Secrets that mounting its volume takes.
    volumes: Index,
}

impl Default for State {
    fn default() -> Self {
        Self { pods: Index::new("pods", references::of_pod), volumes: Index::new(VOLUMES, references::of_volume) }
    }
}

impl User {
    /// The node that this user is, if any. The name may be empty.
    pub(crate) fn node(&self) -> Option<&str> {
        self.name.strip_prefix(NODE_PREFIX).filter(|_| self.groups.iter().any(|group| group == NODES))
    }
}

/// `None` for a user who is not a node.
pub(super) fn judge(server: &Server, user: &User, access: &Access<'_>) -> Option<Verdict> {
    Some(match user.node()? {
        "" => Err(format!("unknown node for user {:?}", user.name)),
        node => Question { server, node, access }.answer(),
    })
}

pub(crate) fn ensure(holds: bool, reason: impl std::fmt::Display) -> Verdict {
    if holds { Ok(()) } else { Err(reason.to_string()) }
}

struct Question<'a> {
    server: &'a Server,
    node: &'a str,
    access: &'a Access<'a>,
}

impl Question<'_> {
    fn answer(&self) -> Verdict {
        let Access { verb, group, resource, subresource, .. } = *self.access;
        match (group, resource) {
            ("", "secrets") => self.read(|key| self.uses(Kind::Secret, key) || self.mounts_with(key)),
            ("", "configmaps") => self.read(|key| self.uses(Kind::ConfigMap, key)),
            ("", "persistentvolumeclaims") if subresource == "status" => {
                ensure(matches!(verb, "update" | "patch"), "can only get/update/patch this type")?;
                self.related(|key| self.uses(Kind::Claim, key))
            }
            ("", "persistentvolumeclaims") => self.get(|key| self.uses(Kind::Claim, key)),
            ("", VOLUMES) => self.get(|key| self.mounts(key)),
            ("", "serviceaccounts") => self.service_account(),
            ("", "nodes") => self.node(),
            ("", "pods") => self.pod(),
            ("coordination.k8s.io", "leases") => self.lease(),
            ("resource.k8s.io", "resourceclaims") => self.get(|key| self.uses(Kind::ResourceClaim, key)),
            ("resource.k8s.io", "resourceslices") => self.resource_slice(),
            ("storage.k8s.io", "csinodes") => self.csi_node(),
            ("storage.k8s.io", "volumeattachments") => {
                self.get(|key| self.hosts("volumeattachments.storage.k8s.io", key))
            }
            asked => {
                let is_common = COMMON.iter().any(|rule| (rule.0, rule.1) == asked && rule.2.contains(&verb));
                ensure(is_common && subresource.is_empty(), "")
            }
        }
    }

    fn get(&self, is_related: impl Fn(&str) -> bool) -> Verdict {
        ensure(self.access.verb == "get", "can only get individual resources of this type")?;
        ensure(self.access.subresource.is_empty(), "cannot get subresource")?;
        self.related(is_related)
    }

    fn read(&self, is_related: impl Fn(&str) -> bool) -> Verdict {
        ensure(READ.contains(&self.access.verb), "can only read resources of this type")?;
        ensure(self.access.subresource.is_empty(), "cannot read subresource")?;
        ensure(!self.access.namespace.is_empty(), "can only read namespaced object of this type")?;
        self.related(is_related)
    }

    /// `is_related` gets the object's key in the store.
    fn related(&self, is_related: impl Fn(&str) -> bool) -> Verdict {
        let Access { namespace, name, .. } = *self.access;
        ensure(!name.is_empty(), "No Object name found")?;
        let key = if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}") };
        // A review can give any name, and one with a slash would pass for another key.
        let is_related = !name.contains('/') && is_related(&key);
        ensure(is_related, format_args!("no relationship found between node '{}' and this object", self.node))
    }

    fn service_account(&self) -> Verdict {
        let Access { verb, subresource, name, .. } = *self.access;
        let is_used = |key: &str| self.uses(Kind::ServiceAccount, key);
        if (verb, subresource) == ("get", "") {
            return self.read(is_used);
        }
        ensure(verb == "create" && !name.is_empty(), "can only create tokens for individual service accounts")?;
        ensure(subresource == "token", "can only create token subresource of serviceaccount")?;
        self.related(is_used)
    }

    fn node(&self) -> Verdict {
        let node = self.node;
        match (self.access.subresource, self.access.verb) {
            ("", "create") | ("" | "status", "update" | "patch") => Ok(()),
            ("", "get" | "list" | "watch") => match self.access.name {
                "" => Err(format!("node '{node}' cannot read all nodes, only its own Node object")),
                name => {
                    ensure(name == node, format_args!("node '{node}' cannot read '{name}', only its own Node object"))
                }
            },
            _ => Err(String::new()),
        }
    }

    fn pod(&self) -> Verdict {
        match (self.access.subresource, self.access.verb) {
            ("", "create" | "delete") | ("status", "update" | "patch") | ("eviction", "create") => Ok(()),
            ("", "list" | "watch") if self.selects_itself() => Ok(()),
            ("", "list" | "watch") if self.access.name.is_empty() => {
                Err("can only list/watch pods with spec.nodeName field selector".into())
            }
            ("", "get" | "list" | "watch") => self.related(|key| self.hosts("pods", key)),
            _ => Err(String::new()),
        }
    }

    fn lease(&self) -> Verdict {
        ensure(self.is_about_one(), "can only get, create, update, patch, or delete a node lease")?;
        let elsewhere = format_args!("can only access leases in the {LEASE_NAMESPACE:?} system namespace");
        ensure(self.access.namespace == LEASE_NAMESPACE, elsewhere)?;
        self.namesake("node lease")
    }

    fn csi_node(&self) -> Verdict {
        ensure(self.is_about_one(), "can only get, create, update, patch, or delete a CSINode")?;
        ensure(self.access.subresource.is_empty(), "cannot authorize CSINode subresources")?;
        self.namesake("CSINode")
    }

    fn resource_slice(&self) -> Verdict {
        ensure(self.access.subresource.is_empty(), "cannot authorize ResourceSlice subresources")?;
        match self.access.verb {
            "create" => Ok(()),
            _ if self.is_about_one() => self.related(|key| self.hosts("resourceslices.resource.k8s.io", key)),
            "list" | "watch" | "deletecollection" => ensure(
                self.selects_itself(),
                "can only list/watch/deletecollection resourceslices with nodeName field selector",
            ),
            _ => Err("only the following verbs are allowed for a ResourceSlice: \
                      get, watch, list, create, update, patch, delete, deletecollection"
                .into()),
        }
    }

    /// The name of a new object is in the body, which only admission sees.
    fn namesake(&self, noun: &str) -> Verdict {
        let is_own = self.access.verb == "create" || self.access.name == self.node;
        ensure(is_own, format_args!("can only access {noun} with the same name as the requesting node"))
    }

    fn is_about_one(&self) -> bool {
        matches!(self.access.verb, "get" | "create" | "update" | "patch" | "delete")
    }

    fn selects_itself(&self) -> bool {
        self.access.selected_nodes.iter().any(|node| node == self.node)
    }

    fn find(&self, collection: &str, key: &str) -> Value {
        self.server.store.get(collection, key).map(|stored| stored.value()).unwrap_or_default()
    }

    fn hosts(&self, collection: &str, key: &str) -> bool {
        self.find(collection, key).at("spec.nodeName") == self.node
    }

    fn uses(&self, kind: Kind, key: &str) -> bool {
        self.server.auth.nodes.pods.current(&self.server.store).has(self.node, kind, key)
    }

    fn mounts(&self, volume: &str) -> bool {
        references::claim_of(&self.find(VOLUMES, volume)).is_some_and(|claim| self.uses(Kind::Claim, &claim))
    }

    /// This starts from the node's claims, which are few, since one Secret may serve every volume there is.
    fn mounts_with(&self, secret: &str) -> bool {
        let Server { auth, store, .. } = self.server;
        let (pods, volumes) = (auth.nodes.pods.current(store), auth.nodes.volumes.current(store));
        pods.all(self.node, Kind::Claim).any(|claim| volumes.has(claim, Kind::Secret, secret))
    }
}
