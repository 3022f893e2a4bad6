//! The CEL rules of a custom resource: `x-kubernetes-validations`.

mod definition;
mod evaluation;
mod rule;

use std::sync::atomic::{AtomicBool, Ordering};

use coracle_schema::cel::Type;
pub(super) use definition::check;
use rule::Rule;
use serde_json::Value;

use crate::{object::Json, validation::Problems};

const RULES: &str = "x-kubernetes-validations";

/// The compiled rules of one version.
pub(super) struct Expressions {
    root: Option<Scope>,
    /// Whether any update has kept a value that breaks a rule. Until one does, there is nothing to warn of.
    has_ratcheted: AtomicBool,
}

/// A part of a schema that has rules, or that leads to some.
struct Scope {
    /// The schema's `type`, which a problem quotes in place of the value.
    type_name: Value,
    declared: Type,
    rules: Vec<Rule>,
    fields: Vec<(String, Scope)>,
    /// For the items of a list or the values of a map.
    items: Option<Box<Scope>>,
    /// What pairs the items of a list with the old ones.
    keys: Vec<String>,
}

impl Expressions {
    pub(super) fn new(schema: &Value) -> Self {
        let root = root_type(schema).and_then(|declared| Scope::new(schema, &declared));
        Self { root, has_ratcheted: AtomicBool::new(false) }
    }

    /// A value that an update leaves alone may go on breaking a rule that does not use `oldSelf`.
    pub(super) fn validate(&self, object: &Value, old: Option<&Value>, problems: &mut Problems) {
        if let Some(root) = &self.root
            && !evaluation::run(root, object, old, problems).is_empty()
        {
            self.has_ratcheted.store(true, Ordering::Relaxed);
        }
    }

    /// Names the broken rules that [`validate`](Self::validate) has let pass.
    pub(super) fn warn(&self, object: &Value, old: Option<&Value>, warnings: &mut Vec<String>) {
        if let Some(root) = self.root.as_ref().filter(|_| old.is_some() && self.has_ratcheted.load(Ordering::Relaxed)) {
            let ratcheted = evaluation::run(root, object, old, &mut Problems::default()).causes();
            let line = |cause: &Value| format!("{}: {}", cause["field"].text(), cause["message"].text());
            warnings.extend(ratcheted.items().iter().map(line));
        }
    }
}

impl Scope {
    fn new(schema: &Value, declared: &Type) -> Option<Self> {
        let rules: Vec<_> = schema[RULES].items().iter().map(|rule| Rule::new(rule, schema, declared)).collect();
        let field = |(name, property): (&String, _)| {
            Self::new(property, declared.field(name)?).map(|scope| (name.clone(), scope))
        };
        let fields: Vec<_> = schema["properties"].entries().filter_map(field).collect();
        let items = declared.items().and_then(|declared| Self::new(&schema[items_key(schema)], declared));
        (!rules.is_empty() || !fields.is_empty() || items.is_some()).then(|| Self {
            type_name: schema["type"].text().into(),
            declared: declared.clone(),
            rules,
            fields,
            items: items.map(Box::new),
            keys: schema["x-kubernetes-list-map-keys"].items().iter().map(|key| key.text().into()).collect(),
        })
    }
}

fn items_key(schema: &Value) -> &'static str {
    if schema["type"] == "array" { "items" } else { "additionalProperties" }
}

fn has_rules(schema: &Value) -> bool {
    schema.is_object()
        && (!schema[RULES].items().is_empty()
            || has_rules(&schema[items_key(schema)])
            || schema["properties"].entries().any(|(_, property)| has_rules(property)))
}

/// `None` if there are no rules.
fn root_type(schema: &Value) -> Option<Type> {
    has_rules(schema).then(|| Type::of_schema(schema, true))?
}
