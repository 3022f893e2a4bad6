use coracle_schema::{Quantity, names};
use serde_json::{Value, json};

use super::{
    ATTRIBUTES_CLASS, CLASS_ANNOTATION, STATUS, STORAGE_CLASS, VOLUME_MODE, access_modes, class_annotation_warning,
    validate_claim_spec,
};
use crate::{
    kinds::{Part, Rules, Write, cells},
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems, resources},
};

const SIZE: &str = "resources.requests.storage";
const RESIZE_STATES: [&str; 5] = [
    "ControllerResizeInProgress",
    "ControllerResizeInfeasible",
    "NodeResizeInProgress",
    "NodeResizeInfeasible",
    "NodeResizePending",
];

pub(super) struct Claim;

impl Rules for Claim {
    fn prepare(&self, claim: &mut Value, write: &Write<'_>) {
        if write.old.is_none() {
            claim.set_at("status.phase", "Pending");
        }
        let had_source = write.old.is_some_and(|old| !old.at("spec.dataSourceRef").is_null());
        pair_data_sources(claim.child("spec"), had_source);
    }

    fn validate(&self, claim: &Value, write: &Write<'_>, problems: &mut Problems) {
        if write.part == Part::Status {
            return problems.of(claim, |claim| validate_status(claim.get("status")));
        }
        validate_claim_spec(&claim["spec"], "spec", problems);
        if let Some(old) = write.old {
            problems.of(claim, |claim| validate_update(claim, old));
        }
    }

    fn warn(&self, claim: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        if write.part == Part::Status {
            return;
        }
        warnings.extend(class_annotation_warning(claim));
        Field::read(claim, |claim| {
            for list in [claim.get("spec.resources.requests"), claim.get("spec.resources.limits")] {
                let size = list.key("storage");
                if size.is_fractional() {
                    warnings
                        .push(format!("{size}: fractional byte value {} is invalid, must be an integer", size.value));
                }
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        fn if_bound(claim: &Value, cell: Value) -> Value {
            if claim.at("spec.volumeName").is_null() { "".into() } else { cell }
        }
        const {
            &[
                NAME,
                STATUS,
                Column::text("Volume", |claim, _| cells::text(claim, "spec.volumeName")),
                Column::text("Capacity", |claim, _| {
                    if_bound(claim, cells::or(claim.at("status.capacity.storage"), "0"))
                }),
                Column::text("Access Modes", |claim, _| if_bound(claim, access_modes(claim.at("status.accessModes")))),
                STORAGE_CLASS,
                ATTRIBUTES_CLASS,
                AGE,
                VOLUME_MODE,
            ]
        }
    }
}

/// Each of `dataSource` and `dataSourceRef` is filled in from the other.
fn pair_data_sources(spec: &mut Value, had_source: bool) {
    // A source in another namespace is behind a feature gate.
    if !had_source && !spec.at("dataSourceRef.namespace").text().is_empty() {
        spec.unset("dataSourceRef");
    }
    let source = (spec.at("dataSource.apiGroup").text(), spec.at("dataSource.kind").text());
    let is_known = matches!(source, ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot"));
    if !had_source && !is_known && spec["dataSourceRef"].is_null() {
        spec.unset("dataSource");
    }
    spec.set_default("dataSourceRef", spec["dataSource"].clone());
    let reference = &spec["dataSourceRef"];
    if !reference.is_null() && reference["namespace"].text().is_empty() {
        let source = json!({"apiGroup": reference["apiGroup"], "kind": reference["kind"], "name": reference["name"]});
        spec.set_default("dataSource", source);
    }
}

fn validate_update(claim: Field<'_>, old: &Value) {
    let (spec, old_spec) = (claim.get("spec"), &old["spec"]);
    let (annotated, was_annotated) =
        (&claim.meta()["annotations"][CLASS_ANNOTATION], &old.meta()["annotations"][CLASS_ANNOTATION]);
    let gains_class = old_spec["storageClassName"].is_null()
        && (was_annotated.is_null() || spec["storageClassName"] == *was_annotated);
    let moves_class_to_field = gains_class && !was_annotated.is_null() && annotated.is_null();
    if annotated.text() != was_annotated.text() && !moves_class_to_field {
        claim.get("metadata.annotations").get(CLASS_ANNOTATION).holding(annotated).invalid("field is immutable");
    }

    let amount = |value: &Value| value.as_str().unwrap_or("0").parse::<Quantity>().ok();
    let (size, old_size, is_bound) =
        (amount(spec.at(SIZE)), amount(old_spec.at(SIZE)), old.at("status.phase") == "Bound");
    let may_change = [
        ("volumeName", old_spec["volumeName"].is_null()),
        ("storageClassName", gains_class),
        (SIZE, is_bound || size == old_size),
        ("volumeAttributesClassName", is_bound),
    ];
    let mut rest = spec.value.clone();
    for (path, _) in may_change.into_iter().filter(|(_, allowed)| *allowed) {
        rest.set_at(path, old_spec.at(path).clone());
    }
    if rest != *old_spec {
        spec.forbidden(
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims",
        );
    }
    if size < old_size && size <= amount(old.at("status.capacity.storage")) {
        spec.get(SIZE).forbidden("field can not be less than status.capacity");
    }
    claim.get("volumeMode").holding(&spec["volumeMode"]).immutable(&old_spec["volumeMode"]);
    let class = spec.get("volumeAttributesClassName");
    let is_applied = !old.at("status.currentVolumeAttributesClassName").is_null();
    if is_applied && class.is_blank() && *class != old_spec["volumeAttributesClassName"] {
        let to = if class.is_set() { "empty string" } else { "nil" };
        class.forbidden(format_args!(
            "update to {to} is forbidden when status.currentVolumeAttributesClassName is not nil"
        ));
    }
}

fn validate_status(status: Field<'_>) {
    status.get("capacity").each_entry().for_each(|(_, amount)| amount.non_negative());
    let (states, allocated) = (status.get("allocatedResourceStatuses"), status.get("allocatedResources"));
    for (name, state) in states.each_entry() {
        validate_resource_name(states, name);
        states.holding(&state).one_of(&RESIZE_STATES);
    }
    for (_, amount) in allocated.each_entry().filter(|(name, _)| validate_resource_name(allocated, name)) {
        amount.non_negative();
    }
}

/// Returns whether it is valid.
fn validate_resource_name(map: Field<'_>, name: &str) -> bool {
    let is_well_formed = names::qualified_name(name).is_empty();
    let is_known = name == "storage" || !resources::is_native(name);
    map.format_of(name, names::qualified_name);
    if is_well_formed && !is_known {
        map.holding(&name.into()).unsupported(&["storage"]);
    }
    is_well_formed && is_known
}
