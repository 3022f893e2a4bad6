//! Comparing an object with the part of it that a test cares about.

use coracle_schema::{text::printable, yaml};
use serde_json::Value;

use super::{Error, Result};

pub(super) struct Shape(Value);

/// A place at which an object departs from a shape.
struct Difference<'a> {
    path: String,
    wanted: &'a Value,
    found: &'a Value,
}

impl Shape {
    /// A string is read as YAML.
    pub(super) fn new(shape: Value) -> Result<Self> {
        let unusable = |cause: &dyn std::fmt::Display| Error::new(format_args!("cannot use the shape: {cause}"));
        let shape = match shape {
            Value::String(text) => {
                let [document] =
                    yaml::documents(text.as_bytes()).try_into().map_err(|_| unusable(&"give exactly one document"))?;
                let document = document.map_err(|cause| unusable(&cause))?;
                if let Some(field) = document.duplicates.first() {
                    return Err(unusable(&format_args!("the field {field} is given twice")));
                }
                document.value
            }
            shape => shape,
        };
        match shape {
            Value::Object(_) => Ok(Self(shape)),
            other => Err(unusable(&format_args!("give fields, as in `status: {{phase: Active}}`, not {other}"))),
        }
    }

    /// One line for each, so none if the object matches.
    pub(super) fn differences(&self, object: &Value) -> Vec<String> {
        let show = |value: &Value| if value.is_null() { "nothing".into() } else { value.to_string() };
        let line = |Difference { path, wanted, found }| {
            printable(&format!("{}: wanted {}, found {}", &path[1..], show(wanted), show(found)))
        };
        compare("", &self.0, object).into_iter().map(line).collect()
    }
}

fn compare<'a>(path: &str, wanted: &'a Value, found: &'a Value) -> Vec<Difference<'a>> {
    let is_same = match (wanted, found) {
        // The server leaves out an empty map, so its fields are looked for even then.
        (Value::Object(fields), Value::Object(_) | Value::Null) if !fields.is_empty() => {
            let field = |(name, wanted): (&String, _)| compare(&format!("{path}.{name}"), wanted, &found[name]);
            return fields.iter().flat_map(field).collect();
        }
        (Value::Object(_), Value::Object(_)) => true,
        (Value::Array(wanted), Value::Array(found)) if !wanted.is_empty() && !found.is_empty() => {
            return wanted.iter().flat_map(|wanted| nearest(path, wanted, found)).collect();
        }
        (Value::Array(wanted), Value::Null) => wanted.is_empty(),
        (Value::Number(wanted), Value::Number(found)) if wanted.is_f64() || found.is_f64() => {
            wanted.as_f64() == found.as_f64()
        }
        _ => wanted == found,
    };
    if is_same { Vec::new() } else { vec![Difference { path: path.into(), wanted, found }] }
}

/// How the item that is most like `wanted` differs. One with the same `type` or `name` is the one that was meant.
fn nearest<'a>(path: &str, wanted: &'a Value, items: &'a [Value]) -> Vec<Difference<'a>> {
    let candidates = items.iter().enumerate().map(|(index, item)| {
        let is_another = ["type", "name"].iter().any(|key| wanted.get(key).is_some_and(|wanted| *wanted != item[key]));
        (is_another, compare(&format!("{path}[{index}]"), wanted, item))
    });
    let best =
        candidates.min_by_key(|(is_another, differences)| (!differences.is_empty(), *is_another, differences.len()));
    best.map(|(_, differences)| differences).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shape_names_each_place_that_differs() {
        let conditions = json!([{"type": "Synced", "status": "True"}, {"type": "Ready", "status": "False"}]);
        let object = json!({"spec": {"size": 2, "tags": ["a", "b"]}, "status": {"conditions": conditions}});
        for (shape, expected) in [
            ("{}", ""),
            ("spec: {size: 2.0, tags: [b, a], owner: null, ports: []}", ""),
            ("{metadata: {deletionTimestamp: null}, status: {}}", ""),
            ("spec: {size: '2'}", r#"spec.size: wanted "2", found 2"#),
            ("spec: {size: null}", "spec.size: wanted nothing, found 2"),
            ("spec: {size: {min: 1}}", r#"spec.size: wanted {"min":1}, found 2"#),
            ("spec: {tags: []}", r#"spec.tags: wanted [], found ["a","b"]"#),
            ("spec: {ports: [80]}", "spec.ports: wanted [80], found nothing"),
            ("data: {}", "data: wanted {}, found nothing"),
            ("data: {mode: fast}", r#"data.mode: wanted "fast", found nothing"#),
            (
                "status: {conditions: [{type: Ready, status: 'True'}]}",
                r#"status.conditions[1].status: wanted "True", found "False""#,
            ),
        ] {
            assert_eq!(Shape::new(shape.into()).unwrap().differences(&object).join("; "), expected, "{shape}");
        }
    }

    #[test]
    fn what_is_not_one_set_of_fields_is_refused() {
        for shape in ["", "Ready", "[a]", "a: [", "a: 1\n---\nb: 2", "{a: 1, a: 2}"] {
            assert!(Shape::new(shape.into()).is_err(), "{shape}");
        }
    }
}
