//! The metadata of every object in a scope, and what could not be read.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    mem::take,
    sync::Arc,
};

use coracle_client::{Client, Discovery, Error, ResourceType, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::{
    Target,
    target::{qualified, resolve},
    text::safe,
};
use crate::collector::item::{Address, Item, Kinds, Reference, Sent, Uid, is_collected};

const CONCURRENT_LISTS: usize = 16;
pub(super) const PAGE: u32 = 2000;

/// Which objects a [`Survey`] reads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// Those of one namespace, and those that belong to none.
    Namespace(String),
    /// All.
    Cluster,
}

/// How far a [`Survey`] has got.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The kinds that are to be read.
    pub kinds: usize,
    /// Those that have been.
    pub kinds_read: usize,
    /// The objects so far.
    pub objects: usize,
}

/// Something that a [`Survey`] could not read. The text is the cluster's: see [`safe`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// A resource such as `deployments.apps`, or an API such as `metrics.k8s.io/v1beta1`.
    pub what: String,
    /// `forbidden`, `discovery failed`, or the error.
    pub reason: String,
}

impl Gap {
    pub(super) fn unread(resource: &ResourceType, error: &Error) -> Self {
        let reason = if error.is_forbidden() { "forbidden".into() } else { error.to_string() };
        Self { what: qualified(resource), reason }
    }

    pub(super) fn undiscovered(api_version: &str) -> Self {
        Self { what: api_version.into(), reason: "discovery failed".into() }
    }
}

/// Whether the owner's API fails discovery, so that neither its kind nor the owner can be said to be missing.
pub(super) fn is_undiscovered(discovery: &Discovery, reference: &Reference) -> bool {
    discovery.failures().iter().any(|api| **api == *reference.api_version)
}

/// Where an owner reference leads.
#[derive(Clone, Copy)]
pub(super) enum Standing<'a> {
    Found(&'a Arc<Item>),
    Missing,
    /// Another object has the owner's name.
    WrongUid,
    /// The owner is in a namespace that the dependent is not in.
    CrossNamespace,
    UnknownKind,
    /// The owner's kind was not read, so it may well exist.
    Unread,
}

/// The objects of the kinds that the garbage collector knows. The kinds are read at slightly different moments.
pub struct Survey {
    pub(super) discovery: Arc<Discovery>,
    pub(super) scope: Scope,
    /// By resource, namespace and name.
    pub(super) items: Vec<Arc<Item>>,
    /// The kinds that could not be listed. `discovery` has the versions that could not be described.
    pub(super) unread: Vec<(Arc<ResourceType>, Error)>,
    places: HashMap<Uid, usize>,
    dependents: HashMap<Uid, Vec<usize>>,
    kinds: Kinds,
    /// The version in which each resource was listed in full, by group and plural.
    listed: HashMap<(String, String), Arc<ResourceType>>,
    /// The kinds, with their groups, whose bare names mean another resource or several.
    shadowed: HashSet<(String, String)>,
}

impl fmt::Debug for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Survey").field("scope", &self.scope).field("objects", &self.items.len()).finish_non_exhaustive()
    }
}

impl Survey {
    /// Lists the kinds concurrently, as metadata only. One that cannot be listed makes the survey incomplete.
    pub async fn read(client: &Client, scope: Scope, mut report: impl FnMut(Progress)) -> Result<Self> {
        // That a kind is deprecated is no news for someone who did not ask for it.
        let client = client.on_warning(|warning| tracing::debug!("{warning}"));
        let discovery = client.discovery().await?;
        let resources = discovery.preferred().filter(|found| is_collected(found));
        let resources: Vec<_> = resources.map(|found| Arc::new(found.resource.clone())).collect();
        let mut progress = Progress { kinds: resources.len(), ..Progress::default() };
        let namespace = if let Scope::Namespace(name) = &scope { name.as_str() } else { "" };
        let mut pages = stream::iter(resources).flat_map_unordered(CONCURRENT_LISTS, |resource| {
            let api = client.dynamic(&resource).within(if resource.namespaced { namespace } else { "" });
            let pages = api.metadata().reading::<Sent>().list().pages(PAGE).into_stream();
            pages.map(move |page| (resource.clone(), page))
        });
        let (mut items, mut unread) = (Vec::new(), Vec::new());
        while let Some((resource, page)) = pages.next().await {
            progress.kinds_read += usize::from(!page.as_ref().is_ok_and(|page| page.next_page.is_some()));
            match page {
                Ok(page) => items.extend(page.items.into_iter().map(|sent| Arc::new(Item::new(&resource, sent)))),
                Err(error) => unread.push((resource, error)),
            }
            report(Progress { objects: items.len(), ..progress });
        }
        drop(pages);
        Ok(Self::new(discovery, scope, items, unread))
    }

