//! Putting manifests into a cluster.

use coracle_client::{Api, Client, Patch};
use coracle_schema::Message;
use serde_json::Value;

use super::{Manifest, Manifests, complaint};
use crate::Error;

impl Manifests {
    /// Creates the objects: Namespaces and CustomResourceDefinitions first, and otherwise in order. One without a
    /// namespace goes to the client's. If an object exists, its manifest is merged into it.
    ///
    /// It stops at the first that is refused, as one with an unknown field is, and names its file and document.
    pub async fn load(&self, client: &Client) -> Result<(), Error> {
        let (first, rest): (Vec<_>, Vec<_>) = self.0.iter().partition(|manifest| manifest.is_prerequisite());
        for manifest in first.into_iter().chain(rest) {
            manifest.put(client).await.map_err(|cause| complaint(&manifest.origin, cause))?;
        }
        Ok(())
    }
}

impl Manifest {
    fn text(&self, pointer: &str) -> &str {
        self.object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn is_prerequisite(&self) -> bool {
        matches!(
            (self.text("/apiVersion"), self.text("/kind")),
            ("v1", "Namespace") | ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
        )
    }

    async fn put(&self, client: &Client) -> coracle_client::Result<()> {
        let resource = client.resolve(self.text("/apiVersion"), self.text("/kind")).await?;
        let namespace = match self.text("/metadata/namespace") {
            _ if !resource.namespaced => "",
            "" => client.namespace(),
            namespace => namespace,
        };
        let api: Api<Value> = client.dynamic(&resource).within(namespace).reading();
        let mut object = self.object.clone();
        // What `kubectl get` saved names an object of another cluster, or of another time.
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|field, _| {
                !matches!(field.as_str(), "uid" | "resourceVersion" | "creationTimestamp" | "managedFields")
            });
        }
        // A create would be refused for the port or the quota that the object itself holds, before its name is looked at.
        let name = self.text("/metadata/name");
        if name.is_empty() || api.get(name).optional().await?.is_none() {
            match api.create(&object).strict().reply().await {
                // Another replica is loading the same manifests.
                Err(_) if !name.is_empty() && api.get(name).await.is_ok() => {}
                outcome => return outcome.map(drop),
            }
        }
        // A strategic patch keeps what admission added to a Pod's lists.
        let is_builtin = Message::of_kind(&resource.api_version, &resource.kind).is_some();
        api.patch(name, if is_builtin { Patch::strategic(&object) } else { Patch::merge(&object) })
            .strict()
            .await
            .map(drop)
    }
}
