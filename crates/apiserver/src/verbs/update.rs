//! Updates and patches, of an object or of one of its parts.

use std::{borrow::Cow, sync::Arc};

use coracle_store::{Record, Transaction};
use serde_json::Value;

use super::{Collection, Edit, Request, encode_within, intent::check_name};
use crate::{
    admission::{self, Attempt, Operation},
    auth::{self, Access},
    catalog::Resource,
    error::{ApiError, Result},
    fields,
    kinds::{Generation, Part, Write},
    metadata,
    object::{Json, Object},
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
        request: &Request<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Updated> {
        let key = self.key(name);
        loop {
            let Some(stored) = self.find(&key) else {
                match self.create_by_update(name, (part, edit), request, warnings).await {
                    Err(error) if error.status()["reason"] == "AlreadyExists" => continue,
                    outcome => return outcome.map(|stored| Updated { stored, created: true }),
                }
            };
            let old = self.restore(&stored).await?;
            let attempt =
                Attempt { subresource: part.name(), old: Some(&old), ..self.attempt(Operation::Update, name, request) };
            let (object, transaction) = self.next_state(&attempt, &old, (part, edit), warnings).await?;
            let transaction = transaction.when(key.clone(), Some(stored.revision()));
            let shown = |object: Value| Arc::new(Stored::transient(&object, stored.revision()));
            let written = if self.deletion_policy().update_removes(&old, &object) && !request.dry_run {
                // What the update would have claimed or been charged is not taken, since it is never stored.
                let removal = auth::fence::open(self.server, request.user)?.when(key.clone(), Some(stored.revision()));
                let (removal, last) = (self.removal(removal, &key, old)?, shown(object));
                self.commit(removal).await?.map(|_| last)
            } else {
                let object = self.for_storage(object).await?;
                match encode_within(&object, stored.size())? {
                    bytes if stored.holds(&bytes) => Some(stored.clone()),
                    _ if request.dry_run => Some(shown(object)),
                    bytes => {
                        // Freed now, while they are in this core's cache.
                        drop((old, object));
                        self.put(transaction, key.clone(), bytes).await?
                    }
                }
            };
            if let Some(stored) = written {
                return Ok(Updated { stored, created: false });
            }
        }
    }

    async fn create_by_update(
        &self,
        name: &str,
        change: (Part, &Edit),
        request: &Request<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Arc<Stored>> {
        let Self { server, resource: Resource { group, plural, .. }, namespace } = *self;
        let object = self.wanted_anew(name, change, request, warnings).await?;
        let access = Access { verb: "create", group, resource: plural, namespace, name, ..Access::default() };
        if !auth::allows(server, request.user, &access) {
            return Err(ApiError::forbidden(
                group,
                plural,
                name,
                format_args!("User {:?} cannot create it", request.user.name),
            ));
        }
        let mut request = request.clone();
        request.options.set("kind", "CreateOptions");
        self.insert(object, &request, warnings).await
    }

    /// Works out and checks the object that `edit` asks for. Both it and `old` are in the working version.
    async fn next_state(
        &self,
        attempt: &Attempt<'_>,
        old: &Value,
        (part, edit): (Part, &Edit),
        warnings: &mut Vec<String>,
    ) -> Result<(Value, Transaction)> {
        let (Self { server, resource, .. }, Attempt { name, request, .. }) = (*self, *attempt);
        let transaction = admission::open(server, attempt)?;
        let live = match resource.api_version == resource.working_version() {
            true => Cow::Borrowed(old),
            false => Cow::Owned(self.convert(old.clone(), &resource.api_version).await?),
        };
        let mut object = self.wanted(name, &live, (part, edit), request, warnings).await?;
        // Admission is shown the scale, and not the object behind it.
        let old_scale = (part == Part::Scale).then(|| resource.rules.scale().view(&live));
        let attempt = &Attempt { old: old_scale.as_ref().or(Some(old)), ..*attempt };
        let mut scale = old_scale.as_ref().map(|_| resource.rules.scale().view(&object));
        if let Some(scale) = &mut scale {
            admission::mutate(server, attempt, scale, warnings).await?;
            object = resource.rules.scale().apply(scale, &object);
        }
        let mut object = self.convert(object, resource.working_version()).await?;
        if scale.is_none() {
            admission::mutate(server, attempt, &mut object, warnings).await?;
            check_name(&object, name)?;
            self.place(&mut object)?;
        }
        self.check_resource_version(&object, old)?;
        metadata::carry_over(&mut object, old);
        metadata::drop_repeated_owners(&mut object, warnings);
        keep_other_parts(resource, &mut object, old, part);
        auth::check_write(server, attempt, &object)?;
        let write = Write { old: Some(old), part, user: request.user, now: self.server.now() };
        resource.rules.prepare(&mut object, &write);
        let transaction = resource.rules.claim(server, Some(&mut object), Some(old), request.dry_run, transaction)?;
        if !part.is_status() && changes_generation(resource, &object, old) {
            object.bump_generation();
        }
        fields::ignore_times(&mut object, old);
        self.validate(&object, &write, warnings)?;
        let shown = scale.as_ref().unwrap_or(&object);
        let transaction = admission::validate(server, attempt, Some(shown), transaction, warnings).await?;
        Ok((object, transaction))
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
            _ => Err(ApiError::modified(group, plural, object.name())),
        }
    }
}

/// A write to the status cannot change the spec, nor the other way round.
fn keep_other_parts(resource: &Resource, object: &mut Value, old: &Value, part: Part) {
    if part.is_status() {
        let mut submitted = std::mem::replace(object, old.clone());
        match submitted.get_mut("status") {
            // A null, which only an apply can leave, is for validation to judge.
            Some(status) => object["status"] = status.take(),
            None => drop(object.unset("status")),
        }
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