    fn new(
        discovery: Arc<Discovery>,
        scope: Scope,
        mut items: Vec<Arc<Item>>,
        mut unread: Vec<(Arc<ResourceType>, Error)>,
    ) -> Self {
        items.sort_by(|one, other| one.address.cmp(&other.address));
        unread.sort_by(|(one, _), (other, _)| one.cmp(other));
        let places = items.iter().enumerate().map(|(place, item)| (item.uid().clone(), place)).collect();
        let mut dependents = HashMap::<_, Vec<_>>::new();
        for (place, item) in items.iter().enumerate() {
            for reference in &item.owners {
                let known = dependents.entry(reference.uid.clone()).or_default();
                known.extend(Some(place).filter(|_| known.last() != Some(&place)));
            }
        }
        let kinds = Kinds::new(discovery.all().map(|found| found.resource.clone()));
        let (mut listed, mut shadowed) = (HashMap::new(), HashSet::new());
        for found in discovery.preferred() {
            let (resource, group) = (&found.resource, found.resource.group().to_owned());
            if is_collected(found) && !unread.iter().any(|(failed, _)| **failed == *resource) {
                listed.insert((group.clone(), resource.plural.clone()), Arc::new(resource.clone()));
            }
            if !resolve(&discovery, &resource.kind).is_ok_and(|meant| meant == resource) {
                shadowed.insert((resource.kind.clone(), group));
            }
        }
        Self { discovery, scope, items, unread, places, dependents, kinds, listed, shadowed }
    }

    /// Adds the target if the lists lacked it, as when its kind may be read but not listed.
    pub fn include(&mut self, target: &Target) {
        if self.item(target.item.uid()).is_none() {
            self.items.push(target.item.clone());
            let (items, unread) = (take(&mut self.items), take(&mut self.unread));
            *self = Self::new(self.discovery.clone(), self.scope.clone(), items, unread);
        }
    }

    /// What makes it incomplete.
    pub fn gaps(&self) -> Vec<Gap> {
        let lists = self.unread.iter().map(|(resource, error)| Gap::unread(resource, error));
        lists.chain(self.discovery.failures().iter().map(|api| Gap::undiscovered(api))).collect()
    }

    /// The shortest unambiguous type: `Deployment`, or `Service.serving.knative.dev`.
    pub(super) fn spelling(&self, resource: &ResourceType) -> String {
        let key = (resource.kind.clone(), resource.group().to_owned());
        if self.shadowed.contains(&key) { format!("{}.{}", key.0, key.1) } else { key.0 }
    }

    /// Such as `Deployment/web`, fit for a terminal.
    pub(super) fn label(&self, address: &Address) -> String {
        safe(&format!("{}/{}", self.spelling(&address.resource), address.name)).into()
    }

    pub(super) fn standing(&self, item: &Item, reference: &Reference) -> Standing<'_> {
        let namespace = &item.address.namespace;
        let Some(resource) = self.kinds.of(reference) else {
            return if is_undiscovered(&self.discovery, reference) { Standing::Unread } else { Standing::UnknownKind };
        };
        match self.item(&reference.uid) {
            Some(owner) if reference.leads_to(namespace, &owner.address) => return Standing::Found(owner),
            Some(owner) if reference.leads_to(&owner.address.namespace, &owner.address) => {
                return Standing::CrossNamespace;
            }
            _ if resource.namespaced && namespace.is_empty() => return Standing::CrossNamespace,
            _ => {}
        }
        let Some(listed) = self.listed.get(&(resource.group().into(), resource.plural.clone())) else {
            return Standing::Unread;
        };
        let place = (listed, if listed.namespaced { &**namespace } else { "" }, &*reference.name);
        let namesake = self.items.binary_search_by(|other| {
            (&other.address.resource, &*other.address.namespace, &*other.address.name).cmp(&place)
        });
        if namesake.is_ok() { Standing::WrongUid } else { Standing::Missing }
    }

    /// Whether every kind was discovered and read.
    pub fn is_complete(&self) -> bool {
        self.unread.is_empty() && self.discovery.failures().is_empty()
    }

    pub(super) fn item(&self, uid: &str) -> Option<&Arc<Item>> {
        self.places.get(uid).map(|place| &self.items[*place])
    }

    /// The objects that name this UID as an owner, whether or not their references lead to it.
    pub(super) fn dependents(&self, uid: &str) -> impl Iterator<Item = &Arc<Item>> + use<'_> {
        self.dependents.get(uid).into_iter().flatten().map(|place| &self.items[*place])
    }
}
