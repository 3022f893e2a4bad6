//! The built-in admission plugins.

mod classes;
mod limits;
mod pod_security;
mod quota;
mod service_account;

use serde_json::{Value, json};

use crate::support::*;

const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";

/// A Pod whose container `main`, and whose spec, have these fields besides.
fn pod_with(name: &str, mut container: Value, mut spec: Value) -> Value {
    (container["name"], container["image"]) = ("main".into(), "image".into());
    spec["containers"] = json!([container]);
    json!({"metadata": {"name": name}, "spec": spec})
}

fn claim(name: &str, size: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}})
}

/// Why a write was forbidden.
fn cause(reply: &Reply) -> String {
    reply.refused(403, "Forbidden")["message"].as_str().unwrap().split_once("is forbidden: ").unwrap().1.into()
}

#[tokio::test]
async fn optional_plugins_run_only_when_enabled() {
    let pull_policy = async |api: Api| {
        api.create(PODS, pod_with("p", json!({"imagePullPolicy": "Never"}), json!({}))).await["spec"]["containers"][0]["imagePullPolicy"].take()
    };
    assert_eq!(pull_policy(Api::start().await).await, "Never");
    assert_eq!(
        pull_policy(Api::start_with(|options| options.admission.enable("AlwaysPullImages").unwrap()).await).await,
        "Always"
    );

    let api = Api::start_with(|options| options.admission.enable("DenyServiceExternalIPs").unwrap()).await;
    let service = json!({"metadata": {"name": "s"}, "spec": {"ports": [{"port": 80}], "externalIPs": ["192.0.2.1"]}});
    assert!(cause(&api.post("/api/v1/namespaces/default/services", service).await).contains("external IPs"));
}

#[test]
fn a_plugin_that_is_missing_or_chosen_both_ways_is_refused() {
    let mut plugins = coracle_apiserver::AdmissionPlugins::default();
    assert!(plugins.enable("EventRateLimit").unwrap_err().to_string().contains("lacks"));
    plugins.disable("EventRateLimit").unwrap();
    plugins.disable("Priority").unwrap();
    assert!(plugins.enable("Priority").unwrap_err().to_string().contains("both"));
}
