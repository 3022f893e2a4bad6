//! Updates and patches, of an object or of one of its parts.

use std::sync::Arc;

use coracle_store::Record;
use serde_json::Value;

use super::{Collection, Edit, Expected, encode_within};
use crate::{
    admission::Operation,
    catalog::Resource,
    error::{ApiError, Result},
    kinds::{Generation, Part, Write},
    metadata,
    object::{Json, Object},
    scale,
    stored::Stored,
    validation::Problems,
};

pub(crate) struct Updated {
    pub(crate) stored: Arc<Stored>,
    /// Some kinds let a PUT create.
    pub(crate) created: bool,
}

impl Collection<'_> {
    pub(crate) async fn update(
        &self,
        name: &str,
        part: Part,
        edit: &Edit,
        dry_run: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Updated> {
        let key = self.key(name);
        loop {
            let Some(stored) = self.find(&key) else {
                match self.create_by_update(name, part, edit, dry_run, warnings).await {
                    Err(error) if error.status()["reason"] == "AlreadyExists" => continue,
                    outcome => return outcome.map(|stored| Updated { stored, created: true }),
                }
            };
            let transaction = self.admit(Operation::Update, name)?.when(key.clone(), Some(stored.revision()));
            let old = self.resource.convert(stored.value(), &self.resource.storage_version)?;
            let object = self.next_state(name, &old, part, edit, warnings)?;
            let shown = || Arc::new(Stored::transient(&object, stored.revision()));
            let written = if self.deletion_policy().update_removes(&old, &object) && !dry_run {
                self.commit(transaction.delete(key.clone())).await?.map(|_| shown())
            } else if object == old && stored.has_api_version(&self.resource.storage_version) {
                Some(stored.clone())
            } else {
                let bytes = encode_within(&object, stored.size())?;
                if dry_run { Some(shown()) } else { self.put(transaction, key.clone(), bytes).await? }
            };
            if let Some(stored) = written {
                return Ok(Updated { stored, created: false });
            }
        }
    }

    async fn create_by_update(
        &self,
        name: &str,
        part: Part,
        edit: &Edit,
        dry_run: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Arc<Stored>> {
        let Edit::Replace(object) = edit else { return Err(ApiError::not_found(self.resource, name)) };
        check_name(object, name)?;
        if part != Part::Main || !self.resource.traits.created_by_update {
            return Err(ApiError::not_found(self.resource, name));
        }
        self.check_uid(object, &Value::Null)?;
        let mut object = object.clone();
        object.meta_mut().unset("resourceVersion");
        self.create(object, dry_run, warnings).await
    }

    /// Works out and checks the object that `edit` asks for. Both it and `old` are in the storage version.
    fn next_state(
        &self,
        name: &str,
        old: &Value,
        part: Part,
        edit: &Edit,
        warnings: &mut Vec<String>,
    ) -> Result<Value> {
        let resource = self.resource;
        let served = || resource.convert(old.clone(), &resource.api_version);
        let expected = Expected::of(resource, part);
        let mut object = match part {
            Part::Scale => edit.apply(|| Ok(resource.rules.scale().view(&served()?)), &expected, warnings)?,
            _ => edit.apply(served, &expected, warnings)?,
        };
        check_name(&object, name)?;
        self.place(&mut object)?;
        if part == Part::Scale {
            scale::validate(&object)?;
            object = resource.rules.scale().apply(&object, &served()?);
        }
        if matches!(edit, Edit::Replace(_)) || part == Part::Scale {
            self.check_uid(&object, old)?;
        }
        self.check_resource_version(&object, old)?;
        let mut object = resource.convert(object, &resource.storage_version)?;
        metadata::carry_over(&mut object, old);
        metadata::drop_repeated_owners(&mut object, warnings);
        keep_other_parts(resource, &mut object, old, part);
        let write = Write { old: Some(old), part };
        resource.rules.prepare(&mut object, &write);
        if part != Part::Status && changes_generation(resource, &object, old) {
            object.bump_generation();
        }
        self.validate(&object, &write, warnings)?;
        Ok(object)
    }

    fn check_uid(&self, object: &Value, old: &Value) -> Result<()> {
        match (object.meta()["uid"].text(), old.meta()["uid"].text()) {
            (given, actual) if given.is_empty() || given == actual => Ok(()),
            (given, actual) => Err(ApiError::precondition(self.resource, object.name(), "UID", given, actual)),
        }
    }

    fn check_resource_version(&self, object: &Value, old: &Value) -> Result<()> {
        let Resource { group, plural, traits, .. } = self.resource;
        match object.meta()["resourceVersion"].text() {
            "" | "0" if traits.update_needs_version => {
                let mut problems = Problems::default();
                problems.invalid("metadata.resourceVersion", &0.into(), "must be specified for an update");
                Err(ApiError::invalid(group, plural, object.name(), &problems))
            }
            given if matches!(given, "" | "0") || old.meta()["resourceVersion"] == given => Ok(()),
            _ => {
                let cause =
                    "the object has been modified; please apply your changes to the latest version and try again";
                Err(ApiError::conflict(group, plural, object.name(), cause))
            }
        }
    }
}

fn check_name(object: &Value, name: &str) -> Result<()> {
    match object.name() {
        given if given == name => Ok(()),
        given => Err(ApiError::bad_request(format_args!(
            "the name of the object ({given}) does not match the name on the URL ({name})"
        ))),
    }
}

/// A write to the status cannot change the spec, nor the other way round.
fn keep_other_parts(resource: &Resource, object: &mut Value, old: &Value, part: Part) {
    if part == Part::Status {
        let mut submitted = std::mem::replace(object, old.clone());
        object.set("status", submitted.unset("status"));
        object.set("metadata", submitted.unset("metadata"));
        for field in resource.traits.metadata_kept_by_status {
            object.meta_mut().copy_from(old.meta(), field);
        }
    } else if resource.subresource("status").is_some() {
        object.copy_from(old, "status");
    }
}

fn changes_generation(resource: &Resource, object: &Value, old: &Value) -> bool {
    fn content(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        object.entries().filter(|(key, _)| *key != "metadata")
    }
    match resource.traits.generation {
        Generation::Untracked | Generation::Constant => false,
        Generation::ContentAnd(field) if object.meta()[field] != old.meta()[field] => true,
        Generation::Content | Generation::ContentAnd(_) => {
            content(object).count() != content(old).count()
                || content(object).any(|(key, value)| old.get(key) != Some(value))
        }
    }
}
