//! The rules of a CustomResourceDefinition as an object.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{CLEANUP_FINALIZER, checks, naming};
use crate::{
    deletion::Wishes,
    kinds::{Part, Rules, Write},
    object::{Json, Object},
    validation::Problems,
};

/// Each is a header of the reply.
const MAX_WARNINGS: usize = 32;

pub(crate) fn default_spec(spec: &mut Value) {
    let names = spec.child("names");
    if let Some(kind) = names["kind"].as_str().filter(|kind| !kind.is_empty()).map(String::from) {
        names.set_default("singular", kind.to_lowercase());
        names.set_default("listKind", kind + "List");
    }
    spec.set_default("conversion", json!({"strategy": "None"}));
    if spec.at("conversion.webhook.clientConfig.service").is_object() {
        spec.child("conversion").child("webhook").child("clientConfig").child("service").set_default("port", 443);
    }
}

pub(super) fn storage_version(definition: &Value) -> &Value {
    definition.at("spec.versions").items().iter().find(|version| version["storage"] == true).unwrap_or(&Value::Null)
}

pub(crate) struct Definition;

impl Rules for Definition {
    fn prepare(&self, definition: &mut Value, write: &Write<'_>) {
        let (mut stored, current) =
            (definition.at("status.storedVersions").items().to_vec(), &storage_version(definition)["name"]);
        if write.part == Part::Main && !current.is_null() && !stored.contains(current) {
            stored.push(current.clone());
            definition.set_at("status.storedVersions", stored);
        }
    }

    fn validate(&self, definition: &Value, write: &Write<'_>, problems: &mut Problems) {
        match write.part {
            Part::Status => checks::status(definition, problems),
            _ => checks::definition(definition, write.old, problems),
        }
    }

    fn warn(&self, definition: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        let (unknown, before) = (checks::unknown_formats(definition), write.old.map(checks::unknown_formats));
        for format in unknown.difference(&before.unwrap_or_default()).take(MAX_WARNINGS) {
            warnings.push(format!("unrecognized format \"{format:.256}\""));
        }
    }

    fn start_teardown(&self, definition: &mut Value, wishes: &mut Wishes, now: Timestamp) -> bool {
        wishes.propagation = None;
        definition.set_finalizer(CLEANUP_FINALIZER, true);
        let message = "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon";
        naming::set_condition(definition, ("Terminating", true, "InstanceDeletionPending", message), now);
        true
    }
}
