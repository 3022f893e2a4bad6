//! The kinds of `resource.k8s.io`, with which Pods ask for devices.

mod claim;
mod class;
mod slice;

use coracle_schema::{
    cel::{Environment, Program, Type},
    names,
};
use serde_json::Value;

use super::{Rules, storage_kinds::validate_driver_name};
use crate::{object::Json, validation::Field};

/// The limit on most lists.
const MAX_ITEMS: usize = 32;
/// The limit on an expression, and on a driver's parameters.
const MAX_BYTES: usize = 10 << 10;

pub(super) fn rules(plural: &str) -> Option<Box<dyn Rules>> {
    Some(match plural {
        "deviceclasses" => Box::new(class::Class),
        "resourceclaims" => Box::new(claim::Claim),
        "resourceclaimtemplates" => Box::new(claim::Template),
        "resourceslices" => Box::new(slice::Slice),
        _ => return None,
    })
}

pub(super) fn defaults(name: &str, value: &mut Value) {
    if matches!(name, "DeviceSubRequest" | "ExactDeviceRequest") {
        value.set_default("allocationMode", "ExactCount");
        if value["allocationMode"] == "ExactCount" {
            value.set_default("count", 1);
        }
    }
}

/// For fields that are behind feature gates.
fn drop_fields(object: &mut Value, fields: &[&str]) {
    fields.iter().for_each(|field| object.set(field, Value::Null));
}

fn validate_selectors(selectors: Field<'_>) {
    selectors.at_most(MAX_ITEMS);
    for selector in selectors.each() {
        if let Some(cel) = selector.get("cel").required() {
            let (expression, environment) = (cel.get("expression"), Environment::default().with("device", Type::DYN));
            if expression.text().len() > MAX_BYTES {
                expression.too_long(MAX_BYTES);
            } else if let Err(fault) = Program::compile(expression.text(), &environment)
                // Only selectors have this macro, so the compiler does not know it.
                && !expression.text().contains("cel.bind(")
            {
                expression.invalid(format_args!("compilation failed: {fault}"));
            }
        }
    }
}

fn validate_configurations(configurations: Field<'_>) {
    configurations.at_most(MAX_ITEMS);
    for configuration in configurations.each() {
        let Some(opaque) = configuration.get("opaque").required() else { continue };
        validate_driver_name(opaque.get("driver"));
        match opaque.get("parameters") {
            parameters if !parameters.is_set() => parameters.missing(""),
            parameters if parameters.value.to_string().len() > MAX_BYTES => parameters.too_long(MAX_BYTES),
            parameters if parameters.is_object() => {}
            parameters => parameters.holding(&"<value omitted>".into()).invalid("must be a valid JSON object"),
        }
    }
}

/// The name of an attribute or a capacity: an identifier, perhaps after a driver's name and a slash.
fn validate_attribute_name(name: Field<'_>) {
    let identifier = match name.text().split('/').collect::<Vec<_>>()[..] {
        [identifier] => identifier,
        ["", identifier] => {
            name.missing("the domain must not be empty");
            identifier
        }
        [domain, identifier] => {
            validate_driver_name(name.holding(&domain.into()));
            identifier
        }
        _ => return,
    };
    if identifier.is_empty() {
        return name.missing("the name must not be empty");
    }
    name.holding(&identifier.into()).max_bytes(32);
    if identifier.starts_with(|c: char| c.is_ascii_digit())
        || !identifier.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        name.invalid(
            "a valid C identifier must start with alphabetic character or '_', followed by a string of alphanumeric \
             characters or '_'",
        );
    }
}

/// Each item has a name of its own.
fn validate_names(list: Field<'_>, limit: usize) {
    list.at_most(limit);
    let mut seen = std::collections::HashSet::new();
    for item in list.each() {
        item.get("name").format(names::dns_label);
        item.get("name").unique(&mut seen);
    }
}
