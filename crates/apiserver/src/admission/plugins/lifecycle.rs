//! NamespaceLifecycle: nothing is created in a namespace that is missing or being deleted.

use coracle_store::{Key, Record, Transaction};
use serde_json::json;

use crate::{
    Server,
    admission::{Attempt, Operation},
    error::{ApiError, Result},
    kinds::namespace,
};

pub(crate) fn admit(server: &Server, attempt: &Attempt<'_>, transaction: Transaction) -> Result<Transaction> {
    if attempt.operation == Operation::Delete {
        let immortal = *attempt.resource.collection == *namespace::COLLECTION && namespace::is_immortal(attempt.name);
        return if immortal { Err(attempt.forbidden("this namespace may not be deleted")) } else { Ok(transaction) };
    }
    if !attempt.resource.namespaced || attempt.resource.plural == "localsubjectaccessreviews" {
        return Ok(transaction);
    }
    let name = attempt.namespace;
    let found = server.store.get(namespace::COLLECTION, name);
    let found = found.ok_or_else(|| ApiError::not_found(server.catalog().namespaces(), name))?;
    if attempt.operation == Operation::Update {
        return Ok(transaction);
    }
    if found.is_marked() {
        let message = format!("namespace {name} is being terminated");
        let cause = json!({"reason": "NamespaceTerminating", "message": message, "field": "metadata.namespace"});
        let refusal = format_args!("unable to create new content in namespace {name} because it is being terminated");
        return Err(attempt.forbidden(refusal).with("details.causes", vec![cause]));
    }
    Ok(transaction.when(Key { collection: namespace::COLLECTION.into(), name: name.into() }, Some(found.revision())))
}
