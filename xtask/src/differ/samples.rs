//! Plausible values, from `samples.yaml`, whose head describes it.

use std::{collections::HashMap, fs};

use anyhow::{Context, Result};
use coracle_schema::{Field, Message, yaml};
use serde_json::Value;

use crate::workspace;

pub struct Samples(HashMap<String, Vec<Value>>);

impl Samples {
    /// Read at each run, so that trying a new sample needs no build.
    pub fn load() -> Result<Self> {
        let path = workspace::root().join("xtask/src/differ/samples.yaml");
        let parse = || anyhow::Ok(Self(serde_json::from_value(yaml::parse(&fs::read(&path)?)?.value)?));
        parse().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The small valid forms of a struct.
    pub fn outlines(&self, message: &Message) -> &[Value] {
        self.first_of(type_names(message).map(String::from))
    }

    /// Values for a field, or for its items.
    pub fn values(&self, message: &Message, field: &Field) -> &[Value] {
        self.first_of(field_names(message, field))
    }

    fn first_of(&self, mut keys: impl Iterator<Item = String>) -> &[Value] {
        keys.find_map(|key| self.0.get(&key)).map_or(&[], Vec::as_slice)
    }
}

/// Such as `rbac.v1.Subject`, then `Subject`.
fn type_names(message: &Message) -> impl Iterator<Item = &'static str> {
    let name = message.name();
    [2, 0].into_iter().filter_map(move |dots| Some(&name[name.rmatch_indices('.').nth(dots)?.0 + 1..]))
}

fn field_names(message: &Message, field: &Field) -> impl Iterator<Item = String> {
    type_names(message).map(|name| format!("{name}.{}", field.name())).chain([field.name().into()])
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::differ::{kinds::Kind, places::struct_within};

    #[test]
    fn every_key_names_a_type_or_a_field() {
        let mut known = HashSet::new();
        for kind in Kind::select(&[]).unwrap() {
            let fields = kind.routes.values().flatten().filter_map(|route| route.last());
            for message in fields.filter_map(|field| struct_within(field.shape())).chain([kind.message]) {
                if known.insert(message.name().to_owned()) {
                    known.extend(type_names(message).map(String::from));
                    known.extend(message.fields().iter().flat_map(|field| field_names(message, field)));
                }
            }
        }
        let unknown: Vec<_> = Samples::load().unwrap().0.into_keys().filter(|key| !known.contains(key)).collect();
        assert_eq!(unknown, [""; 0]);
    }
}
