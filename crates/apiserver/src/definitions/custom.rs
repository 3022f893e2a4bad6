//! The resources that a definition adds.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{CustomVersion, rules::storage_version, version_rank};
use crate::{
    catalog::{Resource, Subresource},
    kinds::{Conversion, Traits},
    object::{Json, Object},
    scale,
    stored::Stored,
};

/// `served` in the version that `stored` is in, and storing in that version too, so that nothing is converted.
pub(crate) fn as_stored(served: &Resource, stored: &Stored) -> Option<Resource> {
    let version = served.custom.as_ref()?.sibling(|api_version| stored.has_api_version(api_version))?;
    let own = resource(&version, version.outline(), &served.retired);
    Some(Resource { storage_version: own.api_version.clone(), ..own })
}

/// One version of the resource. `definition` is an outline, with its accepted names.
pub(super) fn resource(custom: &CustomVersion, definition: &Value, retired: &CancellationToken) -> Resource {
    let version = custom.entry(definition);
    let (group, names) = (definition.at("spec.group").text(), definition.at("status.acceptedNames"));
    let api_version = format!("{group}/{}", version["name"].text());
    let kind = names["kind"].text();
    let texts = |list: &Value| list.items().iter().map(|name| name.text().to_owned()).collect();
    let subresource = |name, kind: &str, api_version| {
        let verbs = vec!["get", "patch", "update"];
        version["subresources"][name].is_object().then(|| Subresource { name, kind: kind.into(), api_version, verbs })
    };
    let subresources = [subresource("status", kind, None), subresource("scale", scale::KIND, Some(scale::API_VERSION))];
    let deprecation = (version["deprecated"] == true).then(|| deprecation(definition, version));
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
        definition: Some(custom.stored().clone()),
        custom: Some(custom.clone()),
        terminating: definition.is_marked(),
        deprecation,
        traits: Traits::CUSTOM,
        rules: Box::new(custom.clone()),
        retired: retired.clone(),
    }
}

/// Unless the definition has words of its own, it points to the best newer version.
fn deprecation(definition: &Value, version: &Value) -> String {
    if let Some(warning) = version["deprecationWarning"].as_str() {
        return warning.into();
    }
    let (group, kind) = (definition.at("spec.group").text(), definition.at("spec.names.kind").text());
    let name = version["name"].text();
    let current = definition.at("spec.versions").items().iter();
    let current = current.filter(|other| other["served"] == true && other["deprecated"] != true);
    let best = current.map(|other| other["name"].text()).min_by_key(|other| version_rank(other));
    let advice =
        best.filter(|best| version_rank(best) < version_rank(name)).map(|best| format!("; use {group}/{best} {kind}"));
    format!("{group}/{name} {kind} is deprecated{}", advice.unwrap_or_default())
}
