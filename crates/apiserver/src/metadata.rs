//! The rules of `metadata`, which every kind shares.

use std::{collections::HashSet, fmt::Display};

use coracle_schema::{names, time};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    deletion::{FOREGROUND, ORPHAN},
    fields,
    kinds::{NAMESPACE_FINALIZER, PlainFinalizers, Traits},
    object::{Json, Object},
    validation::Problems,
};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// No vowels, so that no word is spelt by chance.
const NAME_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const MAX_NAME_PREFIX: usize = 58;

/// Drops whatever a client said of a new object in the fields that the server owns.
pub(crate) fn wipe(object: &mut Value) {
    for field in ["uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"] {
        object.meta_mut().unset(field);
    }
}

pub(crate) fn initialize(object: &mut Value, now: Timestamp) {
    wipe(object);
    let meta = object.meta_mut();
    meta.set("uid", uuid::Uuid::new_v4().to_string());
    meta.set("creationTimestamp", time::format(now));
}

pub(crate) fn generate_name(prefix: &str) -> String {
    let suffix = std::iter::repeat_with(|| char::from(NAME_ALPHABET[fastrand::usize(..NAME_ALPHABET.len())]));
    prefix[..prefix.floor_char_boundary(MAX_NAME_PREFIX)].chars().chain(suffix.take(5)).collect()
}

/// Carries over what an update cannot change, or need not repeat.
pub(crate) fn carry_over(object: &mut Value, old: &Value) {
    let (meta, old_meta) = (object.meta_mut(), old.meta());
    for field in ["generation", "creationTimestamp", "resourceVersion", "selfLink"] {
        meta.copy_from(old_meta, field);
    }
    for field in ["uid", "deletionGracePeriodSeconds"] {
        meta.set_default(field, old_meta[field].clone());
    }
    if old.is_marked() {
        meta.copy_from(old_meta, "deletionTimestamp");
    }
}

pub(crate) fn drop_repeated_owners(object: &mut Value, warnings: &mut Vec<String>) {
    let Some(Value::Array(owners)) = object.meta_mut().get_mut("ownerReferences") else { return };
    let (mut seen, mut repeated) = (HashSet::new(), Vec::new());
    owners.retain(|owner| {
        let first = seen.insert(owner.clone());
        repeated.extend((!first).then(|| owner["uid"].text().to_owned()));
        first
    });
    if !repeated.is_empty() {
        warnings.push(format!(
            ".metadata.ownerReferences contains duplicate entries; API server dedups owner references in 1.20+, \
             and may reject such requests as early as 1.24; please fix your requests; duplicate UID(s) observed: {}",
            repeated.join(", ")
        ));
    }
}

pub(crate) fn validate(object: &Value, traits: &Traits, problems: &mut Problems) {
    let meta = object.meta();
    if let Some(prefix) = meta["generateName"].as_str() {
        // More will follow, so a prefix may end with a dash.
        let completed = prefix.strip_suffix('-').filter(|rest| !rest.is_empty()).map(|rest| format!("{rest}a"));
        problems.format("metadata.generateName", prefix, |_| (traits.name)(completed.as_deref().unwrap_or(prefix)));
    }
    match object.name() {
        "" => problems.required("metadata.name", "name or generateName is required"),
        name => problems.format("metadata.name", name, traits.name),
    }
    if let Some(namespace) = meta["namespace"].as_str() {
        problems.format("metadata.namespace", namespace, names::dns_label);
    }
    problems.non_negative("metadata.generation", &meta["generation"]);
    validate_labels("metadata.labels", &meta["labels"], problems);
    validate_annotations("metadata.annotations", &meta["annotations"], problems);
    validate_owners(&meta["ownerReferences"], problems);
    validate_finalizers(object, traits, problems);
    fields::validate(object, problems);
}

