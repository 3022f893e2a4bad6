//! The spec of a PersistentVolumeClaim, which Pods and StatefulSets also hold as a template.

use std::fmt::Display;

use coracle_schema::names;
use serde_json::Value;

use crate::{
    object::Json,
    validation::{Field, Problems},
};

const ACCESS_MODES: [&str; 4] = ["ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod"];
pub(super) const VOLUME_MODES: [&str; 2] = ["Block", "Filesystem"];

pub(crate) fn validate_claim_spec(spec: &Value, path: impl Display, problems: &mut Problems) {
    problems.of_part(path, spec, |spec| {
        validate_access_modes(spec.get("accessModes"), "at least 1 access mode is required");
        spec.get("selector").label_selector();
        let resources = spec.get("resources");
        if let Some(size) = resources.key("storage").holding(resources.at("requests.storage")).required() {
            validate_size(size);
        }
        for class in ["storageClassName", "volumeAttributesClassName"] {
            if !spec.get(class).is_blank() {
                spec.get(class).format(names::dns_subdomain);
            }
        }
        spec.get("volumeMode").one_of(&VOLUME_MODES);
        validate_data_sources(spec);
    });
}

pub(super) fn validate_size(size: Field<'_>) {
    if size.text() == "0" || size.text().starts_with('-') {
        size.invalid("must be greater than zero");
    }
}

pub(super) fn validate_access_modes(modes: Field<'_>, if_none: &str) {
    if !modes.is_set() {
        modes.missing(if_none);
    }
    modes.items().iter().for_each(|mode| modes.holding(mode).one_of(&ACCESS_MODES));
    let has = |mode: &&str| modes.items().iter().any(|given| given == mode);
    if has(&"ReadWriteOncePod") && ACCESS_MODES[..3].iter().any(has) {
        modes.forbidden("may not use ReadWriteOncePod with other access modes");
    }
}

fn validate_data_sources(spec: Field<'_>) {
    let (source, reference) = (spec.get("dataSource"), spec.get("dataSourceRef"));
    for source in [source, reference].into_iter().filter(Field::is_set) {
        source.requires(&["name", "kind"]);
        if !source.get("apiGroup").is_blank() {
            source.get("apiGroup").format(names::dns_subdomain);
        } else if source["kind"] != "PersistentVolumeClaim" {
            let detail = "must be 'PersistentVolumeClaim' when referencing the default apiGroup";
            source.holding(&source["kind"]).invalid(detail);
        }
    }
    let namespace = reference.get("namespace");
    if !namespace.is_blank() {
        namespace.format(names::dns_label);
    }
    if source.is_set() && reference.is_set() {
        if !namespace.is_blank() {
            spec.holding(&source).invalid("may not be specified when dataSourceRef.namespace is specified");
        } else if ["apiGroup", "kind", "name"].iter().any(|field| source[field] != reference[field]) {
            spec.holding(&source).invalid("must match dataSourceRef");
        }
    }
}
