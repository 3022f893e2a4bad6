//! Making informers, so that those who ask for the same thing share it.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fmt,
    sync::{Arc, Weak},
};

use coracle_client::{Api, Client, ResourceType, Written};
use parking_lot::{Mutex, RwLock};
use serde::de::DeserializeOwned;

use super::{
    Informer, Namespaces,
    cache::{Cache, Form},
    own_writes,
    source::Source,
    writer::Writer,
};
use crate::Object;

/// Makes informers, with one watch per resource and selection however many ask. Clones share them.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::Pod;
/// # async fn example(client: coracle_client::Client) -> coracle_client::Result<()> {
/// let informers = coracle_runtime::Informers::new(client.clone());
/// let pods = informers.of::<Pod>();
/// let web = informers.watch(&client.namespaced::<Pod>("shop")).labels("app=web").compact().start();
/// pods.synced().await?;
/// web.synced().await?;
/// println!("{} of {} Pods serve the shop", web.len(), pods.len());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Informers(Arc<Shared>);

struct Shared {
    client: Client,
    namespaces: Option<Namespaces>,
    views: Arc<Views>,
    kept: Mutex<HashMap<TypeId, Box<dyn Any + Send>>>,
}

/// By plural, which all versions of a resource share.
type Views = RwLock<HashMap<String, Vec<View>>>;

struct View {
    selection: Selection,
    /// The type, and whether it is compact and has managed fields. `None` if it was transformed, and so is like no other.
    form: Option<(TypeId, bool, bool)>,
    source: Weak<Source>,
    cache: Weak<dyn AnyCache>,
}

#[derive(Clone, Debug, PartialEq)]
struct Selection {
    resource: ResourceType,
    metadata_only: bool,
    namespace: String,
    labels: String,
    fields: String,
}

trait AnyCache: Any + Send + Sync {
    fn note(&self, source: &Source, written: &Written<'_>);
}

impl<K: Send + Sync + 'static> AnyCache for Cache<K> {
    fn note(&self, source: &Source, written: &Written<'_>) {
        own_writes::note(self, source, written);
    }
}

impl Informers {
    /// Informers that cover every namespace.
    pub fn new(client: Client) -> Self {
        Self::covering(&client, None)
    }

    /// Informers that cover only these namespaces, and so need no permission beyond them. Cluster-scoped resources,
    /// and an `Api` that names a namespace, are not affected.
    pub fn within(client: Client, namespaces: &Namespaces) -> Self {
        Self::covering(&client, Some(namespaces.clone()))
    }

    fn covering(client: &Client, namespaces: Option<Namespaces>) -> Self {
        let views = Arc::<Views>::default();
        let noting = views.clone();
        let client = client.observing_writes(move |written| {
            for view in noting.read().get(&written.resource.plural).into_iter().flatten() {
                if view.selection.resource.group() == written.resource.group()
                    && let Some((cache, source)) = view.cache.upgrade().zip(view.source.upgrade())
                {
                    cache.note(&source, written);
                }
            }
        });
        Self(Arc::new(Shared { client, namespaces, views, kept: Mutex::default() }))
    }

    /// The client whose writes [`Informer::caught_up`] waits for.
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// The informer for all objects of a type. The first call starts it, and it runs for as long as these informers do.
    pub fn of<K: Object>(&self) -> Informer<K> {
        let mut kept = self.0.kept.lock();
        if let Some(informer) = kept.get(&TypeId::of::<K>()).and_then(|any| any.downcast_ref::<Informer<K>>()) {
            return informer.clone();
        }
        let informer = self.watch(&self.0.client.all::<K>()).start();
        kept.insert(TypeId::of::<K>(), Box::new(informer.clone()));
        informer
    }

    /// Describes an informer for what `api` reads: its resource, its namespace, its type, and whether that is metadata
    /// alone. The requests go through [`Self::client`].
    pub fn watch<K: DeserializeOwned + 'static>(&self, api: &Api<K>) -> InformerBuilder<K> {
        InformerBuilder { informers: self.clone(), recipe: Recipe::new(api) }
    }
}

/// An informer that has not started yet.
#[must_use = "an informer does nothing until it is started"]
pub struct InformerBuilder<K> {
    informers: Informers,
    recipe: Recipe<K>,
}

struct Recipe<K> {
    selection: Selection,
    form: Form<K>,
    transformed: bool,
}

impl<K: DeserializeOwned + 'static> Recipe<K> {
    fn new(api: &Api<K>) -> Self {
        let selection = Selection {
            resource: api.resource().clone(),
            metadata_only: api.is_metadata_only(),
            namespace: api.namespace().into(),
            labels: String::new(),
            fields: String::new(),
        };
        let form =
            Form { decode: Box::new(|json| serde_json::from_str(json)), compact: false, with_managed_fields: false };
        Self { selection, form, transformed: false }
    }
}

