//! OpenAPI v3: one document per group and version, made when first asked for.

mod paths;
mod schemas;

use coracle_store::Record;
use serde_json::{Map, Value, json};

use crate::{
    catalog::{Catalog, Version},
    discovery::{self, Tagged},
};

pub(crate) fn index(catalog: &Catalog) -> Value {
    let entries = catalog
        .groups
        .iter()
        .flat_map(|group| &group.versions)
        .map(|version| (version.path(), json!({"serverRelativeURL": url(version)})));
    json!({"paths": entries.collect::<Value>()})
}

pub(crate) fn url(version: &Version) -> String {
    format!("/openapi/v3/{}?hash={}", version.path(), fingerprint(version))
}

/// Changes whenever the document does, and costs nothing like making it. Clients cache by it for ever.
pub(crate) fn fingerprint(version: &Version) -> String {
    let mut inputs = format!("{} {}", env!("CARGO_PKG_VERSION"), version.api_version);
    for definition in version.resources.iter().filter_map(|resource| resource.definition.as_ref()) {
        inputs += &format!(" {} {}", definition.metadata()["uid"], definition.revision());
    }
    discovery::hash(inputs.as_bytes())
}

pub(crate) fn document(version: &Version) -> &Tagged {
    version.openapi.get_or_init(|| {
        let (mut schemas, mut paths) = (schemas::Schemas::default(), Map::new());
        for resource in &version.resources {
            paths::add(&mut paths, &mut schemas, version, resource);
        }
        let mut document = json!({"openapi": "3.0.0", "info": {"title": "Kubernetes", "version": "1.34"}});
        document["paths"] = paths.into();
        document["components"] = Value::from_iter([("schemas", schemas.0)]);
        Tagged::new(&document)
    })
}
