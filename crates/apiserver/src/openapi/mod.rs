//! OpenAPI: in v3 one document per group and version, and in v2 one for all. Each is made when first asked for.

mod descriptions;
mod paths;
mod schemas;
mod v2;

use std::sync::OnceLock;

use bytes::Bytes;
use coracle_store::Record;
pub use descriptions::DescribedSchemas;
use descriptions::Descriptions;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::{
    Server,
    catalog::{Catalog, Version},
    discovery::{self, Tagged},
};

#[derive(Default)]
pub(crate) struct State {
    descriptions: OnceLock<Descriptions>,
    /// The last v2 document in JSON and in protobuf, each with its tag.
    v2: [Mutex<(String, Bytes)>; 2],
}

fn versions(catalog: &Catalog) -> impl Iterator<Item = &Version> {
    catalog.groups.iter().flat_map(|group| &group.versions)
}

fn info() -> Value {
    json!({"title": "Kubernetes", "version": "1.34"})
}

pub(crate) fn index(server: &Server, catalog: &Catalog) -> Value {
    let entries = versions(catalog).map(|version| (version.path(), json!({"serverRelativeURL": url(server, version)})));
    json!({"paths": entries.collect::<Value>()})
}

pub(crate) fn url(server: &Server, version: &Version) -> String {
    format!("/openapi/v3/{}?hash={}", version.path(), fingerprint(server, version))
}

/// Changes whenever the document does, and costs nothing like making it. Clients cache by it for ever.
pub(crate) fn fingerprint(server: &Server, version: &Version) -> String {
    let is_described = server.options.descriptions.is_some();
    let mut inputs = format!("{} {} {is_described}", env!("CARGO_PKG_VERSION"), version.api_version);
    for definition in version.resources.iter().filter_map(|resource| resource.definition.as_ref()) {
        inputs += &format!(" {} {}", definition.metadata()["uid"], definition.revision());
    }
    discovery::hash(inputs.as_bytes())
}

/// Paths and schemas, in the v3 form.
fn describe<'a>(
    server: &Server,
    versions: impl Iterator<Item = &'a Version>,
) -> (Map<String, Value>, Map<String, Value>) {
    let (mut schemas, mut paths) = (schemas::Schemas::default(), Map::new());
    for version in versions {
        version.resources.iter().for_each(|resource| paths::add(&mut paths, &mut schemas, version, resource));
    }
    if let Some(source) = server.options.descriptions {
        server.openapi.descriptions.get_or_init(|| Descriptions::new(source)).add_to(&mut schemas.0);
    }
    (paths, schemas.0)
}

pub(crate) fn document<'a>(server: &Server, version: &'a Version) -> &'a Tagged {
    version.openapi.get_or_init(|| {
        let (paths, schemas) = describe(server, [version].into_iter());
        let mut document = json!({"openapi": "3.0.0", "info": info()});
        document["paths"] = paths.into();
        document["components"] = Value::from_iter([("schemas", schemas)]);
        Tagged::new(&document)
    })
}

/// With its tag.
pub(crate) fn v2_document(server: &Server, catalog: &Catalog, as_protobuf: bool) -> (String, Bytes) {
    let inputs: String = versions(catalog).map(|version| fingerprint(server, version)).collect();
    let tag = discovery::hash(format!("{as_protobuf} {inputs}").as_bytes());
    let mut kept = server.openapi.v2[usize::from(as_protobuf)].lock();
    if kept.0 != tag {
        let (paths, schemas) = describe(server, versions(catalog));
        *kept = (tag, v2::translate(paths, schemas, as_protobuf));
    }
    kept.clone()
}
