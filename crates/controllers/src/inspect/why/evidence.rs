//! What has been read of the cluster, and what the reasoning has asked for since.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use coracle_client::{Client, Discovery, ResourceType, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    collector::item::{Item, Kinds, Reference, Sent},
    inspect::{
        Gap, Scope, Survey,
        survey::{PAGE, is_undiscovered},
    },
};

const CONCURRENT_READS: usize = 16;
/// The kinds whose deletion depends on more than their metadata.
const READ_WHOLE: [&str; 5] =
    ["pods", "nodes", "namespaces", "persistentvolumes", "apiservices.apiregistration.k8s.io"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Read {
    resource: ResourceType,
    namespace: String,
    what: What,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum What {
    One(String),
    AllMetadata,
    AllWhole,
}

/// The outcome of a read.
pub(super) enum Seen<T> {
    Present(T),
    Absent,
    /// The read failed, or has yet to be made.
    Unknown,
}

/// Asking for what has not been read notes the question, so that the reasoning can be run again with the answer.
pub(super) struct Evidence {
    pub(super) discovery: Arc<Discovery>,
    pub(super) kinds: Kinds,
    surveys: Vec<Survey>,
    answers: HashMap<Read, Result<Option<Value>>>,
    wanted: RefCell<Vec<Read>>,
    wanted_scope: RefCell<Option<Scope>>,
    /// The failing APIs that the reasoning has met.
    undiscovered: RefCell<Vec<Gap>>,
}

impl Evidence {
    pub(super) fn new(discovery: Arc<Discovery>) -> Self {
        let (wanted, wanted_scope, undiscovered) = Default::default();
        let kinds = Kinds::new(discovery.all().map(|found| found.resource.clone()));
        Self { discovery, kinds, surveys: Vec::new(), answers: HashMap::new(), wanted, wanted_scope, undiscovered }
    }

    /// Reads what has been asked for, and returns whether there was anything.
    pub(super) async fn gather(
        &mut self,
        client: &Client,
        survey: &mut impl AsyncFnMut(Scope) -> Result<Survey>,
    ) -> Result<bool> {
        let (mut wanted, scope) = (self.wanted.take(), self.wanted_scope.take());
        let mut distinct = HashSet::new();
        wanted.retain(|read| distinct.insert(read.clone()));
        let is_asked = !wanted.is_empty() || scope.is_some();
        let answers = stream::iter(wanted).map(|read| async move {
            let answer = read.make(client).await;
            (read, answer)
        });
        self.answers.extend(answers.buffer_unordered(CONCURRENT_READS).collect::<Vec<_>>().await);
        if let Some(scope) = scope {
            self.surveys.push(survey(scope).await?);
        }
        Ok(is_asked)
    }

    pub(super) fn object(&self, resource: &ResourceType, namespace: &str, name: &str) -> Seen<&Value> {
        self.answer(Read::new(resource, namespace, What::One(name.into())))
    }

    pub(super) fn whole_objects(&self, resource: &ResourceType, namespace: &str) -> Option<&Vec<Value>> {
        self.list(Read::new(resource, namespace, What::AllWhole))
    }

    pub(super) fn items(&self, resource: &ResourceType, namespace: &str) -> Option<Vec<Item>> {
        let objects = self.list(Read::new(resource, namespace, What::AllMetadata))?;
        let resource = Arc::new(resource.clone());
        Some(objects.iter().filter_map(|object| item_of(&resource, object)).collect())
    }

    /// A survey that covers a namespace, or the cluster if that is empty.
    pub(super) fn survey(&self, namespace: &str) -> Option<&Survey> {
        let scope = if namespace.is_empty() { Scope::Cluster } else { Scope::Namespace(namespace.into()) };
        let found = self.surveys.iter().find(|survey| survey.scope == scope || survey.scope == Scope::Cluster);
        if found.is_none() {
            self.wanted_scope.borrow_mut().get_or_insert(scope);
        }
        found
    }

    /// Whether the owner's API fails discovery, which then counts as a gap.
    pub(super) fn cannot_discover(&self, owner: &Reference) -> bool {
        let fails = is_undiscovered(&self.discovery, owner);
        self.undiscovered.borrow_mut().extend(fails.then(|| Gap::undiscovered(&owner.api_version)));
        fails
    }

    /// What could not be read, and why.
    pub(super) fn gaps(&self) -> Vec<Gap> {
        let failed =
            self.answers.iter().filter_map(|(read, answer)| Some(Gap::unread(&read.resource, answer.as_ref().err()?)));
        let mut gaps = Vec::from_iter(failed.chain(self.surveys.iter().flat_map(Survey::gaps)));
        gaps.extend_from_slice(&self.undiscovered.borrow());
        gaps.sort_by(|one, other| (&one.what, &one.reason).cmp(&(&other.what, &other.reason)));
        gaps.dedup_by(|one, other| one.what == other.what);
        gaps
    }

    fn list(&self, read: Read) -> Option<&Vec<Value>> {
        if let Seen::Present(objects) = self.answer(read) { objects.as_array() } else { None }
    }

    fn answer(&self, read: Read) -> Seen<&Value> {
        match self.answers.get(&read) {
            Some(Ok(Some(value))) => Seen::Present(value),
            Some(Ok(None)) => Seen::Absent,
            Some(Err(_)) => Seen::Unknown,
            None => {
                self.wanted.borrow_mut().push(read);
                Seen::Unknown
            }
        }
    }
}

impl Read {
    fn new(resource: &ResourceType, namespace: &str, what: What) -> Self {
        let namespace = if resource.namespaced { namespace } else { "" };
        Self { resource: resource.clone(), namespace: namespace.into(), what }
    }

    async fn make(&self, client: &Client) -> Result<Option<Value>> {
        let api = client.dynamic(&self.resource).within(&self.namespace);
        let is_whole = match self.what {
            What::One(_) => READ_WHOLE.contains(&&*self.resource.to_string()),
            What::AllMetadata => false,
            What::AllWhole => true,
        };
        let api = if is_whole { api.reading::<Value>() } else { api.metadata().reading() };
        if let What::One(name) = &self.what {
            return api.get(name).optional().await;
        }
        let objects = api.list().pages(PAGE).map_ok(|page| page.items).try_concat().await?;
        Ok(Some(Value::Array(objects)))
    }
}

pub(super) fn item_of(resource: &Arc<ResourceType>, object: &Value) -> Option<Item> {
    Some(Item::new(resource, Sent::deserialize(object).ok()?))
}
