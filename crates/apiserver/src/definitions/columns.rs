//! What `kubectl get` shows of a custom resource.

use coracle_schema::time;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::json_path::JsonPath;
use crate::{
    object::Json,
    table::{self, Columns, NAME},
};

/// The columns after the name, each as a table defines it.
pub(crate) struct PrinterColumns(Vec<(Value, JsonPath)>);

impl PrinterColumns {
    /// As in Kubernetes, a path that does not parse hides its column and those after it.
    pub(super) fn new(declared: &Value) -> Self {
        let age = [json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"})];
        let columns = if declared.is_null() { &age } else { declared.items() }.iter().map_while(|column| {
            let path = column["jsonPath"].text();
            let mut definition = json!({
                "name": column["name"], "type": column["type"], "format": column["format"].text(),
                "description": column["description"], "priority": column["priority"].int(),
            });
            definition
                .set_default("description", format!("Custom resource definition column (in JSONPath format): {path}"));
            Some((definition, JsonPath::parse(path)?))
        });
        Self(columns.collect())
    }
}

impl Columns for PrinterColumns {
    fn definitions(&self) -> Value {
        [NAME.definition()].into_iter().chain(self.0.iter().map(|(definition, _)| definition.clone())).collect()
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Value {
        let cells = self.0.iter().map(|(definition, path)| {
            path.first(object).map_or(Value::Null, |found| cell(definition["type"].text(), found, now))
        });
        [NAME.cell(object, now)].into_iter().chain(cells).collect()
    }
}

fn cell(column_type: &str, found: &Value, now: Timestamp) -> Value {
    match (column_type, found) {
        ("string", Value::String(_)) | ("boolean", Value::Bool(_)) | ("number", Value::Number(_)) => found.clone(),
        ("string", Value::Null) => "<no value>".into(),
        ("string", other) => other.to_string().into(),
        ("integer", Value::Number(number)) => number.as_i64().or(number.as_f64().map(|float| float as i64)).into(),
        ("date", Value::String(text)) if text.is_empty() || time::parse(text).is_some() => {
            table::age(found, now).into()
        }
        ("date", Value::String(_)) => "<invalid>".into(),
        _ => Value::Null,
    }
}