impl<K: Send + Sync + 'static> InformerBuilder<K> {
    /// Takes only the objects whose labels match, such as `app=web,tier!=db`.
    pub fn labels(mut self, selector: &str) -> Self {
        narrow(&mut self.recipe.selection.labels, selector);
        self
    }

    /// Takes only the objects whose fields match, such as `spec.nodeName=one`.
    pub fn fields(mut self, selector: &str) -> Self {
        narrow(&mut self.recipe.selection.fields, selector);
        self
    }

    /// Keeps `metadata.managedFields`, which is otherwise dropped. It is often half of an object.
    pub fn with_managed_fields(mut self) -> Self {
        self.recipe.form.with_managed_fields = true;
        self
    }

    /// Keeps objects encoded, in a fraction of the memory, and decodes one each time it is read.
    ///
    /// An object that does not fit `K` is then found only when it is read: it is logged by name, and left out.
    pub fn compact(mut self) -> Self {
        self.recipe.form.compact = true;
        self
    }

    /// Keeps what `transform` makes of each object. The watch is still shared.
    pub fn transform<T>(self, transform: impl Fn(K) -> T + Send + Sync + 'static) -> InformerBuilder<T> {
        let Recipe { selection, form: Form { decode, compact, with_managed_fields }, .. } = self.recipe;
        let form = Form { decode: Box::new(move |json| decode(json).map(&transform)), compact, with_managed_fields };
        InformerBuilder { informers: self.informers, recipe: Recipe { selection, form, transformed: true } }
    }

    /// Starts the informer, or returns the same one if it is running. It stops when the last that holds it is dropped.
    pub fn start(self) -> Informer<K>
    where
        K: Clone,
    {
        let (Recipe { selection, mut form, transformed }, shared) = (self.recipe, &self.informers.0);
        if !form.compact {
            // Decoding leaves spare room in every list, which a copy does not have. It is a sixth of a Pod.
            let decode = form.decode;
            form.decode = Box::new(move |json| Ok(decode(json)?.clone()));
        }
        let identity = (!transformed).then_some((TypeId::of::<K>(), form.compact, form.with_managed_fields));
        let mut views = shared.views.write();
        // Every kind is swept, since one whose definition has gone is never asked for again.
        views.retain(|_, views| {
            views.retain(|view| view.cache.strong_count() > 0);
            !views.is_empty()
        });
        let views = views.entry(selection.resource.plural.clone()).or_default();
        let mut alike = views.iter().filter(|view| view.selection == selection);
        let source = alike.clone().find_map(|view| view.source.upgrade()).unwrap_or_else(|| shared.source(&selection));
        let same = alike.find(|view| view.form.is_some() && view.form == identity && view.source.strong_count() > 0);
        if let Some(cache) = same.and_then(|view| (view.cache.upgrade()? as Arc<dyn Any + Send + Sync>).downcast().ok())
        {
            return Informer { cache, source };
        }
        let informer = Informer::attach(source, form);
        let (source, cache) = (Arc::downgrade(&informer.source), Arc::downgrade(&informer.cache));
        views.push(View { selection, form: identity, source, cache });
        informer
    }
}

impl Shared {
    fn source(&self, selection: &Selection) -> Arc<Source> {
        let api = self.client.dynamic(&selection.resource);
        let api = if selection.metadata_only { api.metadata().reading() } else { api.reading() };
        let follows_set = selection.resource.namespaced && selection.namespace.is_empty();
        let namespaces = self.namespaces.clone().filter(|_| follows_set);
        let namespaces = namespaces.unwrap_or_else(|| Namespaces::only(&selection.namespace));
        Arc::new(Source::start(api, selection.labels.clone(), selection.fields.clone(), namespaces))
    }
}

impl<K: Send + Sync + 'static> Informer<K> {
    fn attach(source: Arc<Source>, form: Form<K>) -> Self {
        let cache = Arc::new(Cache::new(form));
        source.add(Box::new(Writer::new(Arc::downgrade(&cache))));
        Self { cache, source }
    }

    /// An informer that is shared with no one, on `api`'s own client.
    pub(crate) fn private(api: &Api<K>, fields: String) -> Self
    where
        K: DeserializeOwned,
    {
        let source = Source::start(api.reading(), String::new(), fields, Namespaces::only(api.namespace()));
        Self::attach(source.into(), Form { with_managed_fields: true, ..Recipe::new(api).form })
    }
}

fn narrow(selector: &mut String, more: &str) {
    if !selector.is_empty() && !more.is_empty() {
        selector.push(',');
    }
    selector.push_str(more);
}

impl fmt::Debug for Informers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Informers").field("client", &self.0.client).finish_non_exhaustive()
    }
}

impl<K> fmt::Debug for InformerBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("InformerBuilder").field(&self.recipe.selection).finish()
    }
}
