//! The object that a request asks for, with its `managedFields`, before admission or any rule has seen it.

use serde_json::Value;

use super::{Collection, Edit, Expected, Request};
use crate::{
    error::{ApiError, Result},
    fields::Tracker,
    kinds::Part,
    metadata,
    object::{Json, Object},
    scale,
};

/// What a patch finds as the replicas of a custom resource that has none, and must replace.
const UNSET_REPLICAS: i32 = i32::MIN;

impl Collection<'_> {
    /// Both `live` and the result are whole objects in the request's version, even for the scale.
    pub(super) async fn wanted(
        &self,
        name: &str,
        live: &Value,
        (part, edit): (Part, &Edit),
        request: &Request<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Value> {
        let tracker = Tracker::new(*self, part, request.manager);
        if part == Part::Scale {
            return self.scaled(name, live, edit, &tracker, warnings).await;
        }
        let mut object = match edit {
            Edit::Replace(object) => object.clone(),
            Edit::Patch(patch) => patch.apply(live.clone(), &Expected::of(self.resource, part), warnings)?,
            Edit::Apply(config) => tracker.apply(Some(live), config.checked(warnings)?, config.force).await?,
        };
        check_name(&object, name)?;
        self.place(&mut object)?;
        if matches!(edit, Edit::Replace(_)) {
            self.check_uid(&object, live)?;
        }
        if !matches!(edit, Edit::Apply(_)) {
            tracker.update(Some(live), &mut object).await;
        }
        Ok(object)
    }

    async fn scaled(
        &self,
        name: &str,
        live: &Value,
        edit: &Edit,
        tracker: &Tracker<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Value> {
        let (paths, expected) = (self.resource.rules.scale(), Expected::of(self.resource, Part::Scale));
        let (mut old, is_unset) =
            (paths.view(live), self.resource.message.is_none() && live.at(&paths.wanted).is_null());
        if is_unset {
            old.set_at("spec.replicas", UNSET_REPLICAS);
        }
        let updated = async |new: Value| tracker.update_scale(live, &old, &new).await.map(|record| (new, record));
        let (mut new, record) = match edit {
            Edit::Replace(new) => updated(new.clone()).await?,
            Edit::Patch(patch) => updated(patch.apply(old.clone(), &expected, warnings)?).await?,
            Edit::Apply(config) => tracker.apply_scale(live, &old, config.checked(warnings)?, config.force).await?,
        };
        check_name(&new, name)?;
        self.place(&mut new)?;
        if is_unset && *new.at("spec.replicas") == UNSET_REPLICAS {
            return Err(ApiError::bad_request(format_args!(
                "the spec replicas field \".{}\" cannot be empty",
                paths.wanted
            )));
        }
        scale::validate(&new)?;
        let mut object = paths.apply(&new, live);
        self.check_uid(&object, live)?;
        object.meta_mut().set("managedFields", record);
        Ok(object)
    }

    /// What an update creates when there is no object.
    pub(super) async fn wanted_anew(
        &self,
        name: &str,
        (part, edit): (Part, &Edit),
        request: &Request<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Value> {
        let mut object = match edit {
            Edit::Replace(object) => {
                check_name(object, name)?;
                if part != Part::Main || !self.resource.traits.created_by_update {
                    return Err(ApiError::not_found(self.resource, name));
                }
                self.check_uid(object, &Value::Null)?;
                self.wanted_new(object.clone(), request).await?
            }
            Edit::Apply(config) if part == Part::Main => {
                let tracker = Tracker::new(*self, part, request.manager);
                let mut object = tracker.apply(None, config.checked(warnings)?, config.force).await?;
                if let Some(uid) = object.meta()["uid"].as_str() {
                    let cause = format_args!(
                        "uid mismatch: the provided object specified uid {uid}, and no existing object was found"
                    );
                    return Err(ApiError::conflict(&self.resource.group, &self.resource.plural, name, cause));
                }
                self.place(&mut object)?;
                check_name(&object, name)?;
                object
            }
            _ => return Err(ApiError::not_found(self.resource, name)),
        };
        object.meta_mut().unset("resourceVersion");
        Ok(object)
    }

    pub(crate) async fn wanted_new(&self, mut object: Value, request: &Request<'_>) -> Result<Value> {
        self.place(&mut object)?;
        metadata::wipe(&mut object);
        Tracker::new(*self, Part::Main, request.manager).update(None, &mut object).await;
        Ok(object)
    }

    fn check_uid(&self, object: &Value, old: &Value) -> Result<()> {
        match (object.meta()["uid"].text(), old.meta()["uid"].text()) {
            (given, actual) if given.is_empty() || given == actual => Ok(()),
            (given, actual) => Err(ApiError::precondition(self.resource, object.name(), "UID", given, actual)),
        }
    }
}

pub(super) fn check_name(object: &Value, name: &str) -> Result<()> {
    match object.name() {
        given if given == name => Ok(()),
        "" => Err(ApiError::bad_request(format_args!(
            "the name of the object ({name} based on URL) was undeterminable: name must be provided"
        ))),
        given => Err(ApiError::bad_request(format_args!(
            "the name of the object ({given}) does not match the name on the URL ({name})"
        ))),
    }
}
