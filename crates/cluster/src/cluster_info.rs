//! Keeps the cluster's address and authority in `kube-public/cluster-info`, since both can change at each start.
//!
//! It never makes that ConfigMap, and touches only one whose label hands it over.

use coracle_client::{Patch, ResourceType};
use coracle_runtime::{Manager, Next};
use serde_json::{Value, json};

const NAME: &str = "cluster-info";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

pub(crate) fn register(manager: &mut Manager, kubeconfig: String) {
    let resource = ResourceType::namespaced("v1", "ConfigMap", "configmaps");
    let api = manager.informers().client().dynamic(&resource).within("kube-public").reading::<Value>();
    // The signer asks for the same, and so they share one watch.
    let info = manager.informers().watch(&api).fields(&format!("metadata.name={NAME}")).start();
    manager.controller_of("cluster-info-publisher", &info).reconcile(move |info, _| {
        let is_due = info["metadata"]["labels"][MANAGED_BY] == "coracle" && info["data"]["kubeconfig"] != kubeconfig;
        let write = is_due.then(|| {
            let metadata = json!({"resourceVersion": info["metadata"]["resourceVersion"]});
            api.patch(NAME, Patch::merge(json!({"metadata": metadata, "data": {"kubeconfig": kubeconfig}})))
        });
        async move {
            let Some(write) = write else { return Ok(Next::Done) };
            match write.await {
                // After a conflict or a deletion, the cache will bring the change.
                Err(error) if !error.is_conflict() && !error.is_not_found() => Err(error.into()),
                _ => Ok(Next::Done),
            }
        }
    });
}
