use coracle_schema::names;
use serde_json::Value;

use super::{MAX_ITEMS, drop_fields, validate_attribute_name, validate_driver_name, validate_names};
use crate::{
    kinds::{Rules, Selectable, Write, cells, workloads::validate_node_selector},
    object::Json,
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const ONE_PLACE: &str = "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required";
const ONE_VALUE: &str = "exactly one value must be specified";

pub(super) struct Slice;

impl Rules for Slice {
    fn prepare(&self, slice: &mut Value, _: &Write<'_>) {
        let spec = slice.child("spec");
        drop_fields(spec, &["perDeviceNodeSelection", "sharedCounters"]);
        for device in spec.items_mut("devices") {
            if let Some(fields) = device.as_object_mut() {
                fields.retain(|field, _| matches!(field.as_str(), "name" | "attributes" | "capacity"));
            }
            let capacities = device.get_mut("capacity").and_then(Value::as_object_mut).into_iter().flatten();
            capacities.for_each(|(_, capacity)| drop_fields(capacity, &["requestPolicy"]));
        }
    }

    fn validate(&self, slice: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of_part("spec", &slice["spec"], |spec| {
            validate_driver_name(spec.get("driver"));
            spec.get("pool.name").max_bytes(253);
            spec.get("pool.name")
                .required_format(|name| name.split('/').flat_map(names::dns_subdomain).take(8).collect());
            spec.get("pool.resourceSliceCount").within(1..=i64::MAX, "must be greater than zero");
            spec.get("pool.generation").within(0..=i64::MAX, "must be greater than or equal to zero");
            validate_place(spec);
            validate_names(spec.get("devices"), 128);
            spec.get("devices").each().for_each(validate_device);
        });
        if let Some(old) = write.old {
            ["spec.pool.name", "spec.driver", "spec.nodeName"]
                .iter()
                .for_each(|path| problems.immutable(path, slice, old));
        }
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME,
                Column::text("Node", |slice, _| cells::text(slice, "spec.nodeName")),
                Column::text("Driver", |slice, _| cells::text(slice, "spec.driver")),
                Column::text("Pool", |slice, _| cells::text(slice, "spec.pool.name")),
                AGE,
            ]
        }
    }

    fn selectable(&self) -> &'static [Selectable] {
        const { &[Selectable::new("spec.nodeName"), Selectable::new("spec.driver")] }
    }
}

fn validate_place(spec: Field<'_>) {
    let (node, selector, everywhere) = (spec.get("nodeName"), spec.get("nodeSelector"), spec.get("allNodes"));
    node.format(names::dns_subdomain);
    if selector.is_set() {
        validate_node_selector(selector);
        if selector.get("nodeSelectorTerms").len() != 1 {
            selector.get("nodeSelectorTerms").invalid("must have exactly one node selector term");
        }
    }
    if *everywhere == false {
        everywhere.invalid("must be either unset or set to true");
    }
    match [!node.is_blank(), selector.is_set(), *everywhere == true].into_iter().filter(|is_set| *is_set).count() {
        0 => spec.missing(ONE_PLACE),
        1 => {}
        _ => spec.holding(&Value::Null).invalid(format_args!("{ONE_PLACE}, but multiple fields are set")),
    }
}

fn validate_device(device: Field<'_>) {
    let (attributes, capacities) = (device.get("attributes"), device.get("capacity"));
    let count = attributes.entries().chain(capacities.entries()).count();
    if count > MAX_ITEMS {
        let detail = format_args!("the total number of attributes and capacities must not exceed {MAX_ITEMS}");
        device.holding(&count.into()).invalid(detail);
    }
    for (name, entry) in attributes.each_entry().chain(capacities.each_entry()) {
        validate_attribute_name(entry.holding(&name.into()));
    }
    for (_, attribute) in attributes.each_entry() {
        attribute.get("string").max_bytes(64);
        attribute.get("version").max_bytes(64);
        if attribute["version"].as_str().is_some_and(|version| !is_semantic_version(version)) {
            attribute.get("version").invalid("must be a string compatible with semver.org spec 2.0.0");
        }
        match attribute.entries().count() {
            0 => attribute.missing(ONE_VALUE),
            1 => {}
            _ => attribute.invalid(ONE_VALUE),
        }
    }
}

fn is_semantic_version(text: &str) -> bool {
    let is_word = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_unpadded = |part: &str| is_word(part) && (part == "0" || !part.starts_with('0') || !is_digits(part));
    let (rest, build) = text.split_once('+').unwrap_or((text, "0"));
    let (release, preview) = rest.split_once('-').unwrap_or((rest, "0"));
    release.split('.').count() == 3
        && release.split('.').all(is_digits)
        && release.split('.').chain(preview.split('.')).all(is_unpadded)
        && build.split('.').all(is_word)
}
