//! The objects that the server keeps for itself. They are written as they are, in their final form, so that starting
//! loads no schema.

use coracle_store::{Key, Record, Transaction};
use serde_json::Value;

use crate::{
    Server,
    error::Result,
    metadata,
    object::{Json, Object},
    stored,
};

pub(super) fn key(collection: &str, name: &str) -> Key {
    Key { collection: collection.into(), name: name.into() }
}

/// Adds the creation of `object` to a transaction.
pub(super) fn creation(server: &Server, transaction: Transaction, key: Key, mut object: Value) -> Transaction {
    metadata::initialize(&mut object, server.now());
    transaction.when(key.clone(), None).put(key, stored::encode(&object).into())
}

/// Returns whether it was written, and not overtaken by another write.
pub(super) async fn commit(server: &Server, transaction: Transaction) -> Result<bool> {
    Ok(server.commit(transaction).await?.is_some())
}

/// Creates `wanted`, or else [`update`]s what is stored.
pub(super) async fn ensure(server: &Server, key: Key, wanted: &Value, paths: &[&str]) -> Result<()> {
    while !update(server, key.clone(), wanted, paths).await? {
        if commit(server, creation(server, Transaction::default(), key.clone(), wanted.clone())).await? {
            break;
        }
    }
    Ok(())
}

/// Brings the values at `paths` of a stored object into line with `wanted`. Returns whether there is such an object.
pub(super) async fn update(server: &Server, key: Key, wanted: &Value, paths: &[&str]) -> Result<bool> {
    while let Some(stored) = server.store.get(&key.collection, &key.name) {
        let mut object = stored.value();
        if paths.iter().all(|path| object.at(path) == wanted.at(path)) {
            return Ok(true);
        }
        paths.iter().for_each(|path| object.set_at(path, wanted.at(path).clone()));
        if !object.meta()["generation"].is_null() {
            object.bump_generation();
        }
        let unchanged = Transaction::default().when(key.clone(), Some(stored.revision()));
        if commit(server, unchanged.put(key.clone(), stored::encode(&object).into())).await? {
            return Ok(true);
        }
    }
    Ok(false)
}
