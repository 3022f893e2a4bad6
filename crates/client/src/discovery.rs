//! What a server serves, from aggregated discovery or else from one document per version.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http::header::ACCEPT;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{sync::Mutex, time::Instant};

use crate::{Client, Error, ResourceType, Result, wire};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const CONCURRENT_FETCHES: usize = 16;

/// The last answer, and when it was asked for.
pub(crate) type Cache = Mutex<Option<(Instant, Arc<Discovery>)>>;

/// The resources of a server, at one moment.
#[derive(Debug, Default)]
pub struct Discovery {
    resources: Vec<Discovered>,
    failures: Vec<String>,
}

/// One version of one resource, and what can be done with it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discovered {
    /// What [`Client::dynamic`] takes.
    pub resource: ResourceType,
    /// Its singular, in lower case.
    pub singular: String,
    /// Abbreviations, such as `deploy`.
    pub short_names: Vec<String>,
    /// Groups such as `all`.
    pub categories: Vec<String>,
    /// Such as `list` and `deletecollection`.
    pub verbs: Vec<String>,
}

impl Discovered {
    /// Whether it has all of these verbs.
    pub fn supports(&self, verbs: &[&str]) -> bool {
        verbs.iter().all(|verb| self.verbs.iter().any(|own| own == verb))
    }
}

impl Discovery {
    /// Every version of every resource, in the server's order of preference.
    pub fn all(&self) -> impl Iterator<Item = &Discovered> {
        self.resources.iter()
    }

    /// The preferred version of each resource.
    pub fn preferred(&self) -> impl Iterator<Item = &Discovered> {
        let mut seen = std::collections::HashSet::new();
        self.all().filter(move |found| seen.insert((found.resource.group(), &found.resource.plural)))
    }

    /// The resource of the objects that have this `apiVersion` and `kind`.
    pub fn by_kind(&self, api_version: &str, kind: &str) -> Option<&Discovered> {
        self.all().find(|found| found.resource.kind == kind && found.resource.api_version == api_version)
    }

    /// The resource that kubectl means by `deploy`, `Deployment`, `deployments.apps` or `deployments.v1.apps`.
    pub fn by_name(&self, spelling: &str) -> Option<&Discovered> {
        let spelling = spelling.to_lowercase();
        let (name, qualifier) = spelling.split_once('.').unwrap_or((&spelling, ""));
        let mut candidates = self.resources.iter().filter(|Discovered { resource, .. }| {
            let (group, version) = (resource.group(), resource.version());
            qualifier.is_empty() || qualifier == group || qualifier.split_once('.') == Some((version, group))
        });
        let in_full = |found: &&Discovered| {
            found.resource.plural == name || found.singular == name || found.resource.kind.eq_ignore_ascii_case(name)
        };
        candidates
            .clone()
            .find(in_full)
            .or_else(|| candidates.find(|found| found.short_names.iter().any(|short| short == name)))
    }

    /// The `apiVersion`s that the server names but could not describe, as when an aggregated server is down.
    pub fn failures(&self) -> &[String] {
        &self.failures
    }
}

impl Client {
    /// What the server serves. It is asked once, and the answer kept.
    pub async fn discovery(&self) -> Result<Arc<Discovery>> {
        self.discovery_since(None).await
    }

    /// Asks the server again, and keeps the new answer.
    pub async fn rediscover(&self) -> Result<Arc<Discovery>> {
        self.discovery_since(Some(Instant::now())).await
    }

    /// The resource of an `apiVersion` and `kind`. One that is not known yet makes the client ask again.
    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<ResourceType> {
        let started = Instant::now();
        for since in [None, Some(started)] {
            if let Some(found) = self.discovery_since(since).await?.by_kind(api_version, kind) {
                return Ok(found.resource.clone());
            }
        }
        Err(Error::Request(format!("the server has no kind {kind:?} in version {api_version:?}")))
    }

    /// Callers who wait together share one answer.
    async fn discovery_since(&self, since: Option<Instant>) -> Result<Arc<Discovery>> {
        let mut cache = self.discovered.lock().await;
        if let Some((_, known)) = cache.as_ref().filter(|(asked, _)| since.is_none_or(|since| *asked > since)) {
            return Ok(known.clone());
        }
        let (asked, mut discovery) = (Instant::now(), Discovery::default());
        let (core, named) = tokio::try_join!(self.document("/api", AGGREGATED), self.document("/apis", AGGREGATED))?;
        for root in [core, named] {
            self.add_root(&mut discovery, root).await;
        }
        Ok(cache.insert((asked, Arc::new(discovery))).1.clone())
    }

    async fn add_root(&self, discovery: &mut Discovery, root: Root) {
        for group in root.items.into_iter().flatten() {
            for version in group.versions {
                let api_version =
                    [group.metadata.name.as_str(), &version.version].join("/").trim_start_matches('/').to_owned();
                discovery.add(api_version, Some(version.resources).filter(|_| version.freshness != "Stale"));
            }
        }
        let named = root.groups.into_iter().flatten().flat_map(|mut group| {
            group.versions.sort_by_key(|version| *version != group.preferred_version);
            group.versions.into_iter().map(|version| version.group_version)
        });
        let versions: Vec<_> = root.versions.into_iter().chain(named).collect();
        let mut lists = (stream::iter(versions).map(|api_version| async move {
            let path = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
            (api_version, self.document::<Version>(&path, "application/json").await)
        }))
        .buffered(CONCURRENT_FETCHES);
        while let Some((api_version, list)) = lists.next().await {
            discovery.add(api_version, list.ok().map(|list| list.resources));
        }
    }

    async fn document<T: DeserializeOwned>(&self, path: &str, accept: &str) -> Result<T> {
        let request = http::Request::get(path).header(ACCEPT, accept).body(Default::default());
        wire::decode(&self.fetch(request.map_err(|cause| Error::Request(cause.to_string()))?).await?)
    }
}

impl Discovery {
    fn add(&mut self, api_version: String, entries: Option<Option<Vec<Entry>>>) {
        let Some(entries) = entries else { return self.failures.push(api_version) };
        for entry in entries.into_iter().flatten().filter(|entry| !entry.name.contains('/')) {
            let kind = entry.response_kind.map_or(entry.kind, |response| response.kind);
            let mut resource = ResourceType::cluster_scoped(&api_version, &kind, &entry.name);
            resource.namespaced = entry.namespaced || entry.scope == "Namespaced";
            let Entry { singular_name: singular, short_names, categories, .. } = entry;
            self.resources.push(Discovered {
                resource,
                singular,
                short_names,
                categories,
                verbs: entry.verbs.unwrap_or_default(),
            });
        }
    }
}

/// `/api` or `/apis`: `items` in the aggregated form, and otherwise `versions` or `groups`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Root {
    items: Option<Vec<AggregatedGroup>>,
    versions: Vec<String>,
    groups: Option<Vec<Group>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AggregatedGroup {
    metadata: Named,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Group {
    versions: Vec<GroupVersion>,
    preferred_version: GroupVersion,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct GroupVersion {
    group_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Option<Vec<Entry>>,
}

/// A resource, in either form.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    #[serde(alias = "resource")]
    name: String,
    #[serde(alias = "singularResource")]
    singular_name: String,
    kind: String,
    response_kind: Option<Named>,
    namespaced: bool,
    scope: String,
    verbs: Option<Vec<String>>,
    short_names: Vec<String>,
    categories: Vec<String>,
}
