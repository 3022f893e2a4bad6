//! The changes that binding and eviction make to a Pod, which no update could.

use coracle_schema::time;
use coracle_store::{Record, Transaction};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    error::{ApiError, Result},
    object::{Json, Object},
    stored,
    verbs::{Collection, MAX_OBJECT_BYTES},
};

/// Changes a stored Pod, past its rules, admission and field tracking. Returns its new resource version.
pub(super) async fn rewrite(
    pods: Collection<'_>,
    name: &str,
    dry_run: bool,
    change: impl Fn(&mut Value) -> Result<()>,
) -> Result<String> {
    loop {
        let stored = pods.get(name, 0)?;
        let mut pod = stored.folded();
        change(&mut pod)?;
        let (key, bytes) = (pods.resource.key(pods.namespace, name), stored::encode(&pod));
        if bytes.len() > MAX_OBJECT_BYTES {
            return Err(ApiError::too_large(format_args!(
                "the Pod would have {} bytes; limit is {MAX_OBJECT_BYTES}",
                bytes.len()
            )));
        }
        if dry_run || stored.holds(&bytes) {
            return Ok(stored.revision().to_string());
        }
        let transaction = Transaction::default().when(key.clone(), Some(stored.revision())).put(key, bytes.into());
        if let Some(committed) = pods.server.commit(transaction).await? {
            return Ok(committed.revision.to_string());
        }
    }
}

/// Adds or replaces the condition of that type. Its time changes only with its status.
pub(super) fn set_condition(object: &mut Value, mut condition: Value, now: Timestamp) {
    let before = object.condition(condition["type"].text());
    let since = before["lastTransitionTime"].as_str().filter(|_| before["status"] == condition["status"]);
    condition.set("lastTransitionTime", since.map_or_else(|| time::format(now), String::from));
    let mut conditions = object.at("status.conditions").items().to_vec();
    match conditions.iter_mut().find(|other| other["type"] == condition["type"]) {
        Some(existing) => *existing = condition,
        None => conditions.push(condition),
    }
    object.set_at("status.conditions", conditions);
}

pub(super) fn success() -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success", "code": 201})
}

/// The body of an action must be about the Pod in the path.
pub(super) fn check_subject(body: &Value, kind: &str, namespace: &str, name: &str) -> Result<()> {
    if body.meta()["namespace"].as_str().is_some_and(|given| given != namespace) {
        let mismatch = "the namespace of the provided object does not match the namespace sent on the request";
        return Err(ApiError::bad_request(mismatch));
    }
    match body.name() == name {
        true => Ok(()),
        false => Err(ApiError::bad_request(format_args!("name in URL does not match name in {kind} object"))),
    }
}
