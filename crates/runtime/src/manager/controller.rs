//! Describing a controller: what it reconciles, and what makes it do so.

use std::{fmt, sync::Arc, time::Duration};

use coracle_client::{Client, Resource, Result};
use futures_util::{FutureExt, Stream, StreamExt, future::BoxFuture, stream::BoxStream};

use super::{Manager, workers::Workers};
use crate::{BoxError, Change, Handler, Informer, Informers, Key, Object, Recorder, WorkQueue, owners};

/// Objects that were merely found at the start wait behind those that someone has just changed.
const INITIAL_PRIORITY: i32 = -100;

/// What follows a reconcile that succeeded. One that fails is repeated with a backoff.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// Nothing, until something changes.
    Done,
    /// Another reconcile after this long, or sooner if something changes.
    After(Duration),
}

/// What a reconcile works with. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Context {
    informers: Informers,
    recorder: Recorder,
}

impl Context {
    /// The client. Caches show its writes by the time that the next reconcile starts.
    pub fn client(&self) -> &Client {
        self.informers.client()
    }

    /// The shared informer for a type, once it shows every write of [`Self::client`], even one of this reconcile.
    pub async fn cached<K: Object>(&self) -> Result<Informer<K>> {
        let informer = self.informers.of();
        informer.caught_up().await.map(|()| informer)
    }

    /// Records events under the controller's name.
    pub fn events(&self) -> &Recorder {
        &self.recorder
    }
}

/// A controller that is being described. [`Self::reconcile`] hands it to its [`Manager`].
#[must_use = "a controller does nothing until it is given its reconcile function"]
pub struct Controller<'m, K> {
    manager: &'m mut Manager,
    name: String,
    informer: Informer<K>,
    filters: Vec<Filter<K>>,
    inputs: Vec<Box<dyn Input>>,
    triggers: Vec<BoxStream<'static, Key>>,
    queue: WorkQueue<Key>,
    workers: usize,
}

type Filter<K> = Box<dyn Fn(&Change<K>) -> bool + Send + Sync>;

/// An informer whose changes become keys.
pub(super) trait Input: Send + Sync {
    fn connect(&self, queue: WorkQueue<Key>) -> Handler;
    fn listed(&self) -> BoxFuture<'_, ()>;
    fn caught_up(&self) -> BoxFuture<'_, Result<()>>;
}

struct Mapped<T, F>(Informer<T>, Arc<F>);

impl<T: Send + Sync + 'static, F: Fn(&Change<T>) -> Vec<Key> + Send + Sync + 'static> Input for Mapped<T, F> {
    fn connect(&self, queue: WorkQueue<Key>) -> Handler {
        let keys_of = self.1.clone();
        self.0.on_change(move |change| {
            let priority = if change.initial { INITIAL_PRIORITY } else { 0 };
            keys_of(change).into_iter().for_each(|key| queue.add_with_priority(key, priority));
        })
    }

    fn listed(&self) -> BoxFuture<'_, ()> {
        self.0.listed().boxed()
    }

    fn caught_up(&self) -> BoxFuture<'_, Result<()>> {
        self.0.caught_up().boxed()
    }
}

