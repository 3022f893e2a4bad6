mod actions;
mod columns;
mod defaults;
mod rules;

use coracle_schema::yaml;
use serde_json::{Value, json};

use crate::support::*;

/// A server that has the service account of the samples.
async fn start() -> Api {
    let api = Api::start().await;
    api.create("/api/v1/namespaces/default/serviceaccounts", named("app")).await;
    api
}

fn parse(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap().value
}

/// The path of a collection, and a small valid object for it with `patch` applied.
fn sample(plural: &str, name: &str, patch: Value) -> (String, Value) {
    let sample = &parse(include_str!("samples.yaml"))[plural];
    let path = format!("{}/namespaces/default/{plural}", sample["path"].as_str().unwrap());
    (path, named(name).with(json!({"spec": sample["spec"]})).with(patch))
}

/// Creates a sample with this YAML merged in, and returns its path with the object.
async fn create(api: &Api, plural: &str, name: &str, patch: &str) -> (String, Value) {
    let (collection, object) = sample(plural, name, parse(patch));
    (format!("{collection}/{name}"), api.create(&collection, object).await)
}

async fn report(api: &Api, path: &str, status: &str) -> Value {
    api.patch(format!("{path}/status"), json!({"status": parse(status)})).await.ok()
}
