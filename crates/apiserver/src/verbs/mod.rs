//! The verbs, for every kind. They know nothing of HTTP but its status codes.
//!
//! Each write reads the current object, works out the next one and commits by compare-and-swap. A lost race starts
//! again, so no lock is held while rules run.

mod conversion;
mod create;
mod delete;
mod edit;
mod index;
mod input;
mod intent;
mod list;
mod page_token;
mod selection;
mod update;
mod watch;

use std::{sync::Arc, time::Instant};

use coracle_store::{Committed, Key, Revision, Transaction};
pub(crate) use delete::{DeleteOptions, Deleted};
pub(crate) use edit::{Edit, PatchType};
pub(crate) use index::Indexes;
pub(crate) use input::{Expected, FieldValidation, normalize};
pub(crate) use list::{ListOptions, Page, Start};
pub(crate) use selection::Selection;
use serde_json::Value;
pub(crate) use watch::{Event, Events, WatchOptions};

use crate::{
    Server,
    admission::{Attempt, Operation},
    auth::User,
    catalog::Resource,
    definitions,
    error::{ApiError, Result},
    fields,
    kinds::{self, Write},
    metadata,
    object::{Json, Object},
    stored::{self, Stored},
    validation::Problems,
};

/// The limit on a request's body, and on the object that a series of patches can build.
pub(crate) const MAX_OBJECT_BYTES: usize = 3 << 20;

/// Who writes, and how.
#[derive(Clone)]
pub(crate) struct Request<'a> {
    pub(crate) user: &'a User,
    /// The writer's name in `managedFields`.
    pub(crate) manager: &'a str,
    pub(crate) dry_run: bool,
    /// As admission is shown them.
    pub(crate) options: Value,
    /// The server's own writes, and those that carry out an admitted action, pass no plugin or webhook.
    pub(crate) is_admitted: bool,
}

impl Request<'_> {
    /// A write that the server makes for itself.
    pub(crate) fn internal() -> Self {
        Self {
            user: User::server(),
            manager: "kube-apiserver",
            dry_run: false,
            options: Value::Null,
            is_admitted: true,
        }
    }

    pub(crate) fn admitted(&self) -> Self {
        Self { is_admitted: true, ..self.clone() }
    }
}

/// The objects of one resource, in one namespace or, given `""`, in all or none.
#[derive(Clone, Copy)]
pub(crate) struct Collection<'a> {
    pub(crate) server: &'a Server,
    pub(crate) resource: &'a Resource,
    pub(crate) namespace: &'a str,
}

impl<'c> Collection<'c> {
    pub(crate) fn get(&self, name: &str, not_older_than: Revision) -> Result<Arc<Stored>> {
        let current = self.server.store.revision();
        if not_older_than > current {
            return Err(ApiError::future_revision(not_older_than, current));
        }
        self.find(&self.key(name)).ok_or_else(|| ApiError::not_found(self.resource, name))
    }

    fn key(&self, name: &str) -> Key {
        self.resource.key(self.namespace, name)
    }

    fn find(&self, key: &Key) -> Option<Arc<Stored>> {
        self.server.store.get(&key.collection, &key.name)
    }

    fn attempt<'a>(&self, operation: Operation, name: &'a str, request: &'a Request<'a>) -> Attempt<'a>
    where
        'c: 'a,
    {
        Attempt {
            operation,
            resource: self.resource,
            namespace: self.namespace,
            name,
            subresource: "",
            old: None,
            request,
        }
    }

    /// Adds the removal of an object, and of what it had claimed.
    fn removal(&self, transaction: Transaction, key: &Key, object: Value) -> Result<Transaction> {
        Ok(self.resource.rules.claim(self.server, None, Some(&object), false, transaction)?.delete(key.clone()))
    }

    /// Puts the object in the namespace of the request.
    fn place(&self, object: &mut Value) -> Result<()> {
        let given = object.meta()["namespace"].text();
        if self.resource.namespaced && !given.is_empty() && given != self.namespace {
            let mismatch = "the namespace of the provided object does not match the namespace sent on the request";
            return Err(ApiError::bad_request(mismatch));
        }
        object.meta_mut().set("namespace", self.resource.namespaced.then_some(self.namespace));
        Ok(())
    }

    fn validate(&self, object: &Value, write: &Write<'_>, warnings: &mut Vec<String>) -> Result<()> {
        let (Resource { group, kind, traits, rules, .. }, mut problems) = (self.resource, Problems::default());
        metadata::validate(object, traits, &mut problems);
        if let Some(old) = write.old {
            metadata::validate_update(object, old, &mut problems);
        }
        rules.validate(object, write, &mut problems);
        if !problems.is_empty() {
            return Err(ApiError::invalid(group, kind, object.name(), &problems));
        }
        rules.warn(object, write, warnings);
        Ok(())
    }

    /// `None` if another write came first.
    async fn commit(&self, transaction: Transaction) -> Result<Option<Committed<Stored>>> {
        let started = Instant::now();
        let outcome = self.server.commit(transaction).await;
        self.server.metrics.requests.record_commit(&self.resource.collection, started.elapsed(), outcome.is_err());
        let committed = outcome?;
        if let Some(committed) = committed.as_ref().filter(|_| *self.resource.collection == *definitions::COLLECTION) {
            definitions::published(self.server, committed.revision).await;
        }
        Ok(committed)
    }

    /// `None` if another write came first.
    async fn put(&self, transaction: Transaction, key: Key, bytes: Vec<u8>) -> Result<Option<Arc<Stored>>> {
        let transaction = match kinds::lifetime(self.server, &key.collection) {
            Some(ttl) => transaction.put_expiring(key, bytes.into(), ttl),
            None => transaction.put(key, bytes.into()),
        };
        Ok(self.commit(transaction).await?.and_then(|mut committed| committed.stored.pop()))
    }
}

/// An object may always shrink, even if defaults or a deletion mark took it past the limit.
fn encode_within(object: &Value, allowance: usize) -> Result<Vec<u8>> {
    match stored::encode(object) {
        bytes if bytes.len() <= MAX_OBJECT_BYTES.max(allowance) => Ok(bytes),
        bytes => match fields::without_update_records(object) {
            Some(lighter) => encode_within(&lighter, allowance),
            None => Err(ApiError::too_large(format_args!(
                "the object has {} bytes; limit is {MAX_OBJECT_BYTES}",
                bytes.len()
            ))),
        },
    }
}
