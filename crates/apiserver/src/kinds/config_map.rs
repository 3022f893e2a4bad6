use coracle_schema::names;
use serde_json::Value;

use super::{Rules, Write};
use crate::{
    object::Json,
    table::{AGE, Column, NAME},
    validation::Problems,
};

pub(super) const MAX_DATA_BYTES: usize = 1 << 20;

pub(super) struct ConfigMap;

impl Rules for ConfigMap {
    fn validate(&self, map: &Value, write: &Write<'_>, problems: &mut Problems) {
        validate_keys(map, "data", problems);
        validate_keys(map, "binaryData", problems);
        for (key, _) in map["data"].entries().filter(|(key, _)| !map["binaryData"][key].is_null()) {
            problems.invalid(
                format_args!("data[{key}]"),
                &key.as_str().into(),
                "duplicate of key present in binaryData",
            );
        }
        let text_bytes: usize = map["data"].entries().map(|(_, value)| value.text().len()).sum();
        if text_bytes + decoded_bytes(&map["binaryData"]) > MAX_DATA_BYTES {
            problems.too_long("[]", MAX_DATA_BYTES);
        }
        validate_immutable(map, write, &["data", "binaryData"], problems);
    }

    fn columns(&self) -> &'static [Column] {
        const DATA: Column =
            Column::text("Data", |map, _| (map["data"].entries().count() + map["binaryData"].entries().count()).into());
        &[NAME, DATA, AGE]
    }
}

pub(super) fn validate_keys(object: &Value, field: &str, problems: &mut Problems) {
    for (key, _) in object[field].entries() {
        problems.format(format_args!("{field}[{key}]"), key, names::config_key);
    }
}

/// The size of a map of base64 values.
pub(super) fn decoded_bytes(data: &Value) -> usize {
    data.entries().map(|(_, value)| value.text().trim_end_matches('=').len() * 3 / 4).sum()
}

pub(super) fn validate_immutable(object: &Value, write: &Write<'_>, fields: &[&str], problems: &mut Problems) {
    let Some(old) = write.old.filter(|old| old["immutable"] == true) else { return };
    for field in ["immutable"].iter().chain(fields).filter(|field| object[field] != old[field]) {
        problems.forbidden(field, "field is immutable when `immutable` is set");
    }
}
