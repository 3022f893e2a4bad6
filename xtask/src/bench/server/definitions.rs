//! The CustomResourceDefinitions that are measured: a small one with rules, and many large ones.

use std::time::Duration;

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{bench::meter, server::Server, wait};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const ESTABLISHED_LIMIT: Duration = Duration::from_secs(300);
pub const LARGE_DEFINITIONS: usize = 200;
pub const SITES: &str = "/apis/bench.example.com/v1/namespaces/stored/sites";

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

async fn install(server: &Server, group: &str, kind: &str, spec: &Value) -> Result<()> {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = object(json!({"spec": spec}));
    let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]);
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"plural": plural, "kind": kind}, "versions": versions},
    });
    server.api.create::<IgnoredAny>(DEFINITIONS, &definition).await?;
    let collection = format!("/apis/{group}/v1/{plural}");
    // Kubernetes answers 404 and then 429 until its cache for the new resource is ready.
    let is_served = async || Ok(server.api.get::<IgnoredAny>(&collection).await.is_ok());
    wait::until("the definition is served", ESTABLISHED_LIMIT, is_served).await
}

/// It has defaults, patterns, a keyed list and a CEL rule.
pub async fn install_sites(server: &Server) -> Result<()> {
    let mut route = object(json!({
        "path": {"type": "string", "pattern": "^/[a-z0-9/]*$", "maxLength": 100},
        "backend": {"type": "string", "maxLength": 63},
        "port": {"type": "integer", "minimum": 1, "maximum": 65535, "default": 80},
    }));
    route["required"] = json!(["path", "backend"]);
    let mut spec = object(json!({
        "least": {"type": "integer", "default": 1},
        "most": {"type": "integer"},
        "routes": {"type": "array", "items": route, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["path"]},
    }));
    spec["x-kubernetes-validations"] = json!([{"rule": "self.least <= self.most"}]);
    install(server, "bench.example.com", "Site", &spec).await
}

pub fn site(name: &str) -> Value {
    let routes: Value =
        (0..20).map(|index| json!({"path": format!("/shop/{index}"), "backend": "storefront"})).collect();
    let metadata = json!({"name": name, "labels": {"app": "storefront"}});
    json!({"apiVersion": "bench.example.com/v1", "kind": "Site", "metadata": metadata, "spec": {"most": 5, "routes": routes}})
}

/// The bytes of memory that they add. Each has 600 described fields in 125 KB, and is listed once, as a collector would.
pub async fn weigh_large(server: &Server) -> Result<f64> {
    let description = "What this field means, when it may be left out, and what happens then. ".repeat(2);
    let field =
        |index| (format!("field{index}"), json!({"type": "string", "maxLength": 253, "description": description}));
    let section = object((0..20).map(field).collect());
    let spec = object((0..30).map(|index| (format!("section{index}"), section.clone())).collect());
    let before = server.resident_bytes()?;
    for index in 0..LARGE_DEFINITIONS {
        install(server, &format!("group{}.example.com", index / 10), &format!("Large{index}"), &spec).await?;
    }
    meter::await_idle(server).await?;
    Ok(server.resident_bytes()?.saturating_sub(before) as f64)
}
