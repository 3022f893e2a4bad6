//! Writing an object in the stored form.

use serde_json::Value;

use super::METADATA;
use crate::{
    fields::{self, folded},
    object::{Json, Object},
};

/// The bytes to store for `object`.
pub(crate) fn encode(object: &Value) -> Vec<u8> {
    fn entries<'a>(out: &mut Vec<u8>, entries: impl Iterator<Item = (&'a str, &'a Value)>, is_metadata: bool) {
        for (key, value) in entries {
            if out.last() != Some(&b'{') {
                out.push(b',');
            }
            // Writing a `Value` to memory cannot fail.
            let _ = serde_json::to_writer(&mut *out, key);
            out.push(b':');
            match value {
                Value::Array(record) if is_metadata && key == fields::FIELD => folded::write(out, record),
                _ => drop(serde_json::to_writer(&mut *out, value)),
            }
        }
    }
    fn except<'a>(object: &'a Value, keys: &'a [&str]) -> impl Iterator<Item = (&'a str, &'a Value)> {
        object.entries().map(|(key, value)| (key.as_str(), value)).filter(|(key, _)| !keys.contains(key))
    }
    let mut out = Vec::with_capacity(8192);
    out.push(b'{');
    entries(&mut out, ["apiVersion", "kind"].into_iter().map(|key| (key, &object[key])), false);
    out.extend([b",", METADATA, b"{"].into_iter().flatten());
    entries(&mut out, except(object.meta(), &["resourceVersion"]), true);
    out.push(b'}');
    entries(&mut out, except(object, &["apiVersion", "kind", "metadata"]), false);
    out.push(b'}');
    out
}
