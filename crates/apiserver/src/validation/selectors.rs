//! Labels and label selectors, wherever they are nested.

use std::fmt::Display;

use coracle_schema::names;
use serde_json::Value;

use super::{Field, Problems};
use crate::{metadata, object::Json};

/// Accepts an unset selector.
pub(crate) fn validate_label_selector(field: impl Display, selector: &Value, problems: &mut Problems) {
    if !selector.is_null() {
        problems.of_part(field, selector, |selector| selector.label_selector());
    }
}

impl Field<'_> {
    pub(crate) fn labels(&self) {
        self.report(|path, labels, problems| metadata::validate_labels(path, labels, problems));
    }

    pub(crate) fn label_selector(&self) {
        self.get("matchLabels").labels();
        for requirement in self.get("matchExpressions").each() {
            let values = requirement.get("values");
            match requirement["operator"].text() {
                "In" | "NotIn" if !values.is_set() => {
                    values.missing("must be specified when `operator` is 'In' or 'NotIn'");
                }
                "In" | "NotIn" => {}
                "Exists" | "DoesNotExist" => {
                    values.must_be_unset("may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
                }
                _ => requirement.get("operator").invalid("not a valid selector operator"),
            }
            requirement.get("key").format(names::qualified_name);
            values.each().for_each(|value| value.format(names::label_value));
        }
    }
}
