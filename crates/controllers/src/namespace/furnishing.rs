//! The objects that every active namespace has.

use std::sync::Arc;

use coracle_client::{Patch, ResourceType};
use coracle_runtime::{Key, Manager, Next};
use serde_json::{Value, json};

use super::{marked_at, name_of};

const WORKERS: usize = 8;

pub(crate) fn register_service_account(manager: &mut Manager, name: &str) {
    let resource = ResourceType::namespaced("v1", "ServiceAccount", "serviceaccounts");
    register(manager, name, &resource, json!({"metadata": {"name": "default"}}));
}

pub(crate) fn register_authority(manager: &mut Manager, name: &str, authority: &str) {
    let description = "The certificate authorities that a client in this cluster can verify the API server with.";
    let wanted = json!({
        "metadata": {"name": "kube-root-ca.crt", "annotations": {"kubernetes.io/description": description}},
        "data": {"ca.crt": authority},
    });
    register(manager, name, &ResourceType::namespaced("v1", "ConfigMap", "configmaps"), wanted);
}

/// Keeps `wanted` in each namespace, and its `data` as it is here. The rest is the user's to change.
fn register(manager: &mut Manager, name: &str, resource: &ResourceType, wanted: Value) {
    let (namespaces, wanted) = (super::informer(manager), Arc::new(wanted));
    let api = manager.informers().client().dynamic(resource);
    let selector = format!("metadata.name={}", name_of(&wanted));
    let existing = manager.informers().watch(&api.reading::<Value>()).fields(&selector).start();
    let home = |object: &Value| object["metadata"]["namespace"].as_str().map(|namespace| Key::new("", namespace));
    manager.controller_of(name, &namespaces).watches(&existing, home).workers(WORKERS).reconcile(
        move |namespace, _| {
            let api = api.within(name_of(&namespace)).reading::<Value>();
            let (found, wanted) = (existing.get(name_of(&namespace), name_of(&wanted)), wanted.clone());
            async move {
                let outcome = match found {
                    _ if marked_at(&namespace).is_some() => return Ok(Next::Done),
                    Some(found) if found["data"] == wanted["data"] => return Ok(Next::Done),
                    Some(_) => api.patch(
                        name_of(&wanted),
                        Patch::json(json!([{"op": "add", "path": "/data", "value": wanted["data"]}])),
                    ),
                    None => api.create(&wanted),
                };
                match outcome.await {
                    // The cache is behind, and will bring the change.
                    Err(error)
                        if error.is_already_exists()
                            || error.is_not_found()
                            || error.has_cause("NamespaceTerminating") => {}
                    outcome => drop(outcome?),
                }
                Ok(Next::Done)
            }
        },
    );
}