pub(crate) fn validate_update(object: &Value, old: &Value, problems: &mut Problems) {
    if old.is_marked() {
        let had: HashSet<_> = old.finalizers().iter().collect();
        let added: Vec<_> =
            object.finalizers().iter().filter(|name| !had.contains(name)).map(Value::to_string).collect();
        if !added.is_empty() {
            let rule = "no new finalizers can be added if the object is being deleted";
            let detail = format_args!("{rule}, found new finalizers []string{{{}}}", added.join(", "));
            problems.forbidden("metadata.finalizers", detail);
        }
    }
    for path in ["metadata.uid", "metadata.deletionTimestamp", "metadata.deletionGracePeriodSeconds"] {
        problems.immutable(path, object, old);
    }
}

pub(crate) fn validate_labels(field: impl Display, labels: &Value, problems: &mut Problems) {
    for (key, value) in labels.entries() {
        problems.format(&field, key, names::qualified_name);
        problems.format(&field, value.text(), names::label_value);
    }
}

pub(crate) fn validate_annotations(field: impl Display, annotations: &Value, problems: &mut Problems) {
    for (key, _) in annotations.entries() {
        problems.format(&field, key, |key| names::qualified_name(&key.to_lowercase()));
    }
    if annotations.entries().map(|(key, value)| key.len() + value.text().len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        problems.too_long(field, MAX_ANNOTATION_BYTES);
    }
}

fn validate_owners(owners: &Value, problems: &mut Problems) {
    const FIELD: &str = "metadata.ownerReferences";
    for owner in owners.items() {
        let api_version = owner["apiVersion"].text();
        let version = api_version.split_once('/').map_or(api_version, |(_, version)| version);
        if version.is_empty() || version.contains('/') {
            problems.invalid(format_args!("{FIELD}.apiVersion"), &owner["apiVersion"], "version must not be empty");
        }
        for part in ["kind", "name", "uid"].into_iter().filter(|part| owner[part].text().is_empty()) {
            problems.invalid(format_args!("{FIELD}.{part}"), &owner[part], "must not be empty");
        }
        if api_version == "v1" && owner["kind"] == "Event" {
            problems.invalid(FIELD, owner, "/v1, Kind=Event is disallowed from being an owner");
        }
    }
    let controllers = owners.items().iter().filter(|owner| owner["controller"] == true);
    let mut controllers = controllers.map(|owner| format!("{}/{}", owner["kind"].text(), owner["name"].text()));
    if let Some((first, second)) = controllers.next().zip(controllers.next()) {
        let rule = "Only one reference can have Controller set to true";
        problems.invalid(FIELD, owners, format_args!("{rule}. Found \"true\" in references for {first} and {second}"));
    }
}

fn validate_finalizers(object: &Value, traits: &Traits, problems: &mut Problems) {
    for finalizer in object.finalizers() {
        problems.format("metadata.finalizers", finalizer.text(), names::qualified_name);
    }
    if object.has_finalizer(ORPHAN) && object.has_finalizer(FOREGROUND) {
        let detail = format_args!("finalizer {ORPHAN} and {FOREGROUND} cannot be both set");
        problems.invalid("metadata.finalizers", &object.meta()["finalizers"], detail);
    }
    if traits.plain_finalizers == PlainFinalizers::Refused {
        for (index, finalizer) in object.finalizers().iter().enumerate() {
            refuse_plain_finalizer(format_args!("metadata.finalizers[{index}]"), finalizer, problems);
        }
    }
}

pub(crate) fn refuse_plain_finalizer(field: impl Display, finalizer: &Value, problems: &mut Problems) {
    if is_plain_finalizer(finalizer) {
        problems.invalid(field, finalizer, "name is neither a standard finalizer name nor is it fully qualified");
    }
}

/// Whether it has no domain, and is not one of Kubernetes's own.
pub(crate) fn is_plain_finalizer(finalizer: &Value) -> bool {
    !finalizer.text().contains('/') && ![ORPHAN, FOREGROUND, NAMESPACE_FINALIZER].contains(&finalizer.text())
}
