//! The object that a request asks for, with its `managedFields`, before admission or any rule has seen it.

use serde_json::Value;

use super::{Collection, Edit, Expected, Request};
use crate::{
    error::{ApiError, Result},
    kinds::Part,
    object::{Json, Object},
    scale,
};

impl Collection<'_> {
    /// Both `live` and the result are whole objects in the request's version, even for the scale.
    pub(super) fn intended(
        &self,
        name: &str,
        live: &Value,
        (part, edit): (Part, &Edit),
        _request: &Request<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Value> {
        let (rules, expected) = (&self.resource.rules, Expected::of(self.resource, part));
        let mut object = match part {
            Part::Scale => edit.apply(|| Ok(rules.scale().view(live)), &expected, warnings)?,
            _ => edit.apply(|| Ok(live.clone()), &expected, warnings)?,
        };
        check_name(&object, name)?;
        self.place(&mut object)?;
        if part == Part::Scale {
            scale::validate(&object)?;
            object = rules.scale().apply(&object, live);
        }
        if matches!(edit, Edit::Replace(_)) || part == Part::Scale {
            self.check_uid(&object, live)?;
        }
        Ok(object)
    }

    /// What an update creates when there is no object.
    pub(super) fn intended_anew(
        &self,
        name: &str,
        (part, edit): (Part, &Edit),
        request: &Request<'_>,
        _warnings: &mut Vec<String>,
    ) -> Result<Value> {
        let Edit::Replace(object) = edit else { return Err(ApiError::not_found(self.resource, name)) };
        check_name(object, name)?;
        if part != Part::Main || !self.resource.traits.created_by_update {
            return Err(ApiError::not_found(self.resource, name));
        }
        self.check_uid(object, &Value::Null)?;
        let mut object = object.clone();
        object.meta_mut().unset("resourceVersion");
        self.intended_new(object, request)
    }

    pub(super) fn intended_new(&self, mut object: Value, _request: &Request<'_>) -> Result<Value> {
        self.place(&mut object)?;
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
        given => Err(ApiError::bad_request(format_args!(
            "the name of the object ({given}) does not match the name on the URL ({name})"
        ))),
    }
}
