//! Whether a configuration fits its type well enough to be merged.

use std::{collections::HashSet, fmt::Display};

use serde_json::{Map, Value};

use super::{
    Error,
    go::Plain,
    set::{field_step, show_step},
    topology::{Form, Keys, Topology},
};

/// Reporting more helps nobody, and lets a small body make a huge reply.
const MAX_PROBLEMS: usize = 100;

pub(super) fn check(topology: Topology<'_>, config: &Value) -> Result<(), Error> {
    let mut walk = Walk::default();
    walk.value(topology, config, &String::new);
    match &walk.problems[..] {
        [] => Ok(()),
        [only] => Err(Error::Mistyped(only.clone())),
        several => Err(Error::Mistyped(format!("errors:\n  {}", several.join("\n  ")))),
    }
}

/// Worked out only for a problem.
type Place<'a> = &'a dyn Fn() -> String;

#[derive(Default)]
struct Walk {
    problems: Vec<String>,
}

impl Walk {
    fn report(&mut self, place: Place<'_>, problem: impl Display) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(format!("{}: {problem}", place()));
        }
    }

    fn value(&mut self, topology: Topology<'_>, value: &Value, place: Place<'_>) {
        let expected = match (topology.form(value), value) {
            (_, Value::Null)
            | (Form::Text | Form::AnyScalar, Value::String(_))
            | (Form::Number | Form::AnyScalar, Value::Number(_))
            | (Form::Boolean | Form::AnyScalar, Value::Bool(_)) => return,
            (Form::Map { .. }, Value::Object(fields)) => return self.fields(topology, fields, place),
            (Form::List { atomic: false }, Value::Array(items)) => return self.keyed_items(topology, items, place),
            (Form::List { atomic: true }, Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.value(topology.item(), item, &|| format!("{}[{index}]", place()));
                }
                return;
            }
            (Form::Text, _) => {
                return self
                    .report(place, format_args!("expected string, got &value.valueUnstructured{{Value:{value}}}"));
            }
            (Form::Number, _) => {
                return self.report(place, format_args!("expected numeric (int or float), got {}", go_type(value)));
            }
            (Form::Boolean, _) => "boolean",
            (Form::AnyScalar, _) => "any scalar",
            (Form::Map { .. }, _) => "map",
            (Form::List { .. }, _) => "list",
        };
        self.report(place, format_args!("expected {expected}, got &{{{}}}", Plain(value)));
    }

    fn fields(&mut self, topology: Topology<'_>, fields: &Map<String, Value>, place: Place<'_>) {
        for (name, value) in fields {
            let place = || place() + &show_step(&field_step(name));
            match topology.declared(name).or_else(|| topology.undeclared()) {
                Some(topology) => self.value(topology, value, &place),
                None => return self.report(&place, "field not declared in schema"),
            }
        }
    }

    fn keyed_items(&mut self, topology: Topology<'_>, items: &[Value], place: Place<'_>) {
        let (keys, topology, mut seen) = (topology.keys(), topology.item(), HashSet::new());
        for (index, item) in items.iter().enumerate() {
            let step = keys.step(item);
            if let Some(problem) = lack_of_identity(&keys, item, &step) {
                return self.report(place, format_args!("element {index}: {problem}"));
            }
            if seen.contains(&step) {
                self.report(place, format_args!("duplicate entries for key {}", show_step(&step)));
            }
            self.value(topology, item, &|| place() + &show_step(&step));
            seen.insert(step);
        }
    }
}

fn lack_of_identity(keys: &Keys<'_>, item: &Value, step: &str) -> Option<String> {
    let problem = match (keys.names().next().is_some(), item) {
        (true, Value::Object(_)) if step == "k:{}" => {
            let names = keys.names().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(" ");
            return Some(format!(
                "associative list with keys has an element that omits all key fields [{names}] \
                 (and doesn't have default values for any key fields)"
            ));
        }
        (true, Value::Null) => "associative list with keys may not have a null element",
        (true, item) if !item.is_object() => "associative list with keys may not have non-map elements",
        (false, Value::Object(_)) => "associative list without keys has an element that's a map type",
        (false, Value::Array(_)) => "not supported: associative list with lists as elements",
        (false, Value::Null) => "associative list without keys has an element that's an explicit null",
        _ => return None,
    };
    Some(problem.into())
}

fn go_type(value: &Value) -> &'static str {
    match value {
        Value::String(_) => "string",
        Value::Bool(_) => "bool",
        Value::Array(_) => "[]interface {}",
        _ => "map[string]interface {}",
    }
}
