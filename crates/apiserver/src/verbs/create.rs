use std::sync::Arc;

use http::StatusCode;
use serde_json::Value;

use super::{Collection, Request, encode_within};
use crate::{
    admission::{self, Attempt, Operation},
    auth,
    error::{ApiError, Result},
    fields::folded,
    kinds::{Generation, Part, Write},
    metadata,
    object::{Json, Object},
    stored::{self, Stored},
};

/// How many generated names are tried before the client is told of the clash.
const NAME_ATTEMPTS: usize = 8;

impl Collection<'_> {
    /// `object` is normalized and defaulted, in the resource's version.
    pub(crate) async fn create(
        &self,
        object: Value,
        request: &Request<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Arc<Stored>> {
        self.insert(self.wanted_new(object, request).await?, request, warnings).await
    }

    pub(super) async fn insert(
        &self,
        object: Value,
        request: &Request<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Arc<Stored>> {
        let Self { server, resource, .. } = *self;
        let mut object = self.convert(object, resource.working_version()).await?;
        metadata::wipe(&mut object);
        let given_name = object.name().to_owned();
        let attempt = self.attempt(Operation::Create, &given_name, request);
        let shown_name = if given_name.is_empty() { object.meta()["generateName"].text() } else { &given_name };
        drop(admission::open(server, &Attempt { name: shown_name, ..attempt })?);
        admission::mutate(server, &attempt, &mut object, warnings).await?;
        self.place(&mut object)?;
        let now = self.server.now();
        metadata::initialize(&mut object, now);
        metadata::drop_repeated_owners(&mut object, warnings);
        if resource.traits.generation != Generation::Untracked {
            object.meta_mut().set("generation", 1);
        }
        if resource.subresource("status").is_some() && !resource.traits.created_with_status {
            self.clear_status(&mut object)?;
        }
        let prefix = object.meta()["generateName"].as_str().filter(|_| object.name().is_empty()).map(String::from);
        let (write, mut names_tried) = (Write { old: None, part: Part::Main, user: request.user, now }, 0);
        let given_version = object.meta()["resourceVersion"].text().parse().unwrap_or(0);
        // Each attempt starts afresh, or what one had claimed would look like the client's wish to the next. A second
        // is rare, and text is cheaper to keep than a copy.
        let (draft, mut first) = (stored::encode(&object), Some(object));
        loop {
            let mut object = first.take().unwrap_or_else(|| folded::parse(&draft));
            if let Some(prefix) = &prefix {
                object.meta_mut().set("name", metadata::generate_name(prefix));
            }
            let name = object.name().to_owned();
            let attempt = Attempt { name: &name, ..attempt };
            let transaction = admission::open(server, &attempt)?;
            auth::check_write(server, &attempt, &object)?;
            resource.rules.prepare(&mut object, &write);
            let transaction = resource.rules.claim(server, Some(&mut object), None, request.dry_run, transaction)?;
            self.validate(&object, &write, warnings)?;
            let transaction = admission::validate(server, &attempt, Some(&object), transaction, warnings).await?;
            if !request.dry_run && given_version > 0 {
                let message = "resourceVersion should not be set on objects to be created";
                return Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "", message));
            }
            let key = self.key(&name);
            if let Some(existing) = self.find(&key) {
                names_tried += 1;
                if prefix.is_some() && names_tried < NAME_ATTEMPTS {
                    continue;
                }
                return Err(ApiError::already_exists(resource, &name, existing.is_marked()));
            }
            let object = self.for_storage(object).await?;
            let bytes = encode_within(&object, 0)?;
            if request.dry_run {
                return Ok(Arc::new(Stored::transient(&object, given_version)));
            }
            // Freed now, while it is in this core's cache.
            drop(object);
            if let Some(stored) = self.put(transaction.when(key.clone(), None), key, bytes).await? {
                return Ok(stored);
            }
        }
    }

    /// Go's empty status still shows the fields that are never omitted.
    fn clear_status(&self, object: &mut Value) -> Result<()> {
        let mut status = Value::Null;
        let field = self.resource.storage_message().and_then(|message| message.field("status"));
        if let Some(message) = field.and_then(|field| field.shape().message()) {
            message.normalize(&mut status).map_err(ApiError::internal)?;
        }
        object.set("status", status);
        Ok(())
    }
}
