use serde_json::Value;

use super::{Rules, Write};
use crate::{
    error::Qualified,
    object::{Json, Object},
    table::{AGE, Column, NAME, or_none},
    validation::Problems,
};

pub(super) struct ControllerRevision;

impl Rules for ControllerRevision {
    fn validate(&self, revision: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.non_negative("revision", &revision["revision"]);
        match (write.old, &revision["data"]) {
            (Some(old), _) => problems.immutable("data", revision, old),
            (None, Value::Object(_)) => {}
            (None, Value::Null) => problems.required("data", "data is mandatory"),
            (None, _) => problems.required("data", "data must be a valid JSON object"),
        }
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Controller", |revision, _| or_none(&controller(revision).unwrap_or_default())),
                Column::text("Revision", |revision, _| revision["revision"].int().into()),
                AGE,
            ]
        }
    }
}

fn controller(revision: &Value) -> Option<String> {
    let owner = revision.meta()["ownerReferences"].items().iter().find(|owner| owner["controller"] == true)?;
    let group = owner["apiVersion"].text().split_once('/').map_or("", |(group, _)| group);
    Some(format!("{}/{}", Qualified(&owner["kind"].text().to_lowercase(), group), owner["name"].text()))
}
