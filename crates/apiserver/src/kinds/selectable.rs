use serde_json::Value;

use crate::object::Json;

/// A field that selectors can compare.
pub(crate) struct Selectable {
    pub(crate) name: &'static str,
    path: &'static str,
    fallback: Option<&'static str>,
    unset: &'static str,
}

impl Selectable {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, path: name, fallback: None, unset: "" }
    }

    /// For a field that is stored under another name.
    pub(crate) const fn at(self, path: &'static str) -> Self {
        Self { path, ..self }
    }

    /// For a field that another stands in for while it is unset.
    pub(crate) const fn or_at(self, path: &'static str) -> Self {
        Self { fallback: Some(path), ..self }
    }

    /// For a field whose zero value is not empty text.
    pub(crate) const fn or(self, unset: &'static str) -> Self {
        Self { unset, ..self }
    }

    pub(crate) fn read(&self, object: &Value) -> Box<str> {
        let value = object.at(self.path);
        match self.fallback.filter(|_| value.is_null() || value == "").map_or(value, |path| object.at(path)) {
            Value::Null => self.unset.into(),
            Value::String(text) => text.as_str().into(),
            other => other.to_string().into(),
        }
    }
}
