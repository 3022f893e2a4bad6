//! Reading and editing the JSON of an object. Absent and null are the same thing here.

use serde_json::{Map, Value};

pub(crate) trait Json {
    /// The string, or `""`.
    fn text(&self) -> &str;
    /// The integer, or 0.
    fn int(&self) -> i64;
    /// The items, or none.
    fn items(&self) -> &[Value];
    fn items_mut(&mut self, key: &str) -> &mut [Value];
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// The value at a path such as `spec.replicas`.
    fn at(&self, path: &str) -> &Value;
    /// The object under `key`, made if need be.
    fn child(&mut self, key: &str) -> &mut Value;
    /// Null removes the key.
    fn set(&mut self, key: &str, value: impl Into<Value>);
    fn set_at(&mut self, path: &str, value: impl Into<Value>);
    fn set_default(&mut self, key: &str, value: impl Into<Value>);
    fn unset(&mut self, key: &str) -> Value;
    fn copy_from(&mut self, source: &Value, key: &str);
    fn rename(&mut self, from: &str, to: &str);
}

fn as_object(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(object) => object,
        other => {
            *other = Map::new().into();
            as_object(other)
        }
    }
}

/// In a small map, comparing lengths rules out most keys sooner than putting them in order would.
fn lookup<'a>(entries: &'a Map<String, Value>, key: &str) -> &'a Value {
    const SMALL: usize = 11;
    let found = match entries.len() {
        ..=SMALL => entries.iter().find(|(own, _)| *own == key).map(|(_, value)| value),
        _ => entries.get(key),
    };
    found.unwrap_or(&Value::Null)
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn int(&self) -> i64 {
        self.as_i64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn items_mut(&mut self, key: &str) -> &mut [Value] {
        self.get_mut(key).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn at(&self, path: &str) -> &Value {
        // Paths are short and rules ask for hundreds, most of them absent, so `split` would cost more than it finds.
        match (self, path.bytes().position(|byte| byte == b'.')) {
            (Value::Object(entries), None) => lookup(entries, path),
            (Value::Object(entries), Some(dot)) => lookup(entries, &path[..dot]).at(&path[dot + 1..]),
            _ => &Value::Null,
        }
    }

    fn child(&mut self, key: &str) -> &mut Value {
        let child = as_object(self).entry(key).or_insert(Value::Null);
        as_object(child);
        child
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        match value.into() {
            Value::Null => self.unset(key),
            value => as_object(self).insert(key.into(), value).unwrap_or_default(),
        };
    }

    fn set_at(&mut self, path: &str, value: impl Into<Value>) {
        match (path.split_once('.'), value.into()) {
            (None, value) => self.set(path, value),
            (Some((key, _)), Value::Null) if self[key].is_null() => {}
            (Some((key, rest)), value) => self.child(key).set_at(rest, value),
        }
    }

    fn set_default(&mut self, key: &str, value: impl Into<Value>) {
        if self[key].is_null() {
            self.set(key, value);
        }
    }

    fn unset(&mut self, key: &str) -> Value {
        self.as_object_mut().and_then(|object| object.remove(key)).unwrap_or_default()
    }

    fn copy_from(&mut self, source: &Value, key: &str) {
        self.set(key, source[key].clone());
    }

    fn rename(&mut self, from: &str, to: &str) {
        let value = self.unset(from);
        self.set(to, value);
    }
}

/// What objects of every kind have.
pub(crate) trait Object {
    fn meta(&self) -> &Value;
    fn meta_mut(&mut self) -> &mut Value;
    /// The condition of this type in the status, or null.
    fn condition(&self, name: &str) -> &Value;

    fn name(&self) -> &str {
        self.meta()["name"].text()
    }

    /// Whether it has a deletion timestamp.
    fn is_marked(&self) -> bool {
        !self.meta()["deletionTimestamp"].is_null()
    }

    fn finalizers(&self) -> &[Value] {
        self.meta()["finalizers"].items()
    }

    fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers().iter().any(|finalizer| finalizer == name)
    }

    /// Appends or removes a finalizer, and leaves the order alone if it is already as wanted.
    fn set_finalizer(&mut self, name: &str, wanted: bool) {
        if self.has_finalizer(name) != wanted {
            let others = self.finalizers().iter().filter(|finalizer| *finalizer != name).cloned();
            let finalizers: Vec<_> = others.chain(wanted.then(|| name.into())).collect();
            self.meta_mut().set("finalizers", Some(finalizers).filter(|all| !all.is_empty()));
        }
    }

    fn bump_generation(&mut self) {
        let generation = self.meta()["generation"].int();
        self.meta_mut().set("generation", generation.saturating_add(1));
    }
}

impl Object for Value {
    fn meta(&self) -> &Value {
        &self["metadata"]
    }

    fn meta_mut(&mut self) -> &mut Value {
        self.child("metadata")
    }

    fn condition(&self, name: &str) -> &Value {
        self["status"]["conditions"].items().iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
    }
}
