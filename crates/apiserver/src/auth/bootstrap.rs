//! What authentication and authorization need every cluster to have.

use coracle_store::{Key, Record, Revision, Transaction};
use serde_json::{Value, json};

use super::rbac;
use crate::{Server, error::Result, metadata, object::Json, stored};

/// By default, etcd takes 128 operations in a transaction.
const SHARED_BATCH: usize = 64;

/// New bytes for a key, and the revision of what they replace.
pub(super) type Repair = (Key, Option<Revision>, Vec<u8>);

/// Other replicas may be starting or serving, so each write has its condition. A data file needs just one sync.
pub(super) async fn reconcile(server: &Server) -> Result<()> {
    let batch = if server.store.is_shared() { SHARED_BATCH } else { usize::MAX };
    loop {
        let mut repairs = rbac::defaults::repairs(server);
        repairs.extend(published_authorities(server));
        if repairs.is_empty() {
            return Ok(());
        }
        let is_last = repairs.len() <= batch;
        let add = |transaction: Transaction, (key, revision, bytes): Repair| {
            transaction.when(key.clone(), revision).put(key, bytes.into())
        };
        let transaction = repairs.into_iter().take(batch).fold(Transaction::default(), add);
        if server.commit(transaction).await?.is_some() && is_last {
            return Ok(());
        }
    }
}

/// Servers that leave authentication to this one, such as kube-scheduler's, read here which certificates to trust.
fn published_authorities(server: &Server) -> Option<Repair> {
    const NAME: &str = "extension-apiserver-authentication";
    const ENTRY: &str = "client-ca-file";
    let authorities = server.options.authentication.client_authorities.as_deref()?;
    let key = Key { collection: "configmaps".into(), name: format!("kube-system/{NAME}").into() };
    let found = server.store.get(&key.collection, &key.name);
    let mut object: Value = match &found {
        Some(stored) => Some(stored.value()).filter(|object| object["data"][ENTRY] != authorities)?,
        None => {
            let metadata = json!({"name": NAME, "namespace": "kube-system"});
            let mut object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
            metadata::initialize(&mut object, server.now());
            object
        }
    };
    object.child("data").set(ENTRY, authorities);
    Some((key, found.map(|stored| stored.revision()), stored::encode(&object)))
}
