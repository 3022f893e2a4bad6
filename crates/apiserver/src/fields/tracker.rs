//! Keeping `managedFields` through each kind of write.

use coracle_patch::managed::{Conflicts, Error, Managers, Versions, Writer};
use coracle_schema::time;
use http::StatusCode;
use serde_json::{Value, json};

use super::{
    FIELD, UNTRACKED, nulls,
    versions::{OfScale, Siblings},
};
use crate::{
    catalog::split_api_version,
    error::{ApiError, Result},
    kinds::Part,
    object::{Json, Object},
    scale,
    verbs::{Collection, Expected},
};

/// Owns whatever an object had when it was first applied to, if nothing was recorded until then.
const BEFORE_FIRST_APPLY: &str = "before-first-apply";
const REPLICAS: &str = "spec.replicas";

/// One manager's write through one path. Objects are in the request's version.
pub(crate) struct Tracker<'a> {
    collection: Collection<'a>,
    siblings: Siblings<'a>,
    part: Part,
    manager: &'a str,
    now: String,
}

impl<'a> Tracker<'a> {
    pub(crate) fn new(collection: Collection<'a>, part: Part, manager: &'a str) -> Self {
        Self {
            collection,
            siblings: Siblings::of(collection, part),
            part,
            manager,
            now: time::format(collection.server.now()),
        }
    }

    /// Records the write of `object` over `live`, which is `None` for a create.
    ///
    /// The request may set or clear the record itself. An object that has none gets one only from an apply.
    pub(crate) async fn update(&self, live: Option<&Value>, object: &mut Value) {
        if self.manager == UNTRACKED {
            return;
        }
        let recorded = || live.map_or(Value::Null, |live| live.meta()[FIELD].clone());
        let managers = match object.meta_mut().unset(FIELD) {
            _ if self.part != Part::Main => None,
            given if matches!(given.items(), [only] if *only == json!({})) => Some(Managers::default()),
            given => Managers::decode(given).ok().filter(|managers| !managers.is_empty()),
        };
        let managers = managers.unwrap_or_else(|| Managers::decode(recorded()).unwrap_or_default());
        let writer = self.writer(&self.siblings, self.manager);
        let managers = match live {
            Some(_) if managers.is_empty() => return,
            Some(live) => writer.update(managers, live, object).await,
            None => writer.update(managers, &self.expected().blank(), object).await,
        };
        // Only an apply depends on the record, so a version that cannot be converted to fails no other write.
        object.meta_mut().set(FIELD, managers.map_or_else(|_| recorded(), Managers::encode_folded));
    }

    /// The normalized and defaulted result of applying `config` to `live`, which is `None` for a create.
    pub(crate) async fn apply(&self, live: Option<&Value>, config: &Value, force: bool) -> Result<Value> {
        let mut live = live.cloned().unwrap_or_else(|| self.expected().blank());
        let managers = Managers::decode(live.meta_mut().unset(FIELD)).map_err(|error| failure(error, config))?;
        let (mut object, managers) = self.merge(&self.siblings, managers, &live, config, force).await?;
        object.meta_mut().set(FIELD, managers.encode_folded());
        Ok(object)
    }

    /// The `managedFields` of `parent` once its scale has gone from `old` to `new`.
    pub(crate) async fn update_scale(&self, parent: &Value, old: &Value, new: &Value) -> Result<Value> {
        let (managers, mut owners) = self.owners_of_replicas(parent);
        if !owners.is_empty() {
            let writer = self.writer(&OfScale, self.manager);
            owners = writer.update(owners, old, new).await.map_err(|error| failure(error, new))?;
        }
        Ok(self.with_owners_of_replicas(managers, owners))
    }

    /// The scale that `config` makes of `old`, and the `managedFields` of `parent` after that.
    pub(crate) async fn apply_scale(
        &self,
        parent: &Value,
        old: &Value,
        config: &Value,
        force: bool,
    ) -> Result<(Value, Value)> {
        let (managers, owners) = self.owners_of_replicas(parent);
        let (scale, owners) = self.merge(&OfScale, owners, old, config, force).await?;
        Ok((scale, self.with_owners_of_replicas(managers, owners)))
    }

