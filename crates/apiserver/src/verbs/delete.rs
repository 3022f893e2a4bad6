//! Carries out the plans of [`deletion`](crate::deletion).

use std::sync::Arc;

use coracle_store::{Record, Transaction};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use serde_json::Value;

use super::{Collection, Request};
use crate::{
    admission::{self, Attempt, Operation},
    deletion::{Plan, Policy, Wishes},
    error::{ApiError, Result},
    object::{Json, Object},
    stored::{self, Stored},
};

/// Deletions in flight together share one sync of the data file.
const CONCURRENT_DELETES: usize = 128;

#[derive(Default)]
pub(crate) struct DeleteOptions {
    pub(crate) wishes: Wishes,
    pub(crate) uid: Option<String>,
    pub(crate) resource_version: Option<String>,
}

pub(crate) enum Deleted {
    Removed(Arc<Stored>),
    /// It stays until its finalizers or its grace period are done.
    Pending(Arc<Stored>),
}

impl<'a> Collection<'a> {
    pub(super) fn deletion_policy(&self) -> Policy<'a> {
        let garbage_collection = self.server.options.garbage_collection;
        Policy { rules: &*self.resource.rules, traits: &self.resource.traits, garbage_collection }
    }

    pub(crate) async fn delete(
        &self,
        name: &str,
        options: &DeleteOptions,
        request: &Request<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Deleted> {
        if let Some(cause) = self.resource.rules.deletion_refusal(name) {
            return Err(ApiError::forbidden(&self.resource.group, &self.resource.plural, name, cause));
        }
        let key = self.key(name);
        loop {
            let attempt = self.attempt(Operation::Delete, name, request);
            let transaction = admission::open(self.server, &attempt)?;
            let stored = self.find(&key).ok_or_else(|| ApiError::not_found(self.resource, name))?;
            let (mut transaction, object) = (transaction.when(key.clone(), Some(stored.revision())), stored.folded());
            self.check_preconditions(&object, options)?;
            let shown = |marked| Arc::new(Stored::transient(&marked, stored.revision()));
            let plan = self.deletion_policy().plan(&object, &options.wishes, self.server.now());
            if !matches!(plan, Plan::Keep) {
                let attempt = Attempt { old: Some(&object), ..attempt };
                transaction = admission::validate(self.server, &attempt, None, transaction, warnings).await?;
            }
            let outcome = match plan {
                Plan::Keep | Plan::Repeat => Some(Deleted::Pending(stored)),
                Plan::Remove if request.dry_run => Some(Deleted::Removed(stored)),
                Plan::Mark(marked) if request.dry_run => Some(Deleted::Pending(shown(marked))),
                Plan::MarkAndRemove(marked) if request.dry_run => Some(Deleted::Removed(shown(marked))),
                Plan::Remove => (self.commit(self.removal(transaction, &key, object)?).await?)
                    .map(|committed| Deleted::Removed(Arc::new(stored.at_revision(committed.revision)))),
                Plan::Mark(marked) => {
                    let bytes = stored::encode(&marked);
                    drop((object, marked));
                    self.put(transaction, key.clone(), bytes).await?.map(Deleted::Pending)
                }
                Plan::MarkAndRemove(marked) => {
                    drop(object);
                    let (bytes, removal) =
                        (stored::encode(&marked), self.removal(Transaction::default(), &key, marked)?);
                    match self.put(transaction, key.clone(), bytes).await? {
                        Some(marked) => Some(self.remove_marked(name, marked, removal).await?),
                        None => None,
                    }
                }
            };
            if let Some(deleted) = outcome {
                return Ok(deleted);
            }
        }
    }

    /// The second write of a deletion without grace. Any update in between finds the object due, and removes it.
    async fn remove_marked(&self, name: &str, marked: Arc<Stored>, mut removal: Transaction) -> Result<Deleted> {
        let (key, uid) = (self.key(name), || marked.metadata().unset("uid"));
        let mut stored = marked.clone();
        loop {
            if let Some(committed) = self.commit(removal.when(key.clone(), Some(stored.revision()))).await? {
                return Ok(Deleted::Removed(Arc::new(stored.at_revision(committed.revision))));
            }
            match self.find(&key).filter(|other| other.metadata()["uid"] == uid()) {
                Some(updated) => stored = updated,
                None => return Ok(Deleted::Removed(marked)),
            }
            let object = stored.folded();
            if !object.finalizers().is_empty() {
                return Ok(Deleted::Pending(stored));
            }
            removal = self.removal(Transaction::default(), &key, object)?;
        }
    }

    /// Deletes each object by name, in order. One that is already gone is no failure.
    pub(crate) async fn delete_all(
        &self,
        objects: &[Arc<Stored>],
        options: &DeleteOptions,
        request: &Request<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let deletions = stream::iter(0..objects.len()).map(|index| async move {
            let metadata = objects[index].metadata();
            let collection = Collection { namespace: metadata["namespace"].text(), ..*self };
            // The memory store never makes a task wait, and other requests need their turn.
            tokio::task::consume_budget().await;
            let mut said = Vec::new();
            match collection.delete(metadata["name"].text(), options, request, &mut said).await {
                Err(error) if error.code != StatusCode::NOT_FOUND => Err(error),
                _ => Ok(said),
            }
        });
        warnings.extend(deletions.buffered(CONCURRENT_DELETES).try_concat().await?);
        Ok(())
    }

    /// Deletes these very objects, and none that has since taken one of their names.
    pub(crate) async fn delete_exactly(&self, objects: &[Arc<Stored>], request: &Request<'_>) -> Result<()> {
        let deletions = stream::iter(0..objects.len()).map(|index| async move {
            let metadata = objects[index].metadata();
            let collection = Collection { namespace: metadata["namespace"].text(), ..*self };
            let options = DeleteOptions { uid: Some(metadata["uid"].text().into()), ..DeleteOptions::default() };
            tokio::task::consume_budget().await;
            match collection.delete(metadata["name"].text(), &options, request, &mut Vec::new()).await {
                Err(error) if ![StatusCode::NOT_FOUND, StatusCode::CONFLICT].contains(&error.code) => Err(error),
                _ => Ok(()),
            }
        });
        deletions.buffered(CONCURRENT_DELETES).try_collect().await
    }

    pub(crate) fn check_preconditions(&self, object: &Value, options: &DeleteOptions) -> Result<()> {
        let checks = [
            ("uid", "UID", &options.uid, "deleted and then recreated"),
            ("resourceVersion", "ResourceVersion", &options.resource_version, "modified"),
        ];
        for (field, title, expected, explanation) in checks {
            let actual = object.meta()[field].text();
            if let Some(expected) = expected.as_ref().filter(|expected| *expected != actual) {
                if self.resource.traits.has_contents {
                    return Err(ApiError::precondition(self.resource, object.name(), title, expected, actual));
                }
                let cause = format_args!(
                    "the {title} in the precondition ({expected}) does not match the {title} in record ({actual}). \
                     The object might have been {explanation}"
                );
                return Err(ApiError::conflict(&self.resource.group, &self.resource.kind, object.name(), cause));
            }
        }
        Ok(())
    }
}