impl<'m, K: Send + Sync + 'static> Controller<'m, K> {
    pub(super) fn new(manager: &'m mut Manager, name: &str, informer: Informer<K>) -> Self {
        let (filters, inputs, triggers, queue) = Default::default();
        Self { manager, name: name.into(), informer, filters, inputs, triggers, queue, workers: 1 }
    }

    /// Also reconciles an object when one of this type that it controls changes.
    pub fn owns<T: Object>(self) -> Self {
        let informer = self.manager.informers.of::<T>();
        self.owns_in(&informer)
    }

    /// Like [`Self::owns`], for the objects of any informer.
    pub fn owns_in<T: Resource + Send + Sync + 'static>(self, informer: &Informer<T>) -> Self {
        let owner = self.informer.resource().clone();
        self.watches(informer, move |object| {
            let reference = owners::controller_of(object).filter(|reference| {
                reference.kind == owner.kind && owners::group_of(&reference.api_version) == owner.group()
            })?;
            let namespace = object.meta().namespace.as_deref().filter(|_| owner.namespaced);
            Some(Key::new(namespace.unwrap_or_default(), &reference.name))
        })
    }

    /// Also reconciles the keys that `keys_of` gives for an object that changes, both as it was and as it is.
    ///
    /// ```
    /// # use coracle_runtime::{Key, Manager, Next};
    /// # use k8s_openapi::api::core::v1::{Node, Pod};
    /// # fn example(mut manager: Manager) {
    /// let (pods, nodes) = (manager.informers().of::<Pod>(), manager.informers().of::<Node>());
    /// let by_node = pods.index(|pod| pod.spec.as_ref().and_then(|spec| spec.node_name.clone()));
    /// manager
    ///     .controller::<Pod>("placement")
    ///     .watches(&nodes, move |node| by_node.keys(Key::of(node).name()))
    ///     .reconcile(async |_pod, _context| Ok(Next::Done));
    /// # }
    /// ```
    pub fn watches<T: Send + Sync + 'static, I: IntoIterator<Item = Key>>(
        self,
        informer: &Informer<T>,
        keys_of: impl Fn(&T) -> I + Send + Sync + 'static,
    ) -> Self {
        self.input(informer, move |change| {
            change.old.iter().chain(&change.new).flat_map(|object| keys_of(object)).collect()
        })
    }

    /// Also reconciles each key of a stream, for what happens outside the cluster.
    pub fn triggered_by(mut self, keys: impl Stream<Item = Key> + Send + 'static) -> Self {
        self.triggers.push(keys.boxed());
        self
    }

    /// Passes over the changes to its own objects for which `matters` is false.
    pub fn when(mut self, matters: impl Fn(&Change<K>) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Box::new(matters));
        self
    }

    /// How many objects are reconciled at once. The default, and the least, is 1.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: workers.max(1), ..self }
    }

    /// The delay after a key's first failure, and the longest that it doubles to. The defaults are 5 ms and 1,000 s.
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self { queue: WorkQueue::with_backoff(first, longest), ..self }
    }

    /// Calls `reconcile` with each object that needs it, once every informer has synced. An error or a panic is logged,
    /// and that object is tried again. It is not called for an object that is gone: use a finalizer to clean up.
    pub fn reconcile<F>(self, reconcile: impl Fn(Arc<K>, Context) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Next, BoxError>> + Send + 'static,
    {
        let informer = self.informer.clone();
        self.reconcile_key(move |key, context| {
            let call = informer.get(key.namespace(), key.name()).map(|object| reconcile(object, context));
            futures_util::future::OptionFuture::from(call).map(|outcome| outcome.unwrap_or(Ok(Next::Done)))
        });
    }

    /// Like [`Self::reconcile`], but with the key alone, and so also for an object that is gone.
    pub fn reconcile_key<F>(mut self, reconcile: impl Fn(Key, Context) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Next, BoxError>> + Send + 'static,
    {
        let (informer, filters) = (self.informer.clone(), std::mem::take(&mut self.filters));
        let Self { manager, name, inputs, triggers, queue, workers, .. } = self.input(&informer, move |change| {
            Vec::from_iter(filters.iter().all(|matters| matters(change)).then(|| change.key.clone()))
        });
        let informers = manager.informers.clone();
        let context = Context { recorder: Recorder::new(informers.client(), &name), informers };
        let workers = Workers {
            metrics: manager.metrics().controller(&name, workers, &queue),
            name: name.clone(),
            inputs,
            queue,
            limit: workers,
            reconcile: Box::new(move |key| reconcile(key, context.clone()).boxed()),
        };
        manager.tasks.push((name, Box::new(|stop| Arc::new(workers).run(triggers, stop).map(Ok).boxed())));
    }

    fn input<T: Send + Sync + 'static>(
        mut self,
        informer: &Informer<T>,
        keys_of: impl Fn(&Change<T>) -> Vec<Key> + Send + Sync + 'static,
    ) -> Self {
        let (name, checked) = (format!("{}/{}", self.name, informer.resource()), informer.clone());
        self.manager.ready_when(&name, move || checked.is_synced());
        self.inputs.push(Box::new(Mapped(informer.clone(), Arc::new(keys_of))));
        self
    }
}

impl<K> fmt::Debug for Controller<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controller").field("name", &self.name).field("informer", &self.informer).finish_non_exhaustive()
    }
}