    async fn merge(
        &self,
        versions: &impl Versions,
        mut managers: Managers,
        live: &Value,
        config: &Value,
        force: bool,
    ) -> Result<(Value, Managers)> {
        let (expected, fail) = (self.expected(), |error| failure(error, config));
        if config["apiVersion"] != expected.api_version || config["kind"] != expected.kind {
            return Err(ApiError::bad_request(format_args!("invalid object type: {}", type_of(config))));
        }
        if config.meta()[FIELD].is_array() {
            return Err(ApiError::bad_request("metadata.managedFields must be nil"));
        }
        if managers.is_empty() {
            let writer = self.writer(versions, BEFORE_FIRST_APPLY);
            managers = writer.update(managers, &expected.blank(), live).await.map_err(fail)?;
        }
        let writer = self.writer(versions, self.manager);
        let (object, managers) = writer.apply(managers, live, config, force).await.map_err(fail)?;
        let schema =
            self.collection.resource.schema().filter(|_| expected.message.is_none() && nulls::has_null(&object));
        let with_nulls = schema.map(|schema| (schema, object.clone()));
        let mut object = expected.restore(object).map_err(|cause| {
            unexplained(format_args!("failed to convert new object ({}) to proper version: {cause}", identity(config)))
        })?;
        if let Some((schema, merged)) = with_nulls {
            nulls::restore(schema, true, &merged, &mut object);
        }
        Ok((object, managers))
    }

    fn expected(&self) -> Expected<'a> {
        Expected::of(self.collection.resource, self.part)
    }

    fn writer<'w, V: Versions>(&'w self, versions: &'w V, manager: &'w str) -> Writer<'w, V> {
        Writer::new(versions, self.expected().api_version, manager, &self.now).through(self.part.name())
    }

    /// All the managers of `parent`, and those of its scale.
    fn owners_of_replicas(&self, parent: &Value) -> (Managers, Managers) {
        let managers = Managers::decode(parent.meta()[FIELD].clone()).unwrap_or_default();
        let owners = managers.of_view(|version| self.replicas_path(version), scale::API_VERSION, REPLICAS);
        (managers, owners)
    }

    fn with_owners_of_replicas(&self, mut managers: Managers, owners: Managers) -> Value {
        let api_version = &self.collection.resource.api_version;
        managers.update_from_view(owners, |version| self.replicas_path(version), api_version, REPLICAS);
        managers.encode()
    }

    fn replicas_path(&self, api_version: &str) -> Option<String> {
        let resource = self.siblings.served(api_version)?;
        resource.subresource("scale").map(|_| resource.rules.scale().wanted)
    }
}

fn failure(error: Error, config: &Value) -> ApiError {
    match error {
        Error::Conflicts(conflicts) => conflict(&conflicts),
        Error::Mistyped(cause) => {
            unexplained(format_args!("failed to create typed patch object ({}): {cause}", identity(config)))
        }
        Error::Unreadable(cause) => unexplained(format_args!("failed to decode managed fields: {cause}")),
        other => unexplained(other),
    }
}

fn conflict(conflicts: &Conflicts) -> ApiError {
    let cause = |(owner, field)| json!({"reason": "FieldManagerConflict", "message": format!("conflict with {owner}"), "field": field});
    ApiError::new(StatusCode::CONFLICT, "Conflict", conflicts)
        .with("details.causes", conflicts.iter().map(cause).collect::<Value>())
}

/// Kubernetes gives these failures no reason, and calls them its own even when the request is at fault.
fn unexplained(message: impl std::fmt::Display) -> ApiError {
    ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "", message)
}

fn type_of(config: &Value) -> String {
    let (group, version) = split_api_version(config["apiVersion"].text());
    format!("{group}/{version}, Kind={}", config["kind"].text())
}

fn identity(config: &Value) -> String {
    format!("{}/{}; {}", config.meta()["namespace"].text(), config.name(), type_of(config))
}
