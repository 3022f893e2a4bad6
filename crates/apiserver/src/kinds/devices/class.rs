use serde_json::Value;

use super::{drop_fields, validate_configurations, validate_selectors};
use crate::{
    kinds::{Rules, Write},
    object::Json,
    table::{AGE, Column, NAME},
    validation::Problems,
};

pub(super) struct Class;

impl Rules for Class {
    fn prepare(&self, class: &mut Value, _: &Write<'_>) {
        drop_fields(class.child("spec"), &["extendedResourceName"]);
    }

    fn validate(&self, class: &Value, _: &Write<'_>, problems: &mut Problems) {
        problems.of(class, |class| {
            validate_selectors(class.get("spec.selectors"));
            validate_configurations(class.get("spec.config"));
        });
    }

    fn columns(&self) -> &'static [Column] {
        &[NAME, AGE]
    }
}
