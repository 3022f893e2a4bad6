//! The prose of `kubectl explain`. It is Kubernetes's own, so the program that embeds the server supplies it.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::object::Json;

/// Returns JSON schemas by their OpenAPI names, such as `io.k8s.api.core.v1.Pod`. Only their descriptions are used.
pub type DescribedSchemas = fn() -> Map<String, Value>;

/// By type, and then by field, with the type's own under `""`.
#[derive(Default)]
pub(super) struct Descriptions(HashMap<String, Vec<(String, String)>>);

impl Descriptions {
    pub(super) fn new(source: DescribedSchemas) -> Self {
        let texts = |schema: &Value| {
            let fields = schema["properties"].entries().map(|(name, field)| (name.as_str(), field));
            let all = fields
                .chain([("", schema)])
                .filter_map(|(name, part)| Some((name.into(), part["description"].as_str()?.into())));
            all.collect()
        };
        Self(source().iter().map(|(name, schema)| (name.clone(), texts(schema))).collect())
    }

    pub(super) fn add_to(&self, schemas: &mut Map<String, Value>) {
        for (name, schema) in schemas {
            for (field, text) in self.0.get(name).into_iter().flatten() {
                let part = if field.is_empty() {
                    Some(&mut *schema)
                } else {
                    schema.get_mut("properties").and_then(|all| all.get_mut(field))
                };
                part.into_iter().for_each(|part| part.set("description", text.as_str()));
            }
        }
    }
}
