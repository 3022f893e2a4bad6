//! StorageClasses and VolumeAttributesClasses.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use coracle_schema::names;
use serde_json::Value;

use crate::{
    kinds::{Rules, Write, cells, workloads::node_label_deprecation},
    object::{Json, Object},
    table::{AGE, Column, NAME},
    validation::{Field, Problems},
};

const DEFAULT_MARKS: [&str; 2] =
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];

pub(super) struct StorageClass;

impl Rules for StorageClass {
    fn validate(&self, class: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(class, |class| {
            validate_driver(class.get("provisioner"), class.get("parameters"));
            if !class.get("reclaimPolicy").is_blank() {
                class.get("reclaimPolicy").one_of(&["Delete", "Retain"]);
            }
            class.get("volumeBindingMode").one_of(&["Immediate", "WaitForFirstConsumer"]);
            validate_topologies(class.get("allowedTopologies"));
            if let Some(old) = write.old {
                refuse_changes(class, old, &["parameters", "provisioner", "reclaimPolicy"]);
                class.get("volumeBindingMode").immutable(&old["volumeBindingMode"]);
            }
        });
    }

    fn warn(&self, class: &Value, _: &Write<'_>, warnings: &mut Vec<String>) {
        Field::read(class, |class| {
            for term in class.get("allowedTopologies").each() {
                warnings.extend(term.get("matchLabelExpressions").each().filter_map(|expression| {
                    let key = expression.get("key");
                    Some(format!("{key}: {}", node_label_deprecation(key.text())?))
                }));
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const {
            &[
                NAME.showing(|class, _| {
                    let is_default = DEFAULT_MARKS.iter().any(|mark| class.meta()["annotations"][mark] == "true");
                    format!("{}{}", class.name(), if is_default { " (default)" } else { "" }).into()
                }),
                Column::text("Provisioner", |class, _| cells::text(class, "provisioner")),
                Column::text("ReclaimPolicy", |class, _| cells::text(class, "reclaimPolicy")),
                Column::text("VolumeBindingMode", |class, _| cells::text(class, "volumeBindingMode")),
                Column::text("AllowVolumeExpansion", |class, _| cells::flag(class, "allowVolumeExpansion")),
                AGE,
            ]
        }
    }
}

pub(super) struct AttributesClass;

impl Rules for AttributesClass {
    fn validate(&self, class: &Value, write: &Write<'_>, problems: &mut Problems) {
        problems.of(class, |class| {
            if let Some(old) = write.old {
                refuse_changes(class, old, &["driverName", "parameters"]);
            }
            validate_driver(class.get("driverName"), class.get("parameters"));
            if !class.get("parameters").is_set() {
                class.get("parameters").missing("must contain at least one key/value pair");
            }
        });
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, Column::text("DriverName", |class, _| cells::text(class, "driverName")), AGE] }
    }
}

fn refuse_changes(class: Field<'_>, old: &Value, fields: &[&str]) {
    for field in fields.iter().filter(|field| class[field] != old[field]) {
        class.get(field).forbidden(format_args!("updates to {field} are forbidden."));
    }
}

fn validate_driver(name: Field<'_>, parameters: Field<'_>) {
    name.required_format(|name| names::qualified_name(&name.to_lowercase()));
    if parameters.entries().count() > 512 {
        return parameters.too_long(512);
    }
    if !parameters[""].is_null() {
        parameters.holding(&Value::Null).invalid("field can not be empty.");
    }
    parameters.max_total_bytes(256 << 10);
}

fn validate_topologies(terms: Field<'_>) {
    let mut seen = HashSet::new();
    for term in terms.each() {
        let (expressions, mut keys) = (term.get("matchLabelExpressions"), HashSet::new());
        for expression in expressions.each() {
            let mut values = HashSet::new();
            expression.get("values").required();
            expression.get("values").each().for_each(|value| _ = value.unique(&mut values));
            expression.get("key").format(names::qualified_name);
            expression.get("key").unique(&mut keys);
        }
        let meaning: BTreeMap<_, BTreeSet<_>> = (term.value["matchLabelExpressions"].items().iter())
            .map(|expression| {
                (expression["key"].text(), expression["values"].items().iter().map(Value::text).collect())
            })
            .collect();
        // Kubernetes finds a term without expressions to be a duplicate, even of nothing.
        if meaning.is_empty() || !seen.insert(meaning) {
            expressions.holding(&"".into()).duplicate();
        }
    }
}
