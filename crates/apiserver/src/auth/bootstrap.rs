//! What authentication and authorization need every cluster to have. It is one transaction, and so one sync.

use coracle_store::{Key, Transaction};
use serde_json::{Value, json};

use super::rbac;
use crate::{
    Server,
    error::{ApiError, Result},
    metadata,
    object::Json,
    stored,
};

/// No request is served yet, so the writes need no conditions.
pub(super) async fn reconcile(server: &Server) -> Result<()> {
    let mut writes = rbac::defaults::repairs(server);
    writes.extend(published_authorities(server));
    if !writes.is_empty() {
        let put = |transaction: Transaction, (key, bytes): (Key, Vec<u8>)| transaction.put(key, bytes.into());
        let transaction = writes.into_iter().fold(Transaction::default(), put);
        server.store.commit(transaction).await.map_err(ApiError::internal)?;
    }
    Ok(())
}

/// Servers that leave authentication to this one, such as kube-scheduler's, read here which certificates to trust.
fn published_authorities(server: &Server) -> Option<(Key, Vec<u8>)> {
    const NAME: &str = "extension-apiserver-authentication";
    const ENTRY: &str = "client-ca-file";
    let authorities = server.options.authentication.client_authorities.as_deref()?;
    let key = Key { collection: "configmaps".into(), name: format!("kube-system/{NAME}").into() };
    let mut object: Value = match server.store.get(&key.collection, &key.name) {
        Some(stored) => Some(stored.value()).filter(|object| object["data"][ENTRY] != authorities)?,
        None => {
            let metadata = json!({"name": NAME, "namespace": "kube-system"});
            let mut object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
            metadata::initialize(&mut object, server.now());
            object
        }
    };
    object.child("data").set(ENTRY, authorities);
    Some((key, stored::encode(&object)))
}
