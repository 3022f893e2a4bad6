//! The resources that a definition adds.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::rules::storage_version;
use crate::{
    catalog::{Resource, Subresource},
    kinds::{Conversion, Rules, Traits, Write},
    metadata,
    object::{Json, Object},
    scale::{self, ScalePaths},
    stored::Stored,
    table::{AGE, Column, NAME},
};

/// One version of the resource. `definition` is the value of `stored`, with its accepted names.
pub(super) fn resource(
    stored: &Arc<Stored>,
    definition: &Value,
    version: &Value,
    retired: &CancellationToken,
) -> Resource {
    let (group, names) = (definition.at("spec.group").text(), definition.at("status.acceptedNames"));
    let api_version = format!("{group}/{}", version["name"].text());
    let (kind, scale) = (names["kind"].text(), version.at("subresources.scale"));
    let texts = |list: &Value| list.items().iter().map(|name| name.text().to_owned()).collect();
    let subresource = |name, kind: &str, api_version| {
        let verbs = vec!["get", "patch", "update"];
        version["subresources"][name].is_object().then(|| Subresource { name, kind: kind.into(), api_version, verbs })
    };
    let subresources = [subresource("status", kind, None), subresource("scale", scale::KIND, Some(scale::API_VERSION))];
    let path = |field: &str| scale[field].text().trim_start_matches('.').to_owned();
    let scale = ScalePaths {
        wanted: path("specReplicasPath"),
        observed: path("statusReplicasPath"),
        selector: path("labelSelectorPath"),
    };
    let deprecation = (version["deprecated"] == true).then(|| {
        version["deprecationWarning"]
            .as_str()
            .map_or_else(|| format!("{api_version} {kind} is deprecated"), String::from)
    });
    Resource {
        group: group.into(),
        version: version["name"].text().into(),
        api_version,
        plural: names["plural"].text().into(),
        singular: names["singular"].text().into(),
        kind: kind.into(),
        list_kind: names["listKind"].text().into(),
        namespaced: definition.at("spec.scope") == "Namespaced",
        verbs: vec!["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"],
        short_names: texts(&names["shortNames"]),
        categories: texts(&names["categories"]),
        subresources: subresources.into_iter().flatten().collect(),
        collection: definition.name().into(),
        storage_version: format!("{group}/{}", storage_version(definition)["name"].text()),
        conversion: if definition.at("spec.conversion.strategy") == "Webhook" {
            Conversion::Webhook
        } else {
            Conversion::None
        },
        message: None,
        definition: Some(stored.clone()),
        schema: Default::default(),
        terminating: definition.is_marked(),
        deprecation,
        traits: Traits::CUSTOM,
        rules: Box::new(Custom { scale }),
        retired: retired.clone(),
    }
}

struct Custom {
    scale: ScalePaths,
}

impl Rules for Custom {
    fn warn(&self, object: &Value, write: &Write<'_>, warnings: &mut Vec<String>) {
        let had: HashSet<_> = write.old.into_iter().flat_map(Object::finalizers).collect();
        let plain = object.finalizers().iter().filter(|name| metadata::is_plain_finalizer(name));
        for name in plain.filter(|name| !had.contains(name)).take(16) {
            let advice = if name.text().contains('.') { " including a path (/)" } else { "" };
            warnings.push(format!(
                "metadata.finalizers: {name}: prefer a domain-qualified finalizer name{advice} to avoid \
                 accidental conflicts with other finalizer writers"
            ));
        }
    }

    fn columns(&self) -> &'static [Column] {
        const { &[NAME, AGE.typed("date")] }
    }

    fn scale(&self) -> ScalePaths {
        self.scale.clone()
    }
}
