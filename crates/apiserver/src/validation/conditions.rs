//! The standard form of a status's conditions.

use std::collections::HashSet;

use coracle_schema::names;

use super::Field;

pub(crate) const STATUSES: [&str; 3] = ["False", "True", "Unknown"];

impl Field<'_> {
    pub(crate) fn conditions(&self) {
        let mut types = HashSet::new();
        for condition in self.each() {
            condition.get("type").unique(&mut types);
            condition.get("type").format(names::qualified_name);
            condition.get("status").one_of(&STATUSES);
            condition.get("observedGeneration").within(0..=i64::MAX, "must be greater than or equal to zero");
            condition.get("lastTransitionTime").required();
            condition.get("reason").required_format(reason);
            condition.get("reason").max_bytes(1024);
            condition.get("message").max_bytes(32 << 10);
        }
    }
}

fn reason(text: &str) -> Vec<String> {
    let is_valid = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with([',', ':'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_,:".contains(c));
    let rule = "a condition reason must start with alphabetic character, optionally followed by a string of \
                alphanumeric characters or '_,:', and must end with an alphanumeric character or '_'";
    Vec::from_iter((!is_valid).then(|| rule.into()))
}
