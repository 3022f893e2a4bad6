//! Reading and writing a stored definition without parsing its schemas, which are nearly all of it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    object::Json,
    stored::{self, Stored},
};

type Fields<'a> = BTreeMap<&'a str, &'a RawValue>;

fn parse<'a, T: Default + Deserialize<'a>>(json: Option<&'a RawValue>) -> T {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}

fn fields(stored: &Stored) -> Fields<'_> {
    serde_json::from_slice(stored.json()).unwrap_or_default()
}

fn parse_all(fields: Fields<'_>) -> Value {
    fields.into_iter().map(|(name, json)| (name, parse::<Value>(Some(json)))).collect()
}

/// The definition, but for the `schema` of each version.
pub(super) fn read(stored: &Stored) -> Value {
    let mut definition = fields(stored);
    let mut spec: Fields<'_> = parse(definition.remove("spec"));
    let mut versions: Vec<Fields<'_>> = parse(spec.remove("versions"));
    for version in &mut versions {
        version.remove("schema");
    }
    let mut outline = parse_all(definition);
    outline.set("spec", parse_all(spec));
    outline.set_at("spec.versions", versions.into_iter().map(parse_all).collect::<Value>());
    outline
}

/// The `openAPIV3Schema` of the version at `index`.
pub(super) fn schema(stored: &Stored, index: usize) -> Value {
    let mut spec: Fields<'_> = parse(fields(stored).remove("spec"));
    let versions: Vec<Fields<'_>> = parse(spec.remove("versions"));
    parse::<Value>(versions.get(index).and_then(|version| version.get("schema").copied())).unset("openAPIV3Schema")
}

/// The bytes to store for the spec of `stored`, with everything else from `outline`.
pub(super) fn encode(stored: &Stored, mut outline: Value) -> Vec<u8> {
    let (_, status) = (outline.unset("spec"), outline.unset("status").to_string());
    let (head, spec) = (stored::encode(&outline), fields(stored).remove("spec").map_or("{}", RawValue::get));
    [&head[..head.len() - 1], br#","spec":"#, spec.as_bytes(), br#","status":"#, status.as_bytes(), b"}"].concat()
}
