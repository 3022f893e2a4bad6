//! The plugins that are built in, in kube-apiserver's order.

mod amounts;
mod classes;
pub(super) mod lifecycle;
mod limit_ranger;
mod node_restriction;
mod optional;
mod pod_security;
pub(crate) mod quota;
mod scheduling;
mod selection;
mod service_account;
mod storage;

use coracle_store::Transaction;
pub use selection::{AdmissionPlugins, UnknownPlugin};
use serde_json::Value;

use super::{Attempt, Operation};
use crate::{
    Server,
    error::{ApiError, Result},
    object::Json,
};

type Mutation = fn(&Admitting<'_>, &mut Value) -> Verdict;
type Validation = fn(&Admitting<'_>, &Value) -> Verdict;
/// The error is why the write is forbidden.
type Verdict = std::result::Result<(), String>;

/// Each with its plugin's name and the collection that it is about.
const FIRST_MUTATIONS: &[(&str, &str, Mutation)] =
    &[("LimitRanger", PODS, limit_ranger::default_resources), ("ServiceAccount", PODS, service_account::furnish)];

/// These follow NodeRestriction, which would take what they add for the node's doing.
const LATER_MUTATIONS: &[(&str, &str, Mutation)] = &[
    ("TaintNodesByCondition", "nodes", scheduling::taint_node),
    ("AlwaysPullImages", PODS, optional::always_pull),
    ("Priority", PODS, classes::resolve_priority),
    ("DefaultTolerationSeconds", PODS, scheduling::tolerate_outages),
    ("DefaultStorageClass", CLAIMS, classes::default_storage_class),
    ("StorageObjectInUseProtection", CLAIMS, storage::protect),
    ("StorageObjectInUseProtection", "persistentvolumes", storage::protect),
    ("StorageObjectInUseProtection", "volumeattributesclasses.storage.k8s.io", storage::protect),
    ("RuntimeClass", PODS, classes::apply_runtime_class),
    ("DefaultIngressClass", "ingresses.networking.k8s.io", classes::default_ingress_class),
];

const VALIDATIONS: &[(&str, &str, Validation)] = &[
    ("LimitRanger", PODS, limit_ranger::check_pod),
    ("LimitRanger", CLAIMS, limit_ranger::check_claim),
    ("ServiceAccount", PODS, service_account::check),
    ("AlwaysPullImages", PODS, optional::check_pulls),
    ("Priority", classes::PRIORITY_CLASSES, classes::check_one_default),
    ("PersistentVolumeClaimResize", CLAIMS, storage::check_resize),
    ("RuntimeClass", PODS, classes::check_overhead),
    ("DenyServiceExternalIPs", "services", optional::deny_external_addresses),
];

const PODS: &str = "pods";
const CLAIMS: &str = "persistentvolumeclaims";

/// A write, as a plugin sees it.
struct Admitting<'a> {
    server: &'a Server,
    attempt: &'a Attempt<'a>,
}

impl Admitting<'_> {
    fn is_create(&self) -> bool {
        self.attempt.operation == Operation::Create && self.is_whole()
    }

    fn is_whole(&self) -> bool {
        self.attempt.subresource.is_empty()
    }

    /// A cluster-scoped object.
    fn find(&self, collection: &str, name: &str) -> Option<Value> {
        self.server.store.get(collection, name).map(|stored| stored.value())
    }

    /// Every object of a collection whose key starts with `prefix`.
    fn all(&self, collection: &str, prefix: &str) -> Vec<Value> {
        let snapshot = self.server.store.snapshot(collection);
        snapshot
            .range(prefix)
            .take_while(|(key, _)| key.starts_with(prefix))
            .map(|(_, stored)| stored.value())
            .collect()
    }

    /// The objects of a collection in the write's namespace.
    fn neighbours(&self, collection: &str) -> Vec<Value> {
        self.all(collection, &format!("{}/", self.attempt.namespace))
    }

    fn runs(&self, plugin: &str, collection: &str, object: &Value) -> bool {
        let resource = self.attempt.resource;
        *resource.collection == *collection
            && object["kind"] == resource.kind
            && self.server.options.admission.runs(plugin)
    }

    /// An object that has no name yet goes by its prefix.
    fn refusal(&self, object: &Value, cause: String) -> ApiError {
        let name =
            if self.attempt.name.is_empty() { object["metadata"]["generateName"].text() } else { self.attempt.name };
        Attempt { name, ..*self.attempt }.forbidden(cause)
    }
}

/// Runs before the mutating webhooks, and again if one of them changed the object.
pub(super) fn mutate(server: &Server, attempt: &Attempt<'_>, object: &mut Value) -> Result<()> {
    let admitting = Admitting { server, attempt };
    apply(&admitting, FIRST_MUTATIONS, object)?;
    node_restriction::check(&admitting, object)?;
    apply(&admitting, LATER_MUTATIONS, object)
}

fn apply(admitting: &Admitting<'_>, mutations: &[(&str, &str, Mutation)], object: &mut Value) -> Result<()> {
    for (plugin, collection, mutation) in mutations {
        if admitting.runs(plugin, collection, object) {
            mutation(admitting, object).map_err(|cause| admitting.refusal(object, cause))?;
        }
    }
    Ok(())
}

/// Runs before policies and validating webhooks. `object` is `None` for a deletion.
pub(super) fn validate(
    server: &Server,
    attempt: &Attempt<'_>,
    object: Option<&Value>,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let admitting = Admitting { server, attempt };
    let Some(object) = object else { return node_restriction::check(&admitting, &Value::Null) };
    for (plugin, collection, validation) in VALIDATIONS {
        if admitting.runs(plugin, collection, object) {
            validation(&admitting, object).map_err(|cause| admitting.refusal(object, cause))?;
        }
    }
    if server.options.admission.runs("PodSecurity") {
        pod_security::check(&admitting, object, warnings)
    } else {
        Ok(())
    }
}

/// Runs last, and adds the write's use of quota to its transaction.
pub(super) fn charge(
    server: &Server,
    attempt: &Attempt<'_>,
    object: Option<&Value>,
    transaction: Transaction,
) -> Result<Transaction> {
    let admitting = Admitting { server, attempt };
    match object.filter(|object| admitting.runs("ResourceQuota", &attempt.resource.collection, object)) {
        Some(object) => {
            quota::charge(&admitting, object, transaction).map_err(|cause| admitting.refusal(object, cause))
        }
        None => Ok(transaction),
    }
}

/// Init containers first.
fn containers(spec: &Value) -> impl Iterator<Item = &Value> + Clone {
    ["initContainers", "containers", "ephemeralContainers"].into_iter().flat_map(|list| spec[list].items())
}

fn push(object: &mut Value, list: &str, item: Value) {
    let mut items = object.unset(list);
    match items.as_array_mut() {
        Some(all) => all.push(item),
        None => items = vec![item].into(),
    }
    object.set(list, items);
}
