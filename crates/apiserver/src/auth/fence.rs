//! Ties a leader's writes to its Lease.
//!
//! A leader that was paused can wake with requests under way, after another has taken over. No clock can stop those,
//! but a condition in each write's own transaction does.

use std::sync::Arc;

use coracle_store::{Key, Record, Transaction};

use super::User;
use crate::{
    Server,
    error::{ApiError, Result},
    object::Json,
};

const LEASES: &str = "leases.coordination.k8s.io";

#[derive(Debug)]
pub(crate) struct Fence {
    lease: Key,
    holder: String,
}

impl Fence {
    pub(super) fn new(namespace: &str, lease: &str, holder: &str) -> Arc<Self> {
        let lease = Key { collection: LEASES.into(), name: format!("{namespace}/{lease}").into() };
        Self { lease, holder: holder.into() }.into()
    }
}

/// The start of any transaction that is made for `user`.
pub(crate) fn open(server: &Server, user: &User) -> Result<Transaction> {
    let Some(Fence { lease, holder }) = user.fence.as_deref() else { return Ok(Transaction::default()) };
    let stored = server.store.get(&lease.collection, &lease.name);
    match stored.filter(|stored| stored.value().at("spec.holderIdentity") == holder) {
        Some(held) => Ok(Transaction::default().when(lease.clone(), Some(held.revision()))),
        None => Err(ApiError::forbidden("", "", "", format_args!("{holder} does not hold the Lease {}", lease.name))),
    }
}
