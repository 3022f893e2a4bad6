//! The checks of a definition's versions, and of what each has.

use std::{cell::OnceCell, collections::HashSet};

use coracle_schema::Path;
use serde_json::Value;

use super::{MAX_ENTRIES, defaults, label, structure, vocabulary};
use crate::{
    definitions::{
        expressions,
        schema::{Budget, Patterns},
    },
    object::Json,
    validation::Problems,
};

const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];
const COLUMN_FORMATS: [&str; 8] = ["byte", "date", "date-time", "double", "float", "int32", "int64", "password"];
const MAX_SELECTABLE_FIELDS: usize = 8;
const MAX_WARNING_BYTES: usize = 256;

pub(super) fn check(spec: &Value, old: Option<&Value>, problems: &mut Problems) {
    let versions = spec["versions"].items();
    if versions.len() > MAX_ENTRIES {
        return problems.at_most("spec.versions", &spec["versions"], MAX_ENTRIES);
    }
    for (index, version) in versions.iter().enumerate() {
        if version.at("schema.openAPIV3Schema").is_null() {
            problems.required(format_args!("spec.versions[{index}].schema.openAPIV3Schema"), "");
        }
        problems.format(format_args!("spec.versions[{index}].name"), version["name"].text(), label);
        check_deprecation(index, version, problems);
    }
    let names: Value = versions.iter().map(|version| version["name"].clone()).collect();
    if names.items().iter().collect::<HashSet<_>>().len() < versions.len() {
        problems.invalid("spec.versions", &names, "must contain unique version names");
    }
    if versions.iter().filter(|version| version["storage"] == true).count() != 1 {
        problems.invalid("spec.versions", &names, "must have exactly one version marked as storage version");
    }
    if let Some(first) = names[0].as_str().filter(|name| !name.is_empty()) {
        problems.format("spec.version", first, label);
    }
    check_schemas(versions, old.map_or(&[], |old| old["versions"].items()), problems);
    for (path, version) in distinct(versions, "subresources", "subresources") {
        check_scale(&path, version.at("subresources.scale"), problems);
    }
    for (path, version) in distinct(versions, "additionalPrinterColumns", "additionalPrinterColumns") {
        problems.at_most(&path, &version["additionalPrinterColumns"], MAX_ENTRIES);
        for (index, column) in version["additionalPrinterColumns"].items().iter().enumerate() {
            check_column(&format!("{path}[{index}]"), column, problems);
        }
    }
    let sharing = OnceCell::new();
    for (path, version) in distinct(versions, "selectableFields", "selectableFields")
        .into_iter()
        .filter(|(_, version)| !version["selectableFields"].is_null())
    {
        // Kubernetes looks for the schema only on the level where it keeps the fields.
        match sharing.get_or_init(|| (is_shared(versions, "selectableFields"), is_shared(versions, "schema"))) {
            (true, false) => problems.invalid(path, &"".into(), "may only be set when validations.schema is included"),
            (false, true) => {
                let detail = "may only be set when `version.schema.openAPIV3Schema` is not included";
                problems.invalid(path, &"".into(), detail);
            }
            _ => check_selectable(&path, version, problems),
        }
    }
}

fn is_shared(versions: &[Value], field: &str) -> bool {
    versions.windows(2).all(|pair| pair[0][field] == pair[1][field])
}

/// Each version with the path of its `field`, or only the first if all have the same, which is then called `shared`.
fn distinct<'a>(versions: &'a [Value], field: &str, shared: &str) -> Vec<(String, &'a Value)> {
    match is_shared(versions, field) {
        true => Vec::from_iter(versions.first().map(|version| (format!("spec.{shared}"), version))),
        false => versions
            .iter()
            .zip(0..)
            .map(|(version, index)| (format!("spec.versions[{index}].{field}"), version))
            .collect(),
    }
}

fn check_schemas(versions: &[Value], old: &[Value], problems: &mut Problems) {
    let has_status = |version: &Value| version.at("subresources.status").is_object();
    let (mut patterns, mut budget) = (Patterns::default(), Budget::default());
    let schemas = distinct(versions, "schema", "validation");
    for (path, version) in &schemas {
        let (schema, text) = (version.at("schema.openAPIV3Schema"), format!("{path}.openAPIV3Schema"));
        let path = Path::ROOT.field(&text);
        if has_status(version) || schemas.len() == 1 && versions.iter().any(has_status) {
            vocabulary::check_root_with_status(schema, &path, problems);
        }
        if schema.is_null() || old.iter().any(|old| old["schema"] == version["schema"]) {
            continue;
        }
        let is_structural = !vocabulary::has_unsupported(schema)
            && problems.passes(|problems| structure::check(schema, &path, &mut patterns, problems))
            && problems.passes(|problems| defaults::check(schema, &path, (&mut patterns, &mut budget), problems));
        if problems.passes(|problems| vocabulary::check(schema, &path, problems)) && is_structural {
            expressions::check(schema, &text, problems);
        }
    }
}

