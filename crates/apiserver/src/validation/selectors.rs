//! Labels and label selectors, wherever they are nested.

use coracle_schema::names;

use super::Field;
use crate::{metadata, object::Json};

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
