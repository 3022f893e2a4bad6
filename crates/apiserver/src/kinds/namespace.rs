use coracle_schema::names;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{NAMESPACE_FINALIZER, Part, Rules, Selectable, Write};
use crate::{
    Server,
    deletion::{Propagation, Wishes},
    error::Result,
    metadata,
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::Problems,
    verbs::{Collection, Request},
};

pub(crate) const COLLECTION: &str = "namespaces";
const IMMORTAL: [&str; 3] = ["default", "kube-system", "kube-public"];

pub(crate) fn is_immortal(name: &str) -> bool {
    IMMORTAL.contains(&name)
}

pub(crate) async fn create_system_namespaces(server: &Server) -> Result<()> {
    let catalog = server.catalog();
    let namespaces = Collection { server, resource: catalog.namespaces(), namespace: "" };
    let missing = IMMORTAL.into_iter().chain(["kube-node-lease"]).filter(|name| namespaces.get(name, 0).is_err());
    let creations = missing.map(|name| async move {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}, "spec": {}});
        match namespaces.create(namespace, &Request::internal(), &mut Vec::new()).await {
            // Another replica is starting too.
            Err(error) if error.status()["reason"] == "AlreadyExists" => Ok(()),
            outcome => outcome.map(drop),
        }
    });
    futures_util::future::try_join_all(creations).await.map(drop)
}

pub(super) fn defaults(namespace: &mut Value) {
    let name = namespace.name().to_owned();
    if !name.is_empty() {
        namespace.meta_mut().child("labels").set("kubernetes.io/metadata.name", name);
    }
    namespace.child("status").set_default("phase", "Active");
}

pub(super) struct Namespace;

impl Rules for Namespace {
    fn prepare(&self, namespace: &mut Value, write: &Write<'_>) {
        // A generated name is known only now.
        defaults(namespace);
        match write.old {
            None => {
                let mut finalizers = namespace.at("spec.finalizers").items().to_vec();
                if !finalizers.iter().any(|finalizer| finalizer == NAMESPACE_FINALIZER) {
                    finalizers.push(NAMESPACE_FINALIZER.into());
                }
                namespace.set_at("spec.finalizers", finalizers);
            }
            Some(old) if write.part != Part::Finalize => namespace.copy_from(old, "spec"),
            Some(_) => {}
        }
    }

    fn validate(&self, namespace: &Value, write: &Write<'_>, problems: &mut Problems) {
        for (index, finalizer) in namespace.at("spec.finalizers").items().iter().enumerate() {
            let field =
                if write.old.is_some() { format!("spec.finalizers[{index}]") } else { "spec.finalizers".into() };
            problems.format(&field, finalizer.text(), names::qualified_name);
            metadata::refuse_plain_finalizer(&field, finalizer, problems);
        }
        let (wanted, state) = if namespace.is_marked() { ("Terminating", "not empty") } else { ("Active", "empty") };
        let phase = namespace.at("status.phase");
        if write.part == Part::Status && phase != wanted {
            problems.invalid(
                "status.Phase",
                phase,
                format_args!("may only be '{wanted}' if `deletionTimestamp` is {state}"),
            );
        }
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("Status", |namespace, _| namespace.at("status.phase").clone()), AGE] }
    }

    fn selectable(&self) -> &'static [Selectable] {
        const { &[Selectable::new("status.phase")] }
    }

    fn holds_itself(&self, namespace: &Value) -> bool {
        !namespace.at("spec.finalizers").items().is_empty()
    }

    fn start_teardown(&self, namespace: &mut Value, wishes: &mut Wishes, _: Timestamp) -> bool {
        namespace.set_at("status.phase", "Terminating");
        if wishes.legacy_cascade {
            wishes.propagation = Some(Propagation::Foreground);
        }
        true
    }
}
