//! Which kinds are saved through the API, and in which version.

use coracle_client::{Discovery, ResourceType};
use coracle_schema::ResourceFacts;
use serde_json::{Value, json};

use crate::snapshot::save::Included;

const WEBHOOK_KINDS: [&str; 3] = [
    "mutatingwebhookconfigurations.admissionregistration.k8s.io",
    "validatingwebhookconfigurations.admissionregistration.k8s.io",
    "apiservices.apiregistration.k8s.io",
];
/// The core group has the same objects.
const SECOND_EVENTS: &str = "events.events.k8s.io";

pub fn definitions() -> ResourceType {
    ResourceType::cluster_scoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
}

pub fn namespaces() -> ResourceType {
    ResourceType::cluster_scoped("v1", "Namespace", "namespaces")
}

pub fn is_withheld(resource: &ResourceType, included: Included) -> bool {
    let name = resource.to_string();
    !included.secrets && name == "secrets" || !included.webhooks && WEBHOOK_KINDS.contains(&&*name)
}

fn resource(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> ResourceType {
    let mut resource = ResourceType::cluster_scoped(api_version, kind, plural);
    resource.namespaced = namespaced;
    resource
}

pub fn is_same(one: &ResourceType, other: &ResourceType) -> bool {
    (one.group(), &one.plural) == (other.group(), &other.plural)
}

/// The built-in kinds that Coracle stores, each once, in the version that it stores.
pub fn builtin() -> Vec<ResourceType> {
    let mut kinds = Vec::new();
    for facts in ResourceFacts::builtin().filter(|facts| facts.verbs.contains(&"watch")) {
        let kind = resource(facts.api_version, facts.kind, facts.plural, facts.namespaced);
        if kind.to_string() != SECOND_EVENTS && !kinds.iter().any(|known| is_same(known, &kind)) {
            kinds.push(kind);
        }
    }
    kinds
}

/// The kind that a definition adds: in its storage version if that is served, so that nothing need be converted. It has
/// no version if none is served, and is `None` if the definition was never established.
pub fn defined_by(definition: &Value) -> Option<ResourceType> {
    let (spec, status) = (&definition["spec"], &definition["status"]);
    let mut conditions = status["conditions"].as_array()?.iter();
    conditions.find(|condition| condition["type"] == "Established" && condition["status"] == "True")?;
    let served = spec["versions"].as_array()?.iter().filter(|version| version["served"] == true);
    let version = served.min_by_key(|version| version["storage"] != true).and_then(|it| it["name"].as_str());
    let api_version = format!("{}/{}", spec["group"].as_str()?, version.unwrap_or_default());
    let names = &status["acceptedNames"];
    Some(resource(&api_version, names["kind"].as_str()?, names["plural"].as_str()?, spec["scope"] == "Namespaced"))
}

/// Returns whether it had a conversion webhook.
pub fn disconnect(definition: &mut Value) -> bool {
    let conversion = definition.pointer_mut("/spec/conversion").filter(|it| it["strategy"] == "Webhook");
    conversion.map(|conversion| *conversion = json!({"strategy": "None"})).is_some()
}

/// What the server lists but Coracle could not serve, such as aggregated APIs and the kinds of newer releases.
pub fn foreign(discovery: &Discovery, known: &[ResourceType]) -> Vec<String> {
    let listable = discovery.preferred().filter(|found| found.supports(&["list"])).map(|found| &found.resource);
    let names = listable.filter(|found| !known.iter().any(|kind| is_same(kind, found))).map(ToString::to_string);
    let is_known = |api: &&String| known.iter().any(|kind| api.split('/').next() == Some(kind.group()));
    let unanswered = discovery.failures().iter().filter(|api| !is_known(api)).cloned();
    names.filter(|name| ![SECOND_EVENTS, "componentstatuses"].contains(&&**name)).chain(unanswered).collect()
}
