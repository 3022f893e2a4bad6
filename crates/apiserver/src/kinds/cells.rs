//! Ways of showing a value in a column of `kubectl get`.

use serde_json::Value;

use crate::object::Json;

const SHOWN: usize = 3;

pub(super) fn text(object: &Value, path: &str) -> Value {
    object.at(path).text().into()
}

pub(super) fn or(value: &Value, if_unset: &str) -> Value {
    if value.is_null() { if_unset.into() } else { value.clone() }
}

pub(super) fn flag(object: &Value, path: &str) -> Value {
    (object.at(path) == true).into()
}

pub(super) fn count(object: &Value, path: &str) -> Value {
    object.at(path).items().len().into()
}

pub(super) fn joined<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> String {
    let texts: Vec<_> = texts.into_iter().collect();
    texts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(",")
}

pub(super) fn list(texts: &Value) -> String {
    joined(texts.items().iter().map(Value::text))
}

/// The first few of `total` texts.
pub(super) fn abridged<T: AsRef<str>>(texts: impl Iterator<Item = T>, total: usize) -> String {
    match (joined(texts.take(SHOWN)), total.saturating_sub(SHOWN)) {
        (shown, 0) => shown,
        (shown, more) => format!("{shown} + {more} more..."),
    }
}
