//! The object that someone means by `TYPE/NAME`.

use std::sync::Arc;

use coracle_client::{Client, Discovered, Discovery, ResourceType};

use super::{Scope, text::safe};
use crate::collector::item::{Item, Sent};

const SUGGESTIONS: usize = 3;

/// An object that exists.
#[derive(Debug)]
pub struct Target {
    pub(super) item: Arc<Item>,
}

/// Why there is no [`Target`]. Each message is one line, and says what to try.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// The server has no such type.
    #[error("{0}")]
    UnknownType(String),
    /// Several groups have a type of that name, and none of them comes first.
    #[error("{0}")]
    AmbiguousType(String),
    /// The type has no such object.
    #[error("{0}")]
    Missing(String),
    /// A request failed.
    #[error(transparent)]
    Client(#[from] coracle_client::Error),
}

impl Target {
    /// Reads the object's metadata. The type is spelled as for kubectl: `deploy`, `Deployment` or `deployments.apps`.
    pub async fn find(client: &Client, spelling: &str, name: &str, namespace: &str) -> Result<Self, TargetError> {
        let discovery = client.discovery().await?;
        let resource = Arc::new(resolve(&discovery, spelling)?.clone());
        let api = client.dynamic(&resource).within(if resource.namespaced { namespace } else { "" });
        let Some(sent) = api.metadata().reading::<Sent>().get(name).optional().await? else {
            let place = if !resource.namespaced {
                String::new()
            } else if lacks_namespace(client, namespace).await {
                format!(", nor a namespace {namespace:?}; -n names another")
            } else {
                format!(" in the namespace {namespace:?}; -n names another")
            };
            return Err(TargetError::Missing(format!("there is no {} {name:?}{place}", safe(&resource.kind))));
        };
        Ok(Self { item: Arc::new(Item::new(&resource, sent)) })
    }

    /// Where its owners and dependents can be.
    pub fn scope(&self) -> Scope {
        let address = &self.item.address;
        if address.resource.namespaced { Scope::Namespace(address.namespace.to_string()) } else { Scope::Cluster }
    }
}

async fn lacks_namespace(client: &Client, name: &str) -> bool {
    let namespaces = client.dynamic(&ResourceType::cluster_scoped("v1", "Namespace", "namespaces"));
    matches!(namespaces.metadata().reading::<Sent>().get(name).optional().await, Ok(None))
}

pub(super) fn resolve<'a>(discovery: &'a Discovery, spelling: &str) -> Result<&'a ResourceType, TargetError> {
    let lower = spelling.to_lowercase();
    let Some(first) = discovery.by_name(spelling).or_else(|| by_group_prefix(discovery, &lower)) else {
        return Err(TargetError::UnknownType(unknown(discovery, spelling)));
    };
    // Kubernetes' own groups come first on every cluster. The order of the others is an accident of their names.
    let group = first.resource.group();
    if lower.contains('.') || !group.contains('.') || group.ends_with(".k8s.io") {
        return Ok(&first.resource);
    }
    let is_in_full = |found: &Discovered| full_names(found).any(|name| name == lower);
    let is_rival =
        |found: &&Discovered| if is_in_full(first) { is_in_full(found) } else { found.short_names.contains(&lower) };
    let rivals: Vec<_> = discovery.preferred().filter(is_rival).map(|found| qualified(&found.resource)).collect();
    if rivals.len() > 1 {
        return Err(TargetError::AmbiguousType(format!("{spelling:?} is ambiguous; write {}", either(&rivals))));
    }
    Ok(&first.resource)
}

/// kubectl also takes the start of a group, as in `storageclass.storage`.
fn by_group_prefix<'a>(discovery: &'a Discovery, spelling: &str) -> Option<&'a Discovered> {
    let (name, prefix) = spelling.split_once('.')?;
    let mut groups = discovery.preferred().map(|found| found.resource.group());
    groups.find_map(|group| group.starts_with(prefix).then(|| discovery.by_name(&format!("{name}.{group}")))?)
}

fn full_names(found: &Discovered) -> impl Iterator<Item = String> {
    [found.resource.plural.clone(), found.singular.clone(), found.resource.kind.to_lowercase()].into_iter()
}

pub(super) fn qualified(resource: &ResourceType) -> String {
    format!("{}.{}", resource.plural, resource.group()).trim_end_matches('.').into()
}

fn unknown(discovery: &Discovery, spelling: &str) -> String {
    let name = spelling.split('.').next().unwrap_or_default().to_lowercase();
    let distance = |known: String| match strsim::osa_distance(&known, &name) {
        edits if edits <= (name.len() / 3).min(3) => Some(edits),
        _ => (name.len() > 3 && known.contains(&name)).then_some(4),
    };
    let rate = |found: &Discovered| full_names(found).chain(found.short_names.clone()).filter_map(distance).min();
    let mut near: Vec<_> = discovery.preferred().filter_map(|found| Some((rate(found)?, &found.resource))).collect();
    near.sort_by_key(|(distance, _)| *distance);
    let nearest = near.iter().take_while(|(distance, _)| *distance == near[0].0).take(SUGGESTIONS);
    let nearest: Vec<_> = nearest.map(|(_, resource)| qualified(resource)).collect();
    let advice = match (&nearest[..], discovery.failures()) {
        ([], []) => "`kubectl api-resources` lists those that it has".into(),
        ([], failures) => format!("it may be in {}, where discovery fails", either(failures)),
        (_, []) => format!("did you mean {}?", either(&nearest)),
        (_, failures) => {
            format!("it may be in {}, where discovery fails, or did you mean {}?", either(failures), either(&nearest))
        }
    };
    format!("the server has no type {spelling:?}; {advice}")
}

fn either(choices: &[String]) -> String {
    safe(&choices.join(" or ")).into()
}
