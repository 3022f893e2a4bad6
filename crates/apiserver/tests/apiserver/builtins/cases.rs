//! Runs the tables in `cases/`, whose outcomes are those of Kubernetes 1.34.
//!
//! Each entry has a valid `object` for the collection `at`, what `defaults` adds to it, and its `cells` in a table,
//! but for times. Each case is a merge patch and its outcome: the causes of a refusal, or else the warnings.

use std::collections::BTreeSet;

use coracle_schema::yaml;
use serde_json::{Value, json};

use crate::support::*;

const TIME_COLUMNS: [&str; 4] = ["Age", "Created At", "First Seen", "Last Seen"];

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn outcome(reply: &Reply) -> Value {
    if reply.code < 300 {
        return json!(BTreeSet::from_iter(reply.warnings()));
    }
    let status = reply.refused(422, "Invalid");
    let causes = items(&status["details"]["causes"]).map(|cause| {
        let reason = cause["reason"].as_str().unwrap().trim_start_matches("FieldValue");
        format!("{reason} {}", cause["field"].as_str().unwrap())
    });
    json!(causes.collect::<BTreeSet<_>>())
}

async fn run(table: &str) {
    let mut failures = Vec::new();
    for entry in items(&yaml::parse(table.as_bytes()).unwrap().value) {
        let (api, collection) = (Api::start().await, entry["at"].as_str().unwrap());
        let (object, path) = (entry["object"].with(named("sample")), format!("{collection}/sample"));
        assert_has(&api.post(collection, object.clone()).dry_run().await.expect(201), entry["defaults"].clone());
        for step in ["create", "update", "status"] {
            if step == "update" {
                api.create(collection, object.clone()).await;
            }
            for case in items(&entry[step]) {
                let request = match step {
                    "create" => api.post(collection, object.with(case[0].clone())),
                    "update" => api.patch(&path, case[0].clone()),
                    _ => api.patch(format!("{path}/status"), json!({"status": case[0]})),
                };
                let found = outcome(&request.dry_run().await);
                if found != case[1] {
                    failures.push(format!("{step} at {collection} with {}:\n  {found}, not\n  {}", case[0], case[1]));
                }
            }
        }
        let table = api.get(&path).view("Table").await.ok();
        let cells = items(&table["columnDefinitions"]).zip(items(&table["rows"][0]["cells"]));
        let timeless = cells.filter(|(column, _)| !TIME_COLUMNS.iter().any(|name| column["name"] == *name));
        assert_eq!(timeless.map(|(_, cell)| cell.clone()).collect::<Value>(), entry["cells"], "{collection}");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn network_kinds() {
    run(include_str!("cases/network.yaml")).await;
}

#[tokio::test]
async fn storage_kinds() {
    run(include_str!("cases/storage.yaml")).await;
}

#[tokio::test]
async fn admission_kinds() {
    run(include_str!("cases/admission.yaml")).await;
}

#[tokio::test]
async fn other_kinds() {
    run(include_str!("cases/other.yaml")).await;
}