fn check_deprecation(index: usize, version: &Value, problems: &mut Problems) {
    let Some(warning) = version["deprecationWarning"].as_str() else { return };
    problems.format(format_args!("spec.versions[{index}].deprecationWarning"), warning, |warning| {
        if version["deprecated"] != true {
            return vec!["can only be set for deprecated versions".into()];
        }
        let unprintable = warning.find(|c: char| c.is_control() || c.is_whitespace() && c != ' ');
        let complaints = [
            (warning.len() > MAX_WARNING_BYTES).then(|| format!("must be <= {MAX_WARNING_BYTES} characters long")),
            warning.is_empty().then(|| "must not be an empty string".into()),
            unprintable.map(|index| {
                format!("must only contain printable UTF-8 characters; non-printable character found at index {index}")
            }),
        ];
        complaints.into_iter().flatten().collect()
    });
}

/// Returns whether it passed.
fn check_simple_path(field: &str, path: &Value, problems: &mut Problems) -> bool {
    match path.text() {
        "" => problems.required(field, ""),
        text if !text.starts_with('.') => problems.invalid(field, path, "must be a simple json path starting with ."),
        _ => return true,
    }
    false
}

fn check_scale(path: &str, scale: &Value, problems: &mut Problems) {
    let fields: [(_, &[_], _); 3] = [
        ("specReplicasPath", &[".spec."], ".spec"),
        ("statusReplicasPath", &[".status."], ".status"),
        ("labelSelectorPath", &[".spec.", ".status."], "either .spec or .status"),
    ];
    for (name, homes, home) in fields.into_iter().filter(|_| scale.is_object()) {
        let (field, given) = (format!("{path}.scale.{name}"), &scale[name]);
        if name == "labelSelectorPath" && given.text().is_empty() || !check_simple_path(&field, given, problems) {
            continue;
        }
        if !homes.iter().any(|home| given.text().starts_with(home)) {
            problems.invalid(field, given, format_args!("should be a json path under {home}"));
        } else if given.text().matches('.').count() >= coracle_schema::MAX_DEPTH {
            problems.invalid(field, given, "leads deeper than an object can be");
        }
    }
}

fn check_column(path: &str, column: &Value, problems: &mut Problems) {
    if column["name"].text().is_empty() {
        problems.required(format_args!("{path}.name"), "");
    }
    for (name, choices) in [("type", &COLUMN_TYPES[..]), ("format", &COLUMN_FORMATS)] {
        let (field, detail) = (format_args!("{path}.{name}"), format!("must be one of {}", choices.join(",")));
        match column[name].text() {
            "" if name == "type" => problems.required(field, &detail),
            given if !given.is_empty() && !choices.contains(&given) => problems.invalid(field, &column[name], detail),
            _ => {}
        }
    }
    check_simple_path(&format!("{path}.JSONPath"), &column["jsonPath"], problems);
}

fn check_selectable(path: &str, version: &Value, problems: &mut Problems) {
    let mut seen = HashSet::new();
    for (index, selectable) in version["selectableFields"].items().iter().enumerate() {
        let (field, given) = (format_args!("{path}[{index}].jsonPath"), &selectable["jsonPath"]);
        match selected_schema(version.at("schema.openAPIV3Schema"), given.text()) {
            _ if given.text().is_empty() => problems.required(field, ""),
            Err(cause) => problems.invalid(field, given, format_args!("is an invalid path: {cause}")),
            Ok(schema) => {
                if given.text().split('.').nth(1) == Some("metadata") {
                    problems.invalid(field, given, "must not point to fields in metadata");
                }
                if !matches!(schema["type"].text(), "string" | "boolean" | "integer") {
                    let detail = "must point to a field of type string, boolean or integer. \
                                  Enum string fields and strings with formats are allowed.";
                    problems.invalid(field, given, detail);
                }
                if !seen.insert(given) {
                    problems.duplicate(field, given);
                }
            }
        }
    }
    problems.at_most(path, &seen.into_iter().cloned().collect(), MAX_SELECTABLE_FIELDS);
}

fn selected_schema<'a>(root: &'a Value, path: &str) -> Result<&'a Value, String> {
    let (dotted, brackets) = path.split_at(path.find('[').unwrap_or(path.len()));
    let mut steps = dotted.split('.');
    if let Some(first) = steps.next().filter(|first| !first.is_empty()) {
        return Err(format!("expected [ or . but got: {first:.256}"));
    }
    let found = steps.try_fold(root, |schema, step| match schema.get("properties") {
        _ if step.is_empty() && path.ends_with('.') => Err("unexpected end of JSON path"),
        Some(properties) => properties.get(step).ok_or("does not refer to a valid field"),
        None => schema.get("additionalProperties").ok_or("does not refer to a valid field"),
    })?;
    if brackets.is_empty() { Ok(found) } else { Err("array notation is not allowed".into()) }
}
