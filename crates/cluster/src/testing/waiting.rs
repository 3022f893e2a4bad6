//! Waiting for an object, and saying how it stood if that fails.

use std::{ops::ControlFlow, time::Duration};

use coracle_client::Api;
use coracle_runtime::{Key, wait_until};
use coracle_schema::{text::printable, yaml};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Error, Result, shape::Shape};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Waits for one object, by a watch with `api`'s client, against any cluster.
///
/// A fault that covers that watch holds up the wait too, so aim faults at the user under test.
pub fn wait_for<K>(api: &Api<K>, name: &str) -> Wait<K> {
    Wait { api: api.clone(), name: name.into(), timeout: TIMEOUT }
}

/// A wait that lacks its condition. If time runs out, the error shows the object as it last was.
#[derive(Debug)]
#[must_use = "say what to wait for, with `until`, `matching` or `gone`"]
pub struct Wait<K> {
    api: Api<K>,
    name: String,
    timeout: Duration,
}

/// The outcome, or the reasons to go on waiting.
type Verdict<T> = ControlFlow<Result<T>, Vec<String>>;

impl<K: DeserializeOwned> Wait<K> {
    /// How long to wait. The default is 30 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Returns the object once it exists and `is_reached`.
    pub async fn until(self, mut is_reached: impl FnMut(&K) -> bool) -> Result<K> {
        let judge = |object: Option<&Value>| match object.map(read) {
            Some(Ok(object)) if is_reached(&object) => Verdict::Break(Ok(object)),
            Some(Err(error)) => Verdict::Break(Err(error)),
            _ => Verdict::Continue(Vec::new()),
        };
        self.watch("to meet the condition", judge).await
    }

    /// Returns the object once it has all that `shape` has. That is a `json!` value, or a text of YAML or JSON.
    ///
    /// Fields that the shape leaves out may be anything, and those that it sets to `null` must be absent. Each item of a
    /// list must match some item of the object's list, in any order; `[]` matches only an empty or absent list.
    pub async fn matching(self, shape: impl Into<Value>) -> Result<K> {
        let shape = Shape::new(shape.into())?;
        let judge = |object: Option<&Value>| match object.map(|object| (object, shape.differences(object))) {
            Some((object, differences)) if differences.is_empty() => Verdict::Break(read(object)),
            other => Verdict::Continue(other.map(|(_, differences)| differences).unwrap_or_default()),
        };
        self.watch("to match", judge).await
    }

    /// Returns once there is no such object.
    pub async fn gone(self) -> Result {
        let judge = |object: Option<&Value>| match object {
            None => Verdict::Break(Ok(())),
            Some(object) => Verdict::Continue(obstacles(&object["metadata"])),
        };
        self.watch("to be gone", judge).await
    }

    async fn watch<T>(self, goal: &str, mut judge: impl FnMut(Option<&Value>) -> Verdict<T>) -> Result<T> {
        let (api, mut outcome, mut last) = (self.api.reading::<Value>(), None, None);
        let waiting = wait_until(&api, &self.name, |object| {
            match judge(object) {
                Verdict::Break(end) => outcome = Some(end),
                Verdict::Continue(reasons) => last = Some((object.cloned(), reasons)),
            }
            outcome.is_some()
        });
        let ended = tokio::time::timeout(self.timeout, waiting).await;
        let subject = format!("{} {}", api.resource().kind, Key::new(api.namespace(), &self.name));
        let subject = printable(&subject);
        let failed = |cause: Error| Error::new(format_args!("cannot wait for {subject}: {cause}"));
        if let Ok(Err(refusal)) = ended {
            return Err(failed(refusal.into()));
        }
        if let Some(outcome) = outcome {
            return outcome.map_err(failed);
        }
        let state = match last {
            None => "; the server never listed it".into(),
            Some((None, _)) => "; it does not exist".into(),
            Some((Some(mut object), reasons)) => {
                if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
                    metadata.remove("managedFields");
                }
                let reasons = indented(reasons.iter().map(String::as_str));
                format!("{reasons}\nIt last was:{}", indented(yaml::to_string(&object).lines()))
            }
        };
        Err(Error::new(format_args!("waited {:?} for {subject} {goal}{state}", self.timeout)))
    }
}

fn read<K: DeserializeOwned>(object: &Value) -> Result<K> {
    K::deserialize(object).map_err(|cause| Error::new(format_args!("it does not fit its type: {cause}")))
}

fn obstacles(metadata: &Value) -> Vec<String> {
    match (&metadata["deletionTimestamp"], &metadata["finalizers"]) {
        (Value::Null, _) => vec!["nobody has deleted it".into()],
        (_, Value::Null) => Vec::new(),
        (_, finalizers) => vec![format!("it is held by the finalizers {finalizers}")],
    }
}

fn indented<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| format!("\n  {line}")).collect()
}
