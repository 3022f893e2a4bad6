//! Volumes whose files are made from API objects, and the paths of files in any volume.

use std::collections::HashSet;

use super::{
    complaints,
    environment::{validate_field_ref, validate_resource_ref},
};
use crate::{object::Json, validation::Field};

pub(super) const BACKSTEP: &str = "must not contain '..'";
const FILE_FIELDS: [&str; 5] =
    ["metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"];

pub(super) fn has_backstep(path: &str) -> bool {
    path.split('/').any(|part| part == "..")
}

pub(super) fn descending_path(path: &str) -> Vec<String> {
    complaints([(path.starts_with('/'), "must be a relative path"), (has_backstep(path), BACKSTEP)])
}

/// The kubelet keeps names that start with two dots for itself.
fn file_path(path: &str) -> Vec<String> {
    let is_reserved = path.starts_with("..") && !path.starts_with("../");
    [descending_path(path), complaints([(is_reserved, "must not start with '..'")])].concat()
}

pub(super) fn validate_mode(mode: Field<'_>) {
    mode.within(0..=0o777, "must be a number between 0 and 0777 (octal), both inclusive");
}

pub(super) fn validate_key_file(file: Field<'_>) {
    file.requires(&["key"]);
    file.get("path").required_format(file_path);
    validate_mode(file.get("mode"));
}

pub(super) fn validate_downward_files(source: Field<'_>) {
    // Kubernetes blames the source, and not the item.
    for file in source.value["items"].items().iter().map(|file| source.holding(file)) {
        file.get("path").required_format(file_path);
        match (file.get("fieldRef").if_set(), file.get("resourceFieldRef").if_set()) {
            (Some(selector), other) => {
                validate_field_ref(selector, &FILE_FIELDS);
                if other.is_some() {
                    file.invalid("fieldRef and resourceFieldRef can not be specified simultaneously");
                }
            }
            (None, Some(selector)) => validate_resource_ref(selector, true),
            (None, None) => file.missing("one of fieldRef and resourceFieldRef is required"),
        }
        validate_mode(file.get("mode"));
    }
}

pub(super) fn validate_projections(volume: Field<'_>) {
    let mut paths = HashSet::new();
    for source in volume.get("sources").each() {
        for kind in ["secret", "configMap", "downwardAPI"] {
            let Some(projection) = source.get(kind).if_set() else { continue };
            if kind == "downwardAPI" {
                validate_downward_files(projection);
            } else {
                projection.requires(&["name"]);
                projection.get("items").each().for_each(validate_key_file);
            }
            for path in projection["items"].items().iter().map(|file| &file["path"]) {
                if path != "" && !paths.insert(path.text().to_owned()) {
                    volume.holding(projection.value.get("name").unwrap_or(path)).invalid("conflicting duplicate paths");
                }
            }
        }
        if let Some(token) = source.get("serviceAccountToken").if_set() {
            let lifetime = token.get("expirationSeconds");
            lifetime.within(600..=i64::MAX, "may not specify a duration less than 10 minutes");
            lifetime.within(i64::MIN..=1 << 32, "may not specify a duration larger than 2^32 seconds");
            volume.get("path").holding(&token["path"]).required_format(file_path);
        }
        if source.entries().count() > 1 {
            source.forbidden("may not specify more than 1 volume type per source");
        }
    }
}
