//! Server-side apply and `managedFields`.

mod basics;
mod topologies;
mod tracking;
mod webhooks;

use std::fmt::Display;

use http::Method;
use serde_json::{Value, json};

use crate::support::*;

const APPLY: &str = "application/apply-patch+yaml";

fn apply<'a>(api: &'a Api, path: impl Display, manager: &str, config: Value) -> Request<'a> {
    api.patch_as(APPLY, path, config).query("fieldManager", manager)
}

fn typed(api_version: &str, kind: &str, object: Value) -> Value {
    object.with(json!({"apiVersion": api_version, "kind": kind}))
}

/// The ConfigMap `a`.
fn data(entries: Value) -> Value {
    typed("v1", "ConfigMap", named("a").with(json!({"data": entries})))
}

/// The fields of each `manager` or `manager/subresource`.
fn owners(object: &Value) -> Value {
    let owner = |entry: &Value| {
        ["manager", "subresource"].iter().filter_map(|key| entry[key].as_str()).collect::<Vec<_>>().join("/")
    };
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.map(|entry| (owner(entry), entry["fieldsV1"].clone())).collect()
}

/// The fields over which an apply was refused.
#[track_caller]
fn contested(reply: Reply) -> Vec<String> {
    let status = reply.refused(409, "Conflict");
    status["details"]["causes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|cause| cause["field"].as_str().unwrap().into())
        .collect()
}
