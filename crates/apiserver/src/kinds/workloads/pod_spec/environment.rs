//! Environment variables, and the downward API that they share with volumes.

use coracle_schema::names;

use super::complaints;
use crate::{object::Json, validation::Field};

const VARIABLE_FIELDS: [&str; 9] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
/// Kubernetes knows these too, and words its refusal differently.
const OTHER_FIELDS: [&str; 5] =
    ["metadata.annotations", "metadata.labels", "spec.restartPolicy", "spec.schedulerName", "status.phase"];
const RESOURCES: [&str; 6] = [
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
];
const BYTE_DIVISORS: [&str; 13] = ["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];
const ONLY_ONE: &str = "may not have more than one field specified at a time";

pub(super) fn validate(container: Field<'_>) {
    for variable in container.get("env").each() {
        variable.get("name").required_format(variable_name);
        if let Some(source) = variable.get("valueFrom").if_set() {
            validate_source(source, variable.get("value").is_set());
        }
    }
    let imports = container.get("envFrom");
    for import in imports.each() {
        import.get("prefix").format(variable_name);
        let sources = ["configMapRef", "secretRef"].map(|source| import.get(source));
        for source in sources.iter().filter(|source| source.is_set()) {
            // Kubernetes checks these as it does a prefix for generated names.
            source.get("name").required_format(|name| match name.strip_suffix('-') {
                Some(start) if !start.is_empty() => names::dns_subdomain(&format!("{start}a")),
                _ => names::dns_subdomain(name),
            });
        }
        match sources.map(|source| source.is_set()) {
            [false, false] => imports.holding(&"".into()).invalid("must specify one of: `configMapRef` or `secretRef`"),
            [true, true] => imports.holding(&"".into()).invalid(ONLY_ONE),
            _ => {}
        }
    }
}

fn variable_name(name: &str) -> Vec<String> {
    let printable = name.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'=');
    let rule = "a valid environment variable name must consist only of printable ASCII characters other than '='";
    complaints([(!printable, rule)])
}

fn validate_source(source: Field<'_>, has_value: bool) {
    if let Some(selector) = source.get("fieldRef").if_set() {
        validate_field_ref(selector, &VARIABLE_FIELDS);
    }
    if let Some(selector) = source.get("resourceFieldRef").if_set() {
        validate_resource_ref(selector, false);
    }
    for selector in ["configMapKeyRef", "secretKeyRef"].into_iter().filter_map(|name| source.get(name).if_set()) {
        selector.get("name").format_of(selector["name"].text(), names::dns_subdomain);
        selector.get("key").required_format(names::config_key);
    }
    let fault = match source.entries().count() {
        0 => "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`",
        _ if has_value => "may not be specified when `value` is not empty",
        1 => return,
        _ => ONLY_ONE,
    };
    source.holding(&"".into()).invalid(fault);
}

pub(super) fn validate_field_ref(selector: Field<'_>, allowed: &[&str]) {
    let Some(field) = selector.get("fieldPath").required() else { return };
    let refuse = |why: &str, what: &str| field.invalid(format_args!("error converting fieldPath: {why}: {what}"));
    let path = if *field == "spec.host" { "spec.nodeName" } else { field.text() };
    match path.strip_suffix("']").and_then(|rest| rest.split_once("['")).filter(|(map, _)| !map.is_empty()) {
        _ if selector["apiVersion"] != "v1" => refuse("unsupported pod version", selector["apiVersion"].text()),
        Some(("metadata.annotations", key)) => selector.format_of(&key.to_lowercase(), names::qualified_name),
        Some(("metadata.labels", key)) => selector.format_of(key, names::qualified_name),
        Some(_) => refuse("field label does not support subscript", path),
        None if VARIABLE_FIELDS.contains(&path) || OTHER_FIELDS.contains(&path) => {
            field.holding(&path.into()).one_of(allowed);
        }
        None => refuse("field label not supported", path),
    }
}

pub(super) fn validate_resource_ref(selector: Field<'_>, needs_container: bool) {
    let resource = selector.get("resource");
    let name =
        resource.text().strip_prefix("limits.").or(resource.text().strip_prefix("requests.")).unwrap_or_default();
    let is_huge_pages = name.starts_with("hugepages-");
    if (!needs_container || selector.get("containerName").required().is_some()) && !is_huge_pages {
        resource.required_one_of(&RESOURCES);
    }
    let (divisors, title): (&[_], _) = match name {
        "cpu" => (&["1m", "1"], name),
        "memory" => (&BYTE_DIVISORS, name),
        "ephemeral-storage" => (&BYTE_DIVISORS, "local ephemeral storage"),
        _ if is_huge_pages => (&BYTE_DIVISORS, "hugepages"),
        _ => return,
    };
    let divisor = selector.get("divisor");
    if !matches!(divisor.text(), "" | "0") && !divisors.contains(&divisor.text()) {
        let values = divisors.join(if name == "cpu" { " and " } else { ", " });
        let detail = format_args!("only divisor's values {values} are supported with the {title} resource");
        divisor.holding(resource.value).invalid(detail);
    }
}
