//! The documents that say what is served: one per group and version, and all of them aggregated.

use std::net::SocketAddr;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::{
    catalog::{Catalog, Group, Resource, Subresource, Version, split_api_version},
    object::Json,
};

/// A document with its `ETag`.
#[derive(Clone)]
pub(crate) struct Tagged {
    pub(crate) json: Bytes,
    pub(crate) hash: String,
}

impl Tagged {
    pub(crate) fn new(document: &Value) -> Self {
        let json = document.to_string();
        Self { hash: hash(json.as_bytes()), json: json.into() }
    }
}

pub(crate) fn hash(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02X}")).collect()
}

pub(crate) struct Aggregated {
    pub(crate) core: Tagged,
    pub(crate) named: Tagged,
}

pub(crate) fn version() -> Value {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    json!({
        "major": "1", "minor": "34", "emulationMajor": "1", "emulationMinor": "34",
        "minCompatibilityMajor": "1", "minCompatibilityMinor": "33",
        "gitVersion": concat!("v1.34.3+coracle.", env!("CARGO_PKG_VERSION")),
        "gitCommit": "", "gitTreeState": "", "buildDate": "", "goVersion": "", "compiler": "rustc",
        "platform": format!("{}/{architecture}", std::env::consts::OS),
    })
}

pub(crate) fn core_versions(address: Option<SocketAddr>) -> Value {
    let addresses = address.iter().map(|address| json!({"clientCIDR": "0.0.0.0/0", "serverAddress": address}));
    json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": addresses.collect::<Value>()})
}

pub(crate) fn group_list(catalog: &Catalog) -> Value {
    let groups: Value = catalog.groups.iter().skip(1).map(group_entry).collect();
    json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})
}

pub(crate) fn group(group: &Group) -> Value {
    let mut document = group_entry(group);
    document.set("kind", "APIGroup");
    document.set("apiVersion", "v1");
    document
}

fn group_entry(group: &Group) -> Value {
    let entry = |version: &Version| json!({"groupVersion": version.api_version, "version": version.name});
    let versions: Value = group.versions.iter().map(entry).collect();
    json!({"name": group.name, "preferredVersion": versions[0], "versions": versions})
}

pub(crate) fn resource_list(version: &Version) -> Value {
    let mut entries = Vec::new();
    for resource in &version.resources {
        let Resource { plural, namespaced, .. } = &**resource;
        let mut entry = json!({
            "name": plural, "singularName": resource.singular, "namespaced": namespaced, "kind": resource.kind,
            "verbs": advertised_verbs(resource),
        });
        if resource.verbs.contains(&"watch") {
            entry.set("storageVersionHash", storage_version_hash(resource));
        }
        entries.push(with_aliases(entry, resource));
        for Subresource { name, kind, api_version, verbs } in &resource.subresources {
            let name = format!("{plural}/{name}");
            let mut entry =
                json!({"name": name, "singularName": "", "namespaced": namespaced, "kind": kind, "verbs": verbs});
            entry.set("group", api_version.map(|api_version| split_api_version(api_version).0));
            entry.set("version", api_version.map(|api_version| split_api_version(api_version).1));
            entries.push(entry);
        }
    }
    let mut list = json!({"kind": "APIResourceList", "groupVersion": version.api_version, "resources": entries});
    list.set("apiVersion", (version.api_version != "v1").then_some("v1"));
    list
}

/// A resource that is going away offers no writes, though updates still work so that finalizers can be cleared.
fn advertised_verbs(resource: &Resource) -> Vec<&'static str> {
    let withdrawn = |verb: &str| resource.terminating && matches!(verb, "create" | "update" | "patch");
    resource.verbs.iter().copied().filter(|verb| !withdrawn(verb)).collect()
}

fn storage_version_hash(resource: &Resource) -> String {
    let (group, version) = split_api_version(&resource.storage_version);
    BASE64_STANDARD.encode(&digest(&SHA256, format!("{group}/{version}/{}", resource.kind).as_bytes()).as_ref()[..8])
}

fn with_aliases(mut entry: Value, resource: &Resource) -> Value {
    for (key, names) in [("shortNames", &resource.short_names), ("categories", &resource.categories)] {
        entry.set(key, (!names.is_empty()).then(|| names.clone()));
    }
    entry
}

pub(crate) fn aggregated(catalog: &Catalog) -> &Aggregated {
    let document = |groups: &[Group]| {
        Tagged::new(&json!({
            "kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {},
            "items": groups.iter().map(aggregated_group).collect::<Value>(),
        }))
    };
    let (core, named) = catalog.groups.split_at(1);
    catalog.aggregated.get_or_init(|| Aggregated { core: document(core), named: document(named) })
}

fn aggregated_group(group: &Group) -> Value {
    let versions = group.versions.iter().map(|version| {
        let resources: Value = version.resources.iter().map(|resource| aggregated_resource(resource)).collect();
        json!({"version": version.name, "resources": resources, "freshness": "Current"})
    });
    let mut entry = json!({"metadata": {}, "versions": versions.collect::<Value>()});
    entry.set_at("metadata.name", Some(&*group.name).filter(|name| !name.is_empty()));
    entry
}

fn aggregated_resource(resource: &Resource) -> Value {
    // Kubernetes spells out the group and version for custom resources only.
    let own_version = if resource.message.is_none() { &resource.api_version } else { "" };
    let response = |api_version: Option<&str>, kind: &str| {
        let (group, version) = split_api_version(api_version.unwrap_or(own_version));
        json!({"group": group, "version": version, "kind": kind})
    };
    let subresources = resource.subresources.iter().map(|Subresource { name, kind, api_version, verbs }| {
        json!({"subresource": name, "responseKind": response(*api_version, kind), "verbs": verbs})
    });
    let mut entry = json!({
        "resource": resource.plural, "singularResource": resource.singular, "verbs": advertised_verbs(resource),
        "responseKind": response(None, &resource.kind),
        "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
    });
    entry.set("subresources", (!resource.subresources.is_empty()).then(|| subresources.collect::<Value>()));
    with_aliases(entry, resource)
}
