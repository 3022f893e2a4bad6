//! CustomResourceDefinitions: their rules, the resources that they add, and their cleanup.

mod approval;
mod checks;
mod cleanup;
mod columns;
mod conversion;
mod custom;
mod expressions;
mod json_path;
mod naming;
mod objects;
mod outline;
mod publisher;
mod rules;
mod schema;
mod version;

use std::cmp::Reverse;

use coracle_store::{Key, Record, Revision, Transaction};
pub(crate) use custom::as_stored;
pub(crate) use publisher::start;
pub(crate) use rules::{Definition, default_spec};
pub(crate) use version::CustomVersion;

use crate::{
    Server,
    admission::{Attempt, Operation},
    error::{ApiError, Result},
};

pub(crate) const COLLECTION: &str = "customresourcedefinitions.apiextensions.k8s.io";
const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

/// Waits until a write to a definition shows in what is served, so that its client needs no polling.
pub(crate) async fn published(server: &Server, revision: Revision) {
    let mut published = server.published.subscribe();
    server.stopping.run_until_cancelled(published.wait_for(|published| *published >= revision)).await;
}

/// A custom resource can be created only while its definition is not being deleted.
pub(crate) fn admit(server: &Server, attempt: &Attempt<'_>, transaction: Transaction) -> Result<Transaction> {
    if attempt.resource.message.is_some() || attempt.operation != Operation::Create {
        return Ok(transaction);
    }
    let name = &attempt.resource.collection;
    let definition = server.store.get(COLLECTION, name).ok_or_else(ApiError::no_such_path)?;
    if definition.is_marked() {
        return Err(attempt.forbidden("create not allowed while custom resource definition is terminating"));
    }
    Ok(transaction.when(Key { collection: COLLECTION.into(), name: name.clone() }, Some(definition.revision())))
}

/// Sorts versions by preference: `v2`, `v1`, `v2beta1`, `v1alpha1`, and then any others by name.
pub(crate) fn version_rank(version: &str) -> (u8, Reverse<(u64, u64)>, String) {
    let number = |digits: &str| digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+'));
    let parsed = version.strip_prefix('v').and_then(|rest| match (rest.split_once("beta"), rest.split_once("alpha")) {
        (Some((major, minor)), _) => Some((1, number(major)?, number(minor)?)),
        (_, Some((major, minor))) => Some((2, number(major)?, number(minor)?)),
        _ => Some((0, number(rest)?, 0)),
    });
    let (maturity, major, minor) = parsed.unwrap_or((3, 0, 0));
    (maturity, Reverse((major, minor)), version.into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_sort_by_maturity_and_then_by_number() {
        let sorted = ["v10", "v2", "v1", "v11beta2", "v10beta3", "v3beta1", "v12alpha1", "v11alpha2", "foo1", "foo10"];
        assert!(sorted.map(super::version_rank).is_sorted());
    }
}
