//! NodeRestriction: a node changes only itself and what runs on it.

mod nodes;
mod pods;
mod tokens;

use std::collections::BTreeSet;

use http::StatusCode;
use serde_json::Value;

use super::{Admitting, CLAIMS, PODS, Verdict};
use crate::{
    admission::Operation,
    auth::{
        node::{LEASE_NAMESPACE, ensure},
        parse_signing_request,
    },
    error::{ApiError, Result},
    object::{Json, Object},
};

/// A write by a node.
struct Restricted<'a> {
    admitting: &'a Admitting<'a>,
    node: &'a str,
    /// Null for a deletion.
    new: &'a Value,
    /// Null for a create.
    old: &'a Value,
}

enum Refusal {
    Forbidden(String),
    /// The kind, in lower case, and the name of an object that the verdict depends on.
    Missing(&'static str, String),
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self::Forbidden(cause)
    }
}

/// `object` is as the node sent it, so that what the server would discard is refused too. It is null for a deletion.
pub(super) fn check(admitting: &Admitting<'_>, object: &Value) -> Result<()> {
    let Admitting { server, attempt } = admitting;
    let Some(node) = attempt.request.user.node().filter(|_| server.options.admission.runs("NodeRestriction")) else {
        return Ok(());
    };
    let write = Restricted { admitting, node, new: object, old: attempt.old.unwrap_or(&Value::Null) };
    write.check().map_err(|refusal| match refusal {
        Refusal::Forbidden(cause) => admitting.refusal(object, cause),
        Refusal::Missing(kind, name) => {
            ApiError::new(StatusCode::NOT_FOUND, "NotFound", format_args!("{kind} {name:?} not found"))
                .about("", kind, &name)
        }
    })
}

impl Restricted<'_> {
    fn check(&self) -> Result<(), Refusal> {
        let attempt = self.admitting.attempt;
        let user = &attempt.request.user.name;
        ensure(!self.node.is_empty(), format_args!("could not determine node from user {user:?}"))?;
        let verdict = match (&*attempt.resource.collection, attempt.subresource) {
            (PODS, _) => return pods::check(self),
            ("serviceaccounts", "token") => return tokens::check(self),
            ("nodes", _) => nodes::check(self),
            (CLAIMS, "status") => self.claim_status(),
            (CLAIMS, _) => Err("may only update PVC status".into()),
            ("leases.coordination.k8s.io", _) if attempt.namespace != LEASE_NAMESPACE => {
                Err(format!("can only access leases in the {LEASE_NAMESPACE:?} system namespace"))
            }
            ("leases.coordination.k8s.io", _) => self.namesake("node lease"),
            ("csinodes.storage.k8s.io", _) => self.namesake("CSINode"),
            ("resourceslices.resource.k8s.io", _) => self.resource_slice(),
            ("certificatesigningrequests.certificates.k8s.io", _) if self.admitting.is_create() => {
                self.signing_request()
            }
            _ => Ok(()),
        };
        Ok(verdict?)
    }

    fn hosts(&self, object: &Value) -> bool {
        object.at("spec.nodeName") == self.node
    }

    /// An object in the write's namespace.
    fn neighbour(&self, collection: &str, name: &str) -> Option<Value> {
        self.admitting.find(collection, &format!("{}/{name}", self.admitting.attempt.namespace))
    }

    fn pod(&self, name: &str) -> Result<Value, Refusal> {
        self.neighbour(PODS, name).ok_or_else(|| Refusal::Missing("pod", name.into()))
    }

    fn keeps_list(&self, path: &str) -> bool {
        self.new.at(path).items() == self.old.at(path).items()
    }

    fn namesake(&self, noun: &str) -> Verdict {
        let cause = format_args!("can only access {noun} with the same name as the requesting node");
        ensure(self.admitting.attempt.name == self.node, cause)
    }

    /// A kubelet reports how an expansion went, and nothing else.
    fn claim_status(&self) -> Verdict {
        const FREE: [(&str, &[&str]); 3] = [
            ("metadata", &["resourceVersion", "managedFields"]),
            ("spec", &[]),
            ("status", &["capacity", "conditions", "allocatedResourceStatuses", "allocatedResources"]),
        ];
        let mut changed = Vec::new();
        for (part, free) in FREE {
            let fields = changed_keys(&self.old[part], &self.new[part]).into_iter();
            changed.extend(fields.filter(|field| !free.contains(field)).map(|field| format!("{part}.{field}")));
        }
        let rule = "is not allowed to update fields other than status.quantity and status.conditions";
        ensure(changed.is_empty(), format_args!("node {:?} {rule}: {}", self.node, changed.join(", ")))
    }

    /// The node of a slice cannot change, so the authorizer has settled an update.
    fn resource_slice(&self) -> Verdict {
        let (verb, slice) = match self.admitting.attempt.operation {
            Operation::Create => ("create", self.new),
            Operation::Delete => ("delete", self.old),
            Operation::Update => return Ok(()),
        };
        let cause = format_args!("can only {verb} ResourceSlice with the same NodeName as the requesting node");
        ensure(self.hosts(slice), cause)
    }

    fn signing_request(&self) -> Verdict {
        let signer = self.new.at("spec.signerName").text();
        if !matches!(signer, "kubernetes.io/kubelet-serving" | "kubernetes.io/kube-apiserver-client-kubelet") {
            return Ok(());
        }
        let request = parse_signing_request(self.new).map_err(|fault| format!("unable to parse csr: {fault}"))?;
        let user = &self.admitting.attempt.request.user.name;
        ensure(request.common_name == *user, format_args!("can only create a node CSR with CN={user}"))
    }
}

/// The keys that were added, removed or changed, in order.
fn changed_keys<'a>(old: &'a Value, new: &'a Value) -> BTreeSet<&'a str> {
    old.entries().chain(new.entries()).map(|(key, _)| key.as_str()).filter(|key| old[key] != new[key]).collect()
}

fn changed_labels<'a>(write: &Restricted<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    changed_keys(&write.old.meta()["labels"], &write.new.meta()["labels"]).into_iter()
}
